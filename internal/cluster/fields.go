package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/berth/berth/job"
)

// Each field of a job raises two questions: may other users see it, and does a
// change to it make another job? The lists here give the exceptions, so a field
// that nobody has thought about is hidden, and counts as a change.

// copyPublic copies the fields that everyone with a token may see. Of the rest,
// they get only the program's name and the [publicImage], and no answer to them may depend on more.
func copyPublic(to, from *job.Job) {
	to.Name, to.Count, to.Hold, to.Priority = from.Name, from.Count, from.Hold, from.Priority
	to.Resources, to.Labels, to.Restart, to.ReplaceAfter = from.Resources, from.Labels, from.Restart, from.ReplaceAfter
	to.NoWait, to.ScheduleTimeout, to.MatchTimeout = from.NoWait, from.ScheduleTimeout, from.MatchTimeout
	to.TimeLimit, to.StopGrace, to.Preemptible = from.TimeLimit, from.StopGrace, from.Preemptible
	to.Indexes, to.MaxRunning, to.Retries, to.After, to.AfterAny = from.Indexes, from.MaxRunning, from.Retries, from.After, from.AfterAny
	to.Ports, to.Group, to.Parallel = from.Ports, from.Group, from.Parallel
	copyPlacement(to, from)
}

// copyPlacement copies the fields that say where a job may go. They are compared by their meaning.
func copyPlacement(to, from *job.Job) {
	to.Affinities, to.Limits, to.Spread, to.Tolerate = from.Affinities, from.Limits, from.Spread, from.Tolerate
	to.RequiredPriority, to.PreferredPriority = from.RequiredPriority, from.PreferredPriority
	to.PreferredAntiOtherLabels, to.Strategy = from.PreferredAntiOtherLabels, from.Strategy
	to.Gang, to.Together, to.Pack = from.Gang, from.Together, from.Pack
}

// hide leaves of a spec what anyone may see. A command is cut down to program.
func hide(spec *job.Job, program string) {
	var shown job.Job
	copyPublic(&shown, spec)
	shown.Image = publicImage(spec.Image)
	if len(spec.Command) > 0 {
		shown.Command = []string{program}
	}
	*spec = shown
}

// copyHidden copies the fields that others do not see.
func copyHidden(to, from *job.Job) {
	merged := *from
	copyPublic(&merged, to)
	merged.Image = borrowImage(to, from)
	*to = merged
}

// difference names the first change that needs new instances, or is "".
func (c *Cluster) difference(live *jobState, spec *job.Job) string {
	v := live.current()
	old := v.spec.Whole()
	sorted := func(labels []string) []string { return slices.Sorted(slices.Values(labels)) }
	switch {
	case v.recovered:
		return "instances that were recovered after a restore"
	case imageDifference(old.Image, spec.Image) != "":
		return imageDifference(old.Image, spec.Image)
	case old.Hold != spec.Hold || !slices.Equal(old.Command, spec.Command) || old.Workdir != spec.Workdir:
		return "another command or workdir"
	case old.Upload != spec.Upload:
		return "other uploaded files"
	case !spec.Hold && spec.Image == nil && spec.Workdir == "" && spec.Upload == "" && old.SubmitDir != spec.SubmitDir:
		return fmt.Sprintf("another directory (%s)", cmp.Or(old.SubmitDir, "a scratch one"))
	case !maps.Equal(old.Env, spec.Env):
		return "another environment"
	case old.Resources.String() != spec.Resources.String():
		return "other resources"
	case !slices.Equal(sorted(old.Labels), sorted(spec.Labels)):
		return "other labels"
	case cmp.Or(old.Restart, job.RestartNever) != cmp.Or(spec.Restart, job.RestartNever):
		return "another restart policy"
	case !maps.Equal(old.Ports, spec.Ports):
		return "other ports"
	case old.Ready != spec.Ready:
		return "another probe"
	case v.request().Shape() != c.engine.NewRequestFor(spec, v.request().Submitter()).Shape():
		return "other placement rules"
	case old.Indexes != spec.Indexes || spec.Indexes != "" && old.Count != spec.Count:
		return "other indexes"
	case !slices.Equal(sorted(old.After), sorted(spec.After)) || !slices.Equal(sorted(old.AfterAny), sorted(spec.AfterAny)):
		return "other jobs to wait for"
	case spec.IsGang() && spec.Count != live.Count:
		return "a gang of another size"
	}
	return otherDifference(*old, *spec)
}

// otherDifference compares, as they are, the fields that difference has not.
func otherDifference(a, b job.Job) string {
	b.Command, b.Workdir, b.SubmitDir, b.Env = a.Command, a.Workdir, a.SubmitDir, a.Env
	b.Resources, b.Labels, b.Restart, b.Image = a.Resources, a.Labels, a.Restart, a.Image
	b.Indexes, b.After, b.AfterAny = a.Indexes, a.After, a.AfterAny
	copyPlacement(&b, &a)
	// These can change under a live job, or say only how long to wait.
	b.Count, b.Priority, b.MaxRunning, b.Parallel = a.Count, a.Priority, a.MaxRunning, a.Parallel
	b.NoWait, b.ScheduleTimeout, b.MatchTimeout = a.NoWait, a.ScheduleTimeout, a.MatchTimeout

	before, after := reflect.ValueOf(a), reflect.ValueOf(b)
	for i := range before.NumField() {
		if !reflect.DeepEqual(before.Field(i).Interface(), after.Field(i).Interface()) {
			name := before.Type().Field(i).Name
			return "another " + strings.ToLower(name[:1]) + name[1:]
		}
	}
	return ""
}
