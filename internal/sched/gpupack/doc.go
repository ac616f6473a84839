// Package gpupack is the arithmetic of the thrifty strategy, which places work
// where it strands the least of what the usual work could have used.
//
// The usual work is a list of [Demand]s, each with a price that is high if it is
// often asked for and has little room left. A node's worth is the sum, over the
// demands that its attributes admit, of the price times what the node could give
// that demand. The [Loss] of a placement is how much it lowers that worth.
//
// Working that out for every node would cost nodes times demands for each placement.
// So a [Model] groups the nodes that admit the same demands and have the same room
// free, and remembers each group's loss for each size of request. A placement changes
// one node, and the next then has only one new group to evaluate.
//
// All arithmetic is in integers, so an answer is the same on every machine and does
// not depend on the order in which the model learned of its nodes. The package knows
// nodes only by number. Rules, reservations and ties are the placement engine's.
package gpupack
