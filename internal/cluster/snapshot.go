package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/sched"
	"github.com/berth/berth/internal/sched/compact"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// Snapshot returns all that decides a placement, and nothing secret.
func (l *ledger) Snapshot() fleet.Snapshot {
	s := fleet.Snapshot{Mix: l.engine.Mix()}
	s.Types = map[string]fleet.Type{}
	exclusive, groupOwners := false, map[string]*owner{}
	for _, id := range l.nodeIDs() {
		n := l.describeNode(l.nodes[id])
		// A file reads best with each type said once, and the usual owner not at all.
		n.Attributes = slices.Clone(n.Attributes)
		for i := range n.Attributes {
			a := &n.Attributes[i]
			if a.Type != fleet.String {
				s.Types[a.Name] = a.Type
			}
			if a.Type = ""; a.Owner == fleet.OwnerAdmin {
				a.Owner = ""
			}
		}
		s.Nodes = append(s.Nodes, n)
		exclusive = exclusive || len(n.Accounts) > 0
	}
	for j := range l.jobs.after(0) {
		l.meter.Spend(editEffort * (1 + j.instances.len()))
		l.meter.Checkpoint()
		listed := 0
		for in := range j.instances.after(0) {
			if in.waitsFor(ForNode) {
				listed++
			}
			if !in.holdsNode() {
				continue
			}
			running := fleet.Running{Node: in.Node, Job: j.Name, Index: new(in.Index), NodeShare: listedShare(in, l.nodes[in.Node]), Lost: in.Phase == Abandoned}
			if in.version.spec.Preemptible && in.isActive() {
				running.Stopping = in.Stop != NotStopped
				running.Age = time.Duration(l.now).Truncate(time.Millisecond) - time.Duration(in.allocation().Since).Truncate(time.Millisecond)
			}
			if len(in.Devices) > 0 {
				running.Devices = devicesByResource(in.Devices)
			}
			if in.Phase == Abandoned || in.version != j.current() {
				running.Spec = redacted(in.version.spec)
			}
			if s.Running = append(s.Running, running); in.Phase != Abandoned {
				listed++
			}
		}
		if listed > 0 {
			spec := redacted(j.current().spec)
			spec.Count = min(listed, job.MaxCount)
			spec.MaxRunning, spec.Parallel = j.MaxRunning, j.Parallel
			shared, _ := splitPriority(j.Priority, j.OwnPriority)
			spec.Priority = int(shared)
			if spec.Group != "" {
				// A file has no owners, who may have given their groups the same name.
				groupOwners[spec.Group] = cmp.Or(groupOwners[spec.Group], j.owner)
				if groupOwners[spec.Group] != j.owner {
					spec.Group = fmt.Sprintf("%.100s-%d", spec.Group, j.current().withGroup()[0].job.ID)
				}
			}
			s.Jobs = append(s.Jobs, *spec)
			if v := j.current(); exclusive && !v.admin {
				if s.Users == nil {
					s.Users = map[string]string{}
				}
				s.Users[j.Name] = v.unixUser
			}
		}
	}
	for _, holder := range l.sched.Holders() {
		r, _ := holder.Reservation()
		s.Reservations = append(s.Reservations, fleet.Reservation{Job: holder.Request.Name(), Nodes: r.Nodes, FreeFor: time.Duration(max(r.Until-int64(l.now), 0))})
	}
	return s
}

func redacted(spec *compact.Job) *job.Job {
	j := spec.Whole()
	hide(j, "true")
	j.Indexes, j.After, j.AfterAny = "", nil, nil // a snapshot has only the instances that run or queue
	return j
}

