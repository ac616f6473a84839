// Package owners has the commands about those who share a cluster: 'berth owner'
// and 'berth team', which say what each is due, and 'berth usage', which says
// what each has had.
package owners
