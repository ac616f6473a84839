// Package daemon gives the benchmarks the server's own setting of the garbage collector.
// Its one file is a link, as importing the real package would compile etcd a second time.
package daemon
