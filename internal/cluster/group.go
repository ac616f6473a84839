package cluster

import (
	"cmp"
	"iter"
	"slices"

	"github.com/berth/berth/internal/sched"
	"github.com/berth/berth/internal/sched/undo"
	"github.com/berth/berth/report"
)

// A group is the live jobs of one owner that name it. They were submitted together, and live as
// one gang: the scheduler places them all or none, and a member that fails stops every one of them.
// They start again together, but for a job that has already succeeded, which has left the group.
//
// Nothing is stored but the name in each job's spec. The links are made once a submission has
// recorded the group's last job, and again by a load. Until then none of its jobs has a turn.

type groupKey struct{ owner, name string }

// groups has the present versions of each group's jobs, oldest first.
type groups map[groupKey][]*version

func (v *version) groupKey() groupKey { return groupKey{v.job.Owner, v.spec.Group} }

// withGroup lists the versions of v's group, or else v alone.
func (v *version) withGroup() []*version {
	if v.parts == nil {
		return []*version{v}
	}
	return *v.parts
}

// lead is what stands for v in the queue.
func (v *version) lead() *sched.Group[*instance] { return v.group.Lead() }

// linkGroups makes the groups that some jobs name. It must be given all the jobs of each.
func (l *ledger) linkGroups(jobs iter.Seq[*jobState]) {
	var keys []groupKey
	found := groups{}
	for j := range jobs {
		v := j.current()
		if v.spec.Group == "" || !j.isLive() {
			continue
		}
		if found[v.groupKey()] == nil {
			keys = append(keys, v.groupKey())
		}
		found[v.groupKey()] = append(found[v.groupKey()], v)
	}
	for _, key := range keys {
		parts := found[key]
		slices.SortFunc(parts, func(a, b *version) int { return cmp.Compare(a.job.ID, b.job.ID) })
		if !slices.Equal(parts, l.groups[key]) {
			l.setGroup(key, parts)
			l.link(parts)
		}
	}
}

func (l *ledger) link(parts []*version) {
	queued := make([]*sched.Group[*instance], len(parts))
	for i, v := range parts {
		undo.Set(l.journal, &v.more().parts, &parts)
		queued[i] = &v.group
	}
	l.meter.Spend(editEffort * len(parts))
	l.sched.Link(queued)
}

func (l *ledger) setGroup(key groupKey, parts []*version) {
	if l.journal.Recording() {
		before := l.groups[key]
		l.journal.OnUndo(func() { l.setGroup(key, before) })
	}
	if len(parts) == 0 {
		delete(l.groups, key)
	} else {
		l.groups[key] = parts
	}
}

// leaveGroup follows the end of a job. The rest go on without it.
func (l *ledger) leaveGroup(v *version) {
	if v.parts == nil {
		return
	}
	rest := slices.DeleteFunc(slices.Clone(*v.parts), func(part *version) bool { return part == v })
	if slices.Contains(l.groups[v.groupKey()], v) {
		l.setGroup(v.groupKey(), rest)
	}
	l.link([]*version{v})
	if len(rest) > 0 {
		l.link(rest)
	}
}

// dissolveGroup frees the name of a group whose jobs are being replaced.
func (l *ledger) dissolveGroup(v *version) {
	if v.parts != nil && slices.Contains(l.groups[v.groupKey()], v) {
		l.setGroup(v.groupKey(), nil)
	}
}

// otherParts lists the rest of j's group, without those that have since been replaced,
// or have succeeded earlier in the same command and are not closed yet.
func (j *jobState) otherParts() (others []*version) {
	if j.current().parts == nil {
		return nil
	}
	for _, v := range *j.current().parts {
		if v.job != j && v == v.job.current() && v.job.isLive() && v.job.Succeeded < v.job.Count {
			others = append(others, v)
		}
	}
	return others
}

// endGroup stops the rest of j's group for good. what completes "as NAME ...".
func (l *lifecycle) endGroup(j *jobState, what string) {
	for _, v := range j.otherParts() {
		other := v.job
		if other.Stopped {
			continue
		}
		reason := "its group stops, as " + j.Name + " " + what
		l.noteEnding(other)
		l.editJob(other, func() {
			other.Stopped = true
			if severity(other.Result.State) < severity(report.Stopped) {
				other.Result = Outcome{State: report.Stopped, Reason: reason}
			}
			other.dismiss(Dismissal{Cause: ByGang, Reason: reason})
		})
		l.adjust(other, l.NewSlice())
	}
}

// endGroupAfter is endGroup for an outcome of j's, unless that is success.
func (l *lifecycle) endGroupAfter(j *jobState, o Outcome) {
	switch {
	case j.current().parts == nil || o.State == report.Succeeded:
	case j.ParentFailed: // the rest have the same parents, and end for that reason
	case o.Unschedulable:
		l.endGroup(j, "is "+o.Reason)
	case o.State == report.Stopped:
		l.endGroup(j, "was stopped")
	default:
		l.endGroup(j, "has failed")
	}
}
