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
	// Resources is the most that the caller's instances may hold at once, in the units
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

func (caps *Caps) allowPriority(priority int) error {
	if caps.MaxPriority != nil && priority > *caps.MaxPriority {
		return fmt.Errorf("priority %d is above your token's cap; use %d or less", priority, *caps.MaxPriority)
	}
	return nil
}

func (caps *Caps) allow(spec *job.Job) error {
	if err := caps.allowPriority(spec.Priority); err != nil {
		return err
	}
	if caps.TimeLimit > 0 && spec.TimeLimit > caps.TimeLimit {
		return fmt.Errorf("the time limit %s is above your token's cap; use %s or less", scalar.FormatDuration(spec.TimeLimit), scalar.FormatDuration(caps.TimeLimit))
	}
	// A job that ignores SIGTERM runs on for its whole grace, so that must be bounded too.
	if longest := max(caps.TimeLimit/10, job.DefaultStopGrace); caps.TimeLimit > 0 && spec.StopGrace > longest {
		return fmt.Errorf("stopGrace %s is too long for your token's cap on time; use %s or less", scalar.FormatDuration(spec.StopGrace), scalar.FormatDuration(longest))
	}
	if err := caps.allowResources(spec); err != nil {
		return err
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

// allowResources refuses a job that could never run under the caps. Preemptible work may go past one, unless that allows none.
func (caps *Caps) allowResources(spec *job.Job) error {
	if len(caps.Resources) == 0 {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(caps.Resources)) {
		need, most, what := spec.Request().Get(name), caps.Resources[name], "an instance"
		if spec.IsGang() && spec.Count > 1 {
			need, what = need*int64(spec.Count), "the gang"
		}
		switch {
		case need > 0 && most == 0:
			return fmt.Errorf("your token allows no %s; drop it, or ask an admin", name)
		case need > most && !spec.Preemptible:
			return fmt.Errorf("your token caps %s at %s at once, and %s needs %s, so it could never run; ask for less, make it preemptible, or ask an admin",
				name, job.FormatQuantity(name, most), what, job.FormatQuantity(name, need))
		}
	}
	return nil
}
