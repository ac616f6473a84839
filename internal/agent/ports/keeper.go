// Package ports finds free TCP ports for a node's instances, and keeps them free.
//
// The agent chooses, not the server, as only the node can tell what is free. Three things could
// take a port between the choice and the moment at which the job listens on it:
//
//   - The kernel, for an outgoing connection. Ports are chosen outside its ephemeral range.
//   - Another agent on the same machine. Each port has a lock, held for as long as its instance lives.
//   - Any other process. The port stays bound until its instance starts, however long its gang takes.
//
// After that the port must be unbound, or the job could not have it. Only a process that asks
// for that very number can then get in first.
package ports

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/berth/berth/job"
)

// ErrTaken is in the chain of the error for a stated port that is in use.
var ErrTaken = errors.New("in use by another process")

// mostTaken bounds the ports that are watched. One that is forgotten is found again by the next job that asks for it.
const mostTaken = 256

// Keeper holds the ports of one agent's instances. It is safe for concurrent use.
type Keeper struct {
	// choices are the ports that it may pick.
	choices []int
	changed chan struct{}

	mu sync.Mutex
	// kept is by instance, and then by name.
	kept map[string]map[string]*lease
	// taken has the ports that were asked for in vain, oldest first.
	taken []int
}

// NewKeeper returns a keeper that holds nothing.
func NewKeeper() *Keeper {
	return &Keeper{choices: outside(ephemeralRange()), changed: make(chan struct{}, 1), kept: map[string]map[string]*lease{}}
}

// outside lists the ports to choose from, given the kernel's own. The usual ones end before
// those that PyTorch (29400, 29500) and Kubernetes (from 30000) take by default.
func outside(low, high int) []int {
	const enough = 1000
	between := func(first, last int) (ports []int) {
		for port := first; port <= last; port++ {
			ports = append(ports, port)
		}
		return ports
	}
	for _, ports := range [][]int{between(20000, 28999), between(1024, 65535)} {
		ports = slices.DeleteFunc(ports, func(port int) bool { return low <= port && port <= high })
		if len(ports) >= enough {
			return ports
		}
	}
	return between(20000, 28999) // the kernel may take any, and does not take one that is bound
}

// Keep gives an instance the ports that it wants, choosing those that are [job.AnyPort], or on
// an error none. Asking again gives the same numbers, unless others are wanted.
func (k *Keeper) Keep(instance string, wanted map[string]int) (map[string]int, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	serves := func(l *lease, number int) bool { return number == job.AnyPort || number == l.port }
	if !maps.EqualFunc(k.kept[instance], wanted, serves) {
		if err := k.acquire(instance, wanted); err != nil {
			k.release(instance)
			return nil, err
		}
	}
	numbers := map[string]int{}
	for name, l := range k.kept[instance] {
		numbers[name] = l.port
	}
	return numbers, nil
}

func (k *Keeper) acquire(instance string, wanted map[string]int) error {
	k.release(instance)
	k.kept[instance] = map[string]*lease{}
	// The stated ones come first, so that no choice takes one of them.
	names := slices.SortedFunc(maps.Keys(wanted), func(a, b string) int { return wanted[b] - wanted[a] })
	for _, name := range names {
		l, err := k.lease(wanted[name])
		if err != nil {
			return err
		}
		k.kept[instance][name] = l
	}
	return nil
}

func (k *Keeper) lease(port int) (*lease, error) {
	if port == job.AnyPort {
		return k.choose()
	}
	l, err := newLease(port, true)
	if !errors.Is(err, syscall.EADDRINUSE) {
		return l, err
	}
	if !slices.Contains(k.taken, port) {
		k.setTaken(append(k.taken[max(0, len(k.taken)+1-mostTaken):], port))
	}
	return nil, fmt.Errorf("port %d is %w", port, ErrTaken)
}

// choose starts at random, so that a job seldom gets the port to which its predecessor's peers still call.
func (k *Keeper) choose() (*lease, error) {
	start := rand.IntN(len(k.choices))
	for i := range k.choices {
		l, err := newLease(k.choices[(start+i)%len(k.choices)], false)
		if !errors.Is(err, syscall.EADDRINUSE) {
			return l, err
		}
	}
	return nil, fmt.Errorf("no port from %d to %d is free", k.choices[0], k.choices[len(k.choices)-1])
}

// HandOver unbinds the ports of an instance that is about to start. They stay locked.
func (k *Keeper) HandOver(instance string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, l := range k.kept[instance] {
		l.unbind()
	}
}

// Resume locks the ports of an instance that an earlier run of the agent started.
func (k *Keeper) Resume(instance string, ports map[string]int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.kept[instance] = map[string]*lease{}
	for name, port := range ports {
		if held, err := lock(port); err == nil {
			k.kept[instance][name] = &lease{port: port, lock: held}
		}
	}
}

// Release frees whatever an instance has.
func (k *Keeper) Release(instance string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.release(instance)
}

func (k *Keeper) release(instance string) {
	for _, l := range k.kept[instance] {
		l.close()
	}
	delete(k.kept, instance)
}

// Taken lists the ports that were asked for in vain, and are still in use.
func (k *Keeper) Taken() []int {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Sorted(slices.Values(k.taken))
}

// Changed has a value once Taken has changed.
func (k *Keeper) Changed() <-chan struct{} { return k.changed }

func (k *Keeper) setTaken(ports []int) {
	k.taken = ports
	select {
	case k.changed <- struct{}{}:
	default:
	}
}

// Watch notices when a taken port comes free, until ctx ends.
func (k *Keeper) Watch(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			k.recheck()
		case <-ctx.Done():
			return
		}
	}
}

func (k *Keeper) recheck() {
	k.mu.Lock()
	defer k.mu.Unlock()
	still := slices.DeleteFunc(slices.Clone(k.taken), func(port int) bool {
		l, err := newLease(port, true)
		if err == nil {
			l.close()
		}
		return err == nil
	})
	if len(still) < len(k.taken) {
		k.setTaken(still)
	}
}

// Close releases every port.
func (k *Keeper) Close() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for instance := range k.kept {
		k.release(instance)
	}
}