// FromSnapshot makes a cluster to ask questions of, with no server.
func FromSnapshot(s fleet.Snapshot) (*Cluster, error) {
	c := New(Config{})
	c.offline = true
	c.sched.SetPatience(0) // no time passes, so the reservations stay as the file has them
	if err := c.register("", s.Types, s.Nodes); err != nil {
		return nil, err
	}
	for _, n := range s.Nodes {
		c.SetImages(n.ID, n.Images)
	}
	if err := c.engine.SetMix(s.Mix); err != nil {
		return nil, refusal.New(refusal.Invalid, "mix: %w; correct it, or drop the mix", err)
	}
	for i := range s.Jobs {
		if _, err := c.addListed(s.Jobs[i], s.Users); err != nil {
			return nil, refusal.New(refusal.Invalid, "jobs[%d]: %w", i, err)
		}
	}
	listed := c.counters.Job
	// Instances that state their index go first, so that the others take what is left.
	used := map[*jobState]*indexes{}
	for _, stated := range []bool{true, false} {
		for i, r := range s.Running {
			if (r.Index != nil) != stated {
				continue
			}
			if err := c.addRunning(r, i, used); err != nil {
				return nil, refusal.New(refusal.Invalid, "running[%d]: %w", i, err)
			}
		}
	}
	for j := range c.jobs.after(0) {
		if j.ID > listed {
			j.Count = int(j.active)
		}
		for range j.Count - int(j.active) {
			c.launch(j.current(), InstanceRecord{Index: indexesOf(used, j).take(nil)})
		}
		j.NextIndex = indexesOf(used, j).above
	}
	if err := c.checkLive(1); err != nil {
		return nil, err
	}
	c.linkGroups(c.jobs.after(0))
	for c.releaseNext() { // a throttled job must be in the queue to have a reservation
	}
	for _, r := range s.Reservations {
		j := c.names.latest.get(r.Job)
		isUnfit := func(id string) bool { return c.nodes[id] == nil || c.engine.ReservedFor(id) != nil }
		if j == nil || j.firstWaiting() == nil || slices.ContainsFunc(r.Nodes, isUnfit) {
			return nil, refusal.New(refusal.Invalid, "reservation: %q must be a waiting job, on nodes of this file that are kept for no other; correct or drop it", r.Job)
		}
		c.sched.Reserve(&j.firstWaiting().group, sched.Reservation{Nodes: r.Nodes, Until: int64(c.now.add(r.FreeFor)), Firm: true})
	}
	c.proceed()
	c.finish()
	c.Flush()
	return c, nil
}

// indexes hands out a job's indexes while a snapshot is read.
type indexes struct {
	used          map[int]bool
	lowest, above int
}

func indexesOf(all map[*jobState]*indexes, j *jobState) *indexes {
	if all[j] == nil {
		all[j] = &indexes{used: map[int]bool{}}
	}
	return all[j]
}

func (x *indexes) take(stated *int) int {
	for x.used[x.lowest] {
		x.lowest++
	}
	index := *cmp.Or(stated, &x.lowest)
	x.used[index], x.above = true, max(x.above, index+1)
	return index
}

func (c *Cluster) addListed(spec job.Job, users map[string]string) (*jobState, error) {
	if err := checkSupposed(&spec); err != nil {
		return nil, err
	}
	if spec.Name == "" || c.names.latest.get(spec.Name) != nil {
		return nil, fmt.Errorf("the name %q is empty or taken; give each job its own", spec.Name)
	}
	if spec.Indexes != "" || spec.HasParents() {
		return nil, errors.New("a cluster file has only instances that run or queue; drop indexes, after and afterAny, or give the job to -f")
	}
	c.counters.Job++
	spec.Count = max(spec.Count, 1)
	j := c.addJob(JobRecord{
		ID: c.counters.Job, Name: spec.Name, Version: 1, Count: spec.Count, Priority: spec.Priority, Submitted: c.now,
		JobExtras: &JobExtras{MaxRunning: spec.MaxRunning, Parallel: spec.Parallel},
	})
	account, isUsers := users[spec.Name]
	c.addVersion(j, SpecRecord{Version: 1, Spec: c.templates.Share(&spec), UnixUser: account, Admin: !isUsers})
	return j, nil
}

