package cluster

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
)

// Caller is who asks. Which calls a role may make is for the server to check;
// the cluster checks what depends on its state: ownership and caps.
type Caller struct {
	// Name owns the caller's jobs, and is the actor of its events.
	Name     string
	Admin    bool
	UnixUser string
	Caps     Caps
}

// Caps bounds a caller's jobs. The zero Caps bounds nothing.
type Caps struct {
	// Resources is the most that the caller's live instances may ask for in all, in the units
	// of [job.Resources.Get]. A resource that is absent has no cap.
	Resources   map[string]int64
	MaxPriority *int
	// TimeLimit is the longest allowed, and the default for a job that states none.
	TimeLimit time.Duration
	// Restricted limits the caller to the dedications in Tolerate, and to mutual rules only if Mutual.
	Restricted bool
	Tolerate   []string
	Mutual     bool
}

func (by *Caller) owns(j *jobState) bool { return by.Admin || by.Name == j.Owner }

func (by *Caller) submitter() placement.Submitter { return submitter(by.Admin, by.UnixUser) }

func submitter(admin bool, unixUser string) placement.Submitter {
	if admin {
		return placement.Submitter{}
	}
	return placement.Submitter{User: true, Account: unixUser}
}

func (caps *Caps) allow(spec *job.Job) error {
	if caps.MaxPriority != nil && spec.Priority > *caps.MaxPriority {
		return fmt.Errorf("priority %d is above your token's cap; use %d or less", spec.Priority, *caps.MaxPriority)
	}
	if caps.TimeLimit > 0 && spec.TimeLimit > caps.TimeLimit {
		return fmt.Errorf("the time limit %s is above your token's cap; use %s or less", scalar.FormatDuration(spec.TimeLimit), scalar.FormatDuration(caps.TimeLimit))
	}
	// A job that ignores SIGTERM runs on for its whole grace, so that must be bounded too.
	if longest := max(caps.TimeLimit/10, job.DefaultStopGrace); caps.TimeLimit > 0 && spec.StopGrace > longest {
		return fmt.Errorf("stopGrace %s is too long for your token's cap on time; use %s or less", scalar.FormatDuration(spec.StopGrace), scalar.FormatDuration(longest))
	}
	if !caps.Restricted {
		return nil
	}
	for _, team := range spec.Tolerate {
		if !slices.Contains(caps.Tolerate, team) {
			return fmt.Errorf("your token may not tolerate %q; drop it, or ask an admin", team)
		}
	}
	if !caps.Mutual && (slices.ContainsFunc(spec.Affinities, func(r affinity.Rule) bool { return r.Mutual }) ||
		slices.ContainsFunc(spec.Limits, func(l job.Limit) bool { return l.Mutual })) {
		return fmt.Errorf("your token may not use mutual, which keeps others' work off nodes; drop it, or ask an admin")
	}
	return nil
}

// budget is what is left of a caller's resource caps during one request.
type budget struct {
	caps, left map[string]int64
}

func (c *Cluster) budget(by *Caller) budget {
	caps := c.capsOf(by).Resources
	if len(caps) == 0 {
		return budget{}
	}
	b := budget{caps, map[string]int64{}}
	for name, most := range b.caps {
		b.left[name] = most - c.ownerNamed(by.Name).committed(name)
		if c.batch != nil && c.batch.by.Name == by.Name {
			b.left[name] -= c.batch.promised.asked.Get(name)
		}
	}
	return b
}

// spend charges count instances of spec, in place of those of replaced if that is not nil.
func (b budget) spend(spec *job.Job, count int, replaced *jobState) error {
	if b.left == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(b.left)) {
		before := b.left[name]
		if replaced != nil {
			b.left[name] += replaced.committed(name)
		}
		each := spec.Request().Get(name)
		// Asking for no more than before is allowed even above the cap.
		if allowed := max(b.left[name], b.left[name]-before); each > 0 && int64(count) > allowed/each {
			if b.caps[name] == 0 {
				return fmt.Errorf("your token allows no %s; drop it, or ask an admin", name)
			}
			return fmt.Errorf("your token caps %s at %s over all your instances, running or waiting, and %s is left for this job; ask for less, or stop other work",
				name, job.FormatQuantity(name, b.caps[name]), job.FormatQuantity(name, max(b.left[name], 0)))
		}
		b.left[name] -= int64(count) * each
	}
	return nil
}
