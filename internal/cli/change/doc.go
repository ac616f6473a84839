// Package change gives the commands that change the cluster a common --dry-run and a
// common way to report the result.
//
// A dry run is the real call with one more option: the server makes the change, records
// its effects as a plan, and undoes it. Nothing is predicted in the client, so a dry run
// cannot disagree with the real one. It ends with a promise, which --expect hands back.
package change