func (c *Cluster) addRunning(r fleet.Running, position int, used map[*jobState]*indexes) (err error) {
	n := c.nodes[r.Node]
	if n == nil {
		return fmt.Errorf("the file has no node %q%s", r.Node, c.nodeHint(r.Node))
	}
	spec := *cmp.Or(r.Spec, &job.Job{})
	spec.Name = cmp.Or(r.Job, fmt.Sprintf("running-%d", position))
	j := c.names.latest.get(spec.Name)
	if j == nil {
		if j, err = c.addListed(spec, nil); err != nil {
			return err
		}
	}
	if r.Index != nil && (*r.Index < 0 || *r.Index > maxIndex) {
		return fmt.Errorf("index: %d is not between 0 and the limit of %d; renumber it, or leave it out", *r.Index, maxIndex)
	}
	v := j.current()
	if r.Spec != nil {
		if err := checkSupposed(&spec); err != nil {
			return err
		}
		v = c.versionLike(j, &spec)
	}
	share := placement.NodeShare{CPU: r.NodeShare.CPU, Memory: r.NodeShare.Memory}
	if err := r.NodeShare.Check(); err != nil {
		return fmt.Errorf("nodeShare: %w", err)
	}
	if r.NodeShare.GPU != 0 || len(r.NodeShare.Named) > 0 {
		return errors.New("nodeShare has only cpu and memory; put the rest in resources")
	}
	if has := n.Resources; share.CPU > has.CPU || share.Memory > has.Memory {
		return fmt.Errorf("nodeShare: %s is more than node %s has, which is %s; lower it, or leave it out", r.NodeShare, n.ID, has)
	}
	c.counters.Instance++
	record := InstanceRecord{ID: c.counters.Instance, Job: j.ID, Version: v.number(), Node: n.ID, Created: c.now, Started: c.now}.writable()
	record.NodeShare = share
	request := v.request()
	switch {
	case r.Lost:
		record.Phase, record.Outcome.State, record.Index = Abandoned, report.Lost, *cmp.Or(r.Index, new(0))
		request = c.engine.NewUnlabelled(v.spec)
	case n.DownSince != 0:
		record.Phase, record.Index = Silent, indexesOf(used, j).take(r.Index)
	default:
		record.Phase, record.Index = Running, indexesOf(used, j).take(r.Index)
	}
	if r.Stopping && !r.Lost {
		record.Stop, record.Reason = ByUser, "stopping"
	}
	in := c.addInstance(v, record)
	c.engine.RestoreWithShare(in.allocation(), request, n.ID, listDevices(r.Devices), share)
	since := c.now
	if v.spec.Preemptible {
		since = Instant(-r.Age) // the clock of a file stands at zero
	}
	c.sched.Added(in.allocation(), int64(since))
	c.spares.editInstance(&in.InstanceRecord, func() { in.Devices = in.allocation().Devices() })
	return nil
}

// versionLike finds the version of j that places as spec does, or adds one before the current.
func (c *Cluster) versionLike(j *jobState, spec *job.Job) *version {
	record := j.current().record()
	shape := c.engine.NewRequestFor(spec, j.current().request().Submitter()).Shape()
	for _, v := range slices.Backward(j.versions) {
		if v.request().Shape() == shape && slices.Equal(v.spec.Labels, spec.Labels) {
			return v
		}
	}
	spec.Count = j.Count
	record.Version, record.Spec = 1-len(j.versions), c.templates.Share(spec)
	v, last := c.addVersion(j, record), len(j.versions)-1
	j.versions[last-1], j.versions[last] = v, j.versions[last-1]
	return v
}

// listedShare is an instance's node share, cut to what its node has if that has shrunk since, so that the file can be read.
func listedShare(in *instance, n *node) job.Resources {
	has := n.Resources
	return job.Resources{CPU: min(in.NodeShare.CPU, has.CPU), Memory: min(in.NodeShare.Memory, has.Memory)}
}
