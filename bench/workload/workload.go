// Package workload describes the work that both schedulers are given, in words
// that belong to neither, and checks what they did with it.
//
// A [Workload] is a fleet and an endless list of requests. The first of those fill the
// cluster. From then on a [Stream] ends one request for each that it brings, so the cluster
// stays the same size for as long as a benchmark cares to run. The stream keeps a [Log] of
// what its scheduler did, and a [Checker] replays that.
package workload

import (
	"strconv"
	"strings"
)

// Keys of node labels. The first three are also scopes.
const (
	ByNode   = "node"
	ByZone   = "zone"
	ByRack   = "rack"
	Disk     = "disk"
	Model    = "model"
	Database = "database"
)

// AppLabel is the key of the one label that each request has.
const AppLabel = "app"

// Resources is a capacity or a request. CPU and GPU are in thousandths, and Memory in bytes.
type Resources struct{ CPU, Memory, GPU int64 }

// WholeGPU is one device. A request for less shares one, and a request for more takes whole ones.
const WholeGPU = 1000

// Node is a machine. Its name ends in its number, and its labels are never changed in place.
type Node struct {
	Name string
	Resources
	Labels map[string]string
}

// Kind is a kind of rule that both schedulers have.
type Kind int

// The kinds. NotWith binds later instances too, as Kubernetes has no other sort.
const (
	Anywhere      Kind = iota
	On                 // the node's label Key is one of Values
	With               // the domain of Key has an instance of the app Values[0]
	NotWith            // it has none
	PreferWith         // With, if possible
	PreferNotWith      // NotWith, if possible
	Spread             // no domain of Key gets more than MaxSkew instances of that app above the emptiest
)

// MaxSkew is the bound of every Spread.
const MaxSkew = 1

// Rule says where a request may go. With and NotWith are by node or by zone, and Spread is by zone.
type Rule struct {
	Kind   Kind
	Key    string
	Values []string
}

func rule(kind Kind, key string, values ...string) Rule { return Rule{kind, key, values} }

// App is the label and the rule that some requests share.
type App struct {
	Name string
	Rule Rule
}

// Request asks for one instance. App is an index in the workload's Apps.
type Request struct {
	App int
	Resources
}

// Room says how much of it a fleet has for its work.
type Room int

// The kinds of room.
const (
	Ample Room = iota // every request must be placed at once
	Tight             // a few requests wait, and may be ended before they start
	Full              // most requests wait, and only those that run are ended
)

// Workload is a fleet and the requests made of it, which are numbered from 0.
type Workload struct {
	Name  string
	Nodes []Node
	Apps  []App
	// Request gives the same answer each time that it is asked for a number.
	Request func(number int) Request
	// Initial requests are made before the clock starts, and the first Lasting of those never end.
	Initial, Lasting int
	Room             Room
	// Owners take turns to submit OwnerRun requests each.
	Owners int
	// PacksGPUs asks each scheduler to keep its GPUs from being left in pieces.
	PacksGPUs bool
	// ChangeEvery is the number of requests for each change to the fleet, or 0 for none.
	ChangeEvery int
}

// OwnerRun is how many requests in a row have the same owner.
const OwnerRun = 100

// Owner says who makes a request, counting from 0.
func (w *Workload) Owner(request int) int { return request / OwnerRun % w.Owners }

const requestPrefix = "work-"

// RequestName is the name of a request's job or pod.
func RequestName(number int) string {
	var buffer [32]byte
	return string(strconv.AppendInt(append(buffer[:0], requestPrefix...), int64(number), 10))
}

// RequestNumber is the reverse of [RequestName]. It gives -1 for any other name.
func RequestNumber(name string) int {
	if !strings.HasPrefix(name, requestPrefix) {
		return -1
	}
	return lastNumber(name)
}

func lastNumber(name string) int {
	number, err := strconv.Atoi(name[strings.LastIndexByte(name, '-')+1:])
	if err != nil {
		return -1
	}
	return number
}
