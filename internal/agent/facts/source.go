package facts

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/job"
)

// Node is all that a node says about itself.
type Node struct {
	Host       string
	Addresses  []string
	Resources  job.Resources
	Devices    map[string][]string
	Attributes []fleet.Attribute // by name
	Warnings   []string
	// UnavailableGPUs are known but not offered now. An admin can still cordon them.
	UnavailableGPUs []UnavailableGPU
}

// UnavailableGPU is a device that would be offered if it worked and were free.
type UnavailableGPU struct{ Name, Reason string }

// Source keeps a node's facts up to date.
type Source struct {
	stated  *Stated
	script  script
	machine machine
	save    func(Kept) error
	running func() []map[string]string
	log     *slog.Logger
	changed chan struct{}
	work    sync.WaitGroup

	mu            sync.Mutex
	kept          Kept
	gpus          offer
	scriptWarning string
}

// startWait is how long a start waits for a program that it can do without.
const startWait = 3 * time.Second

// Start gathers the facts, and goes on refreshing them until ctx ends. It calls
// save with whatever the next start should be given as kept, and running for
// the variables of each instance that has not ended.
func Start(ctx context.Context, stated *Stated, kept Kept, save func(Kept) error, running func() []map[string]string, log *slog.Logger) (*Source, error) {
	s := &Source{stated: stated, kept: kept.update(stated, log), save: save, running: running, log: log, changed: make(chan struct{}, 1)}
	s.script = s.kept.script()
	var err error
	if s.machine, err = detectMachine(ctx); err != nil {
		return nil, err
	}
	if _, err := s.attributes(s.kept.Script); err != nil {
		return nil, err
	}
	if err := save(s.kept); err != nil {
		return nil, err
	}
	hasLastGoodSet := s.kept.Script != nil
	s.watchGPUs(ctx)
	if s.script.path != "" {
		s.watchScript(ctx, hasLastGoodSet)
	}
	return s, nil
}

func (s *Source) watchScript(ctx context.Context, hasLastGoodSet bool) {
	var timeout <-chan time.Time
	if hasLastGoodSet {
		timeout = time.After(startWait)
	}
	select {
	case <-s.repeat(ctx, s.script.interval, func() { s.refreshScript(ctx) }):
	case <-timeout:
	}
}

// repeat refreshes now, and then at intervals. It returns a channel that is closed after the first time.
func (s *Source) repeat(ctx context.Context, interval time.Duration, refresh func()) <-chan struct{} {
	first := make(chan struct{})
	s.work.Go(func() {
		refresh()
		close(first)
		for sleep(ctx, interval) {
			refresh()
		}
	})
	return first
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Wait returns once the context has ended and nothing more will be saved.
func (s *Source) Wait() { s.work.Wait() }

// Changed is signalled when Node may give something new.
func (s *Source) Changed() <-chan struct{} { return s.changed }

func (s *Source) signal() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// warnOfScript sets the warning, logs it if it is new, and signals. The lock is held.
func (s *Source) warnOfScript(warning string) {
	if warning != "" && warning != s.scriptWarning {
		s.log.Warn(warning)
	}
	s.scriptWarning = warning
	s.signal()
}

func (s *Source) refreshScript(ctx context.Context) {
	set, err := s.script.run(ctx)
	if ctx.Err() != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		_, err = s.attributes(set)
	}
	if err != nil {
		s.warnOfScript(fmt.Sprintf("the attribute script %s failed, so its last good attributes stay: %.400v", s.script.path, err))
		return
	}
	if s.kept.Script == nil || !slices.Equal(set, s.kept.Script) {
		s.kept.Script = set
		if err := s.save(s.kept); err != nil {
			s.log.Warn("the script's attributes could not be kept for the next start", "error", err)
		}
	}
	s.warnOfScript("")
}

func (s *Source) attributes(script []fleet.Attribute) ([]fleet.Attribute, error) {
	return merge(s.machine.attributes, s.gpus.attributes, s.kept.Labels, s.kept.Attrs, script)
}

// Node returns the facts as they are now.
func (s *Source) Node() Node {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := Node{Host: s.machine.host, Addresses: s.machine.addresses, Resources: s.machine.capacity, Devices: map[string][]string{}}
	var err error
	if n.Attributes, err = s.attributes(s.kept.Script); err != nil { // the GPUs took it past the limit
		n.Attributes, _ = merge(s.machine.attributes, s.kept.Labels, s.kept.Attrs, s.kept.Script)
		n.Warnings = append(n.Warnings, "the GPUs' attributes are left out: "+err.Error())
	}
	if s.scriptWarning != "" {
		n.Warnings = append(n.Warnings, s.scriptWarning)
	}
	n.Warnings = append(n.Warnings, s.gpus.warnings...)

	amounts := map[string]int64{}
	maps.Copy(amounts, s.kept.Resources)
	maps.Copy(n.Devices, s.kept.Devices)
	if !s.gpus.undetected {
		delete(amounts, "gpu")
		delete(n.Devices, "gpu")
	}
	if len(s.gpus.names) > 0 {
		n.Devices["gpu"] = s.gpus.names
	}
	n.UnavailableGPUs = s.gpus.unavailable
	for resource, names := range n.Devices {
		amounts[resource], _ = deviceAmount(resource, names) // Parse has checked it
	}
	for name, amount := range amounts {
		if amount > 0 || n.Resources.Get(name) > 0 {
			_ = n.Resources.Set(name, job.FormatQuantity(name, amount)) // it was read by Set
		}
	}
	return n
}
