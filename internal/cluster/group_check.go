package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// A group is placed and recorded in one step, and each member's environment lists all the others.
const maxGroupJobs, maxGroupInstances = 16, 512

// requestedPart is a job of a request that names a group, or whose live namesake is in one.
type requestedPart struct {
	// at is its place in the request, and live the job of its name, if there is one.
	at   int
	spec *job.Job
	live *jobState
}

// notePart follows the check of each job of a request.
func (so *checks) notePart(spec *job.Job, live *jobState) {
	part := requestedPart{so.checked, spec, live}
	so.checked++
	if spec.Group != "" {
		if so.groups == nil {
			so.groups = map[string][]requestedPart{}
		}
		so.groups[spec.Group] = append(so.groups[spec.Group], part)
	}
	if live != nil && live.current().parts != nil {
		so.liveParts = append(so.liveParts, part)
	}
}

// checkGroups follows the last of those. A group is attached to, or replaced, as a whole, so it may change some answers.
func (c *Cluster) checkGroups(by *Caller, so *checks, answers []report.Submission) error {
	if len(so.groups)+len(so.liveParts) == 0 {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(so.groups)) {
		parts := so.groups[name]
		c.meter.Spend(scanEffort * len(parts))
		if err := checkParts(parts); err != nil {
			return refusal.New(refusal.Invalid, "group %q: %w", name, err)
		}
		if err := c.capsOf(by).allowGroup(parts); err != nil {
			return refusal.New(refusal.Denied, "group %q: %w", name, err)
		}
		if err := c.compareGroup(by, so, parts, answers); err != nil {
			return refusal.New(refusal.Conflict, "group %q: %w", name, err)
		}
	}
	replaced := map[*jobState]bool{}
	for _, part := range so.liveParts {
		replaced[part.live] = makesVersion(answers[part.at].Outcome)
	}
	for _, part := range so.liveParts {
		for _, v := range part.live.otherParts() {
			if replaced[part.live] && !replaced[v.job] {
				return refusal.New(refusal.Conflict, "job %q is live in the group %q, which is replaced only as a whole; submit %s with it, or stop the group first", part.live.Name, v.spec.Group, v.job.Name)
			}
		}
	}
	return nil
}

func checkParts(parts []requestedPart) error {
	if len(parts) > maxGroupJobs {
		return fmt.Errorf("it has %d jobs; the limit is %d", len(parts), maxGroupJobs)
	}
	first, instances, byVariable := parts[0].spec, 0, map[string]string{}
	for _, part := range parts {
		spec, variable := part.spec, scalar.Variable(part.spec.Name)
		differs := func(field string) error {
			return fmt.Errorf("its jobs wait and fail as one, and %s differs between them; give them all the same", field)
		}
		switch {
		case cmp.Or(spec.Restart, job.RestartNever) != cmp.Or(first.Restart, job.RestartNever):
			return differs("restart")
		case (spec.ReplaceAfter == job.Never) != (first.ReplaceAfter == job.Never):
			return differs("replaceAfter: never")
		case spec.Priority != first.Priority:
			return differs("priority")
		case !slices.Equal(spec.After, first.After) || !slices.Equal(spec.AfterAny, first.AfterAny):
			return differs("after or afterAny")
		case spec.NoWait != first.NoWait:
			return differs("noWait")
		case byVariable[variable] != "":
			return fmt.Errorf("%s and %s would both be BERTH_PEER_%s_ADDR; rename one", byVariable[variable], spec.Name, variable)
		}
		byVariable[variable] = spec.Name
		instances += spec.Count
	}
	if instances > maxGroupInstances {
		return fmt.Errorf("it has %d instances; the limit is %d", instances, maxGroupInstances)
	}
	return nil
}

// allowGroup refuses a group that could never run under the caps.
func (caps *Caps) allowGroup(parts []requestedPart) error {
	for _, name := range slices.Sorted(maps.Keys(caps.Resources)) {
		need := int64(0)
		for _, part := range parts {
			need += part.spec.Request().Get(name) * int64(part.spec.Count)
		}
		if most := caps.Resources[name]; need > most {
			return fmt.Errorf("your token caps %s at %s at once, and the group needs %s, so it could never run; ask for less, or ask an admin",
				name, job.FormatQuantity(name, most), job.FormatQuantity(name, need))
		}
	}
	return nil
}

// compareGroup decides what a submission does to the live group of its name.
func (c *Cluster) compareGroup(by *Caller, so *checks, parts []requestedPart, answers []report.Submission) error {
	owner := by.Name
	if c.offline {
		owner = "" // a file's jobs have none
	}
	for _, v := range c.groups[groupKey{owner, parts[0].spec.Group}] {
		if !slices.ContainsFunc(parts, func(part requestedPart) bool { return part.live == v.job }) {
			return fmt.Errorf("it is live with the job %s, and a group is submitted whole; put that job in the file, stop it, or choose another name for this group", v.job.Name)
		}
	}
	if !slices.ContainsFunc(parts, func(part requestedPart) bool { return makesVersion(answers[part.at].Outcome) }) {
		return nil
	}
	for _, part := range parts {
		switch {
		case makesVersion(answers[part.at].Outcome):
		case part.live.Owner != by.Name && !so.planning:
			return fmt.Errorf("its job %s belongs to %s, and only they may change the group", part.live.Name, part.live.Owner)
		case !so.replace && !so.planning:
			return fmt.Errorf("its job %s is live, and a group starts only as a whole; pass --replace to stop that and start them all", part.live.Name)
		default:
			answers[part.at].Outcome = report.Replaced
		}
	}
	return nil
}

// linkIfLast links the group of a request's job once that, its last, has been recorded. states has the jobs by their places.
func (c *Cluster) linkIfLast(so *checks, spec *job.Job, at int, states []*jobState) {
	parts := so.groups[spec.Group]
	if len(parts) == 0 || parts[len(parts)-1].at != at {
		return
	}
	var jobs []*jobState
	for _, part := range parts {
		jobs = append(jobs, states[part.at])
	}
	c.linkGroups(slices.Values(jobs))
}
