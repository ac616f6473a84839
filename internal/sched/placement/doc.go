// Package placement decides which node an instance gets, and explains it.
//
// A caller describes nodes, makes a [Request] of each version of a job, and asks the
// [Engine] to give each instance an [Allocation]. Every answer is exact, and depends
// only on the nodes and allocations, never on the order they came in.
//
// # The parts
//
//   - The index holds the nodes and allocations. Nodes have dense numbers, and
//     whatever a rule may ask is kept as a set of those numbers.
//   - The compiler turns a job into a shape: what it needs, and a list of conditions.
//   - The engine places. It narrows a set by each condition, then by rank, and a
//     strategy picks from what is left by a short walk over nodes ordered by free room.
//   - An explainer answers one [Question], with the same conditions that placing uses.
//     It checks each [Mend] that it proposes by carrying it out in a trial.
//   - A reviewer warns of what a job probably does not mean.
//
// Testing each node against each rule would be far simpler, and package oracle does
// so for the tests. But a placement would then cost milliseconds on a large fleet.
// Explaining is not a package of its own because it reads nearly all of the index.
//
// # Effort
//
// Every loop whose length a user or the fleet decides counts its cost on the engine's
// meter. Loops that only read also pass checkpoints, where a question may be abandoned
// by a panic. So a cache is marked as current only once it is whole, and code that
// changes a node, an allocation or a tally passes no checkpoint.
//
// An Engine is for one goroutine: even questions use its scratch space.
package placement
