package cluster

import (
	"cmp"
	"maps"
	"slices"

	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

func (o *Outcome) exitCode() *int {
	if !o.Exited {
		return nil
	}
	return new(int(o.ExitCode))
}

// viewJob leaves Reason to the caller.
func (l *ledger) viewJob(view *report.Job, by *Caller, j *jobState) {
	view.ID, view.Name, view.Owner, view.Version, view.Count = formatID(j.ID), j.Name, j.Owner, j.Version, j.Count
	view.Waiting, view.Active, view.Forgotten = int(j.waiting)+j.Missing, int(j.active), j.Forgotten
	view.Submitted, view.Ended, view.Spec = j.Submitted.time(), j.Ended.time(), *j.current().spec.Whole()
	view.Spec.Priority, view.Spec.MaxRunning, view.Progress = j.Priority, j.MaxRunning, l.viewProgress(j)
	if view.Spec.Indexes == "" {
		view.Spec.Count = j.Count
	}
	view.Crashes = l.mostCrashes(j)
	if image := view.Spec.Image; image != nil {
		view.Spec.Image, view.Image, view.ImageDigest = withLogin(image, job.Login{}), image.Name, image.Digest
	}
	view.Spec.Parallel, view.Ready = j.Parallel, j.readyCount()
	view.Cause, view.Rollout = j.cause(), l.viewRollout(by, j)
	if !by.owns(j) {
		hide(&view.Spec, view.Spec.Program())
	}
	view.State = j.state()
	if !j.isLive() {
		view.ExitCode, view.Unschedulable = j.Result.exitCode(), j.Result.Unschedulable
	}
}

func (j *jobState) state() report.State {
	switch {
	case !j.isLive():
		return j.Result.State
	case j.active > 0:
		return report.Running
	}
	return report.Pending
}

func (r *reasons) job(by *Caller, j *jobState) (view report.Job) {
	r.cluster.viewJob(&view, by, j)
	view.Reason = r.ofJob(by, j, view.Cause)
	return view
}

// Job returns the job that a name or "@ID" means to the caller.
func (c *Cluster) Job(by Caller, ref string) (report.Job, error) {
	j, err := c.findJob(&by, ref)
	if err != nil {
		return report.Job{}, err
	}
	return c.newReasons().job(&by, j), nil
}

// LatestJob returns the latest job of a name, whoever owns it.
func (c *Cluster) LatestJob(by Caller, name string) (report.Job, error) {
	j := c.names.latest.get(name)
	if j == nil {
		return report.Job{}, refusal.New(refusal.NotFound, "there is no job %q", name)
	}
	return c.newReasons().job(&by, j), nil
}

// Jobs lists the jobs that pass a filter, which may be nil, oldest first.
func (c *Cluster) Jobs(by Caller, liveOnly bool, f *Filter, page Page) (list []report.Job, next string) {
	return c.filterJobs(&c.jobs, by, liveOnly, f, page)
}

// LatestJobs is Jobs among the latest jobs of some names.
func (c *Cluster) LatestJobs(names []string, by Caller, liveOnly bool, f *Filter, page Page) (list []report.Job, next string) {
	c.meter.Spend(scanEffort * len(names))
	var found []*jobState
	for _, name := range names {
		if j := c.names.latest.get(name); j != nil {
			found = append(found, j)
		}
	}
	slices.SortFunc(found, func(a, b *jobState) int { return cmp.Compare(a.ID, b.ID) })
	var source idList[jobState]
	for _, j := range slices.Compact(found) {
		source.add(j.ID, j)
	}
	return c.filterJobs(&source, by, liveOnly, f, page)
}

func (c *Cluster) filterJobs(source *idList[jobState], by Caller, liveOnly bool, f *Filter, page Page) (list []report.Job, next string) {
	list, reasons, slice := []report.Job{}, c.newReasons(), c.NewSlice()
	for j := range source.from(page) {
		if liveOnly && !j.isLive() {
			continue
		}
		if !c.passes(f, j, j.state(), j.Ended) {
			if page.Limit > 0 && slice.Over() {
				return list, formatID(j.ID)
			}
			continue
		}
		if page.isFull(len(list), slice) {
			return list, list[len(list)-1].ID
		}
		list = append(list, reasons.job(&by, j))
	}
	return list, ""
}

// JobCounts counts jobs by state. A live one may be Waiting, Running and Failing at once; see [Filter].
type JobCounts struct{ All, Waiting, Running, Failing, Succeeded, Stopped, Searched int }

// CountJobs adds the jobs that pass a filter to counts, for one slice. It goes on from after, as a [Page] does.
func (c *Cluster) CountJobs(f *Filter, after string, counts *JobCounts) (next string) {
	f, slice := cmp.Or(f, &Filter{}), c.NewSlice()
	for j := range c.jobs.after(parseID(after)) {
		counts.Searched++
		if c.passes(f, j, j.state(), j.Ended) {
			counts.add(j, c.isFailing(j))
		}
		if slice.Over() {
			return formatID(j.ID)
		}
	}
	return ""
}

func (n *JobCounts) add(j *jobState, isFailing bool) {
	n.All++
	if isFailing {
		n.Failing++
	}
	if j.hasWaiting() {
		n.Waiting++
	}
	switch j.state() {
	case report.Running:
		n.Running++
	case report.Succeeded:
		n.Succeeded++
	case report.Stopped:
		n.Stopped++
	}
}

// InstanceQuery picks instances. Zero fields pick all.
type InstanceQuery struct {
	// Job is a name or "@ID".
	Job, Node string
	Index     *int
	LiveOnly  bool
	Filter    *Filter
}

// Instances lists instances, oldest first.
func (c *Cluster) Instances(by Caller, q InstanceQuery, page Page) (list []report.Instance, next string, err error) {
	source := &c.instances
	if q.Job != "" {
		j, err := c.findJob(&by, q.Job)
		if err != nil {
			return nil, "", err
		}
		source = &j.instances
	}
	instances := source.from(page)
	if n := c.nodes[q.Node]; n != nil && q.LiveOnly && source == &c.instances && !page.Newest {
		instances = slices.Values(slices.DeleteFunc(n.instancesByAge(), func(in *instance) bool { return in.ID <= parseID(page.After) }))
	}
	list, reasons, slice := []report.Instance{}, c.newReasons(), c.NewSlice()
	for in := range instances {
		if q.LiveOnly && in.hasEnded() || q.Node != "" && (in.Node != q.Node || in.Phase == Waiting) || q.Index != nil && in.Index != *q.Index {
			continue
		}
		if !c.passes(q.Filter, in.job(), in.State(), in.Ended) {
			if page.Limit > 0 && slice.Over() {
				return list, formatID(in.ID), nil
			}
			continue
		}
		if page.isFull(len(list), slice) {
			return list, list[len(list)-1].ID, nil
		}
		list = append(list, reasons.instance(&by, in))
	}
	return list, "", nil
}

// Instance returns one instance.
func (c *Cluster) Instance(by Caller, id string) (report.Instance, error) {
	if in := c.instanceByID(id); in != nil {
		return c.newReasons().instance(&by, in), nil
	}
	return report.Instance{}, refusal.New(refusal.NotFound, "there is no instance with the id %q; it may have aged out of the history", id)
}

func (r *reasons) instance(by *Caller, in *instance) report.Instance {
	view := report.Instance{
		ID: formatID(in.ID), Job: in.job().Name, JobID: formatID(in.Job), Version: max(in.Version, -in.Version), Index: in.Index,
		Devices: map[string][]string{}, State: in.State(), ExitCode: in.exitCode(), Cause: in.cause(), Reason: r.cluster.withLoop(by, in, r.ofInstance(by, in)),
		Stopping: in.Stop != NotStopped && !in.hasEnded(), LostOutput: in.LostOutput, Drift: []string{},
		Created: in.Created.time(), Started: in.Started.time(), Ended: in.Ended.time(),
		PeakMemory: in.PeakMemory, CPUTime: in.CPUTime, Ports: map[string]int{}, Crashes: r.cluster.crashes(in), Ready: r.cluster.isReady(in),
	}
	if image := in.version.spec.Image; image != nil {
		view.Image, view.ImageDigest = image.Name, image.Digest
	}
	if in.Phase != Waiting {
		view.Node, view.Devices, view.NodeShare = in.Node, devicesByResource(in.Devices), in.NodeShare.Resources()
		maps.Copy(view.Ports, in.heldPorts())
		if n := r.cluster.nodes[in.Node]; n != nil {
			view.Address = n.address()
		}
	}
	if in.mayDrift() {
		view.Drift = append(view.Drift, r.cluster.engine.Drift(in.allocation())...)
	}
	return view
}

// mayDrift is false during a move, when the successor is there too, and the two would blame each other.
func (in *instance) mayDrift() bool {
	return in.isActive() && in.Role != Predecessor && in.Stop == NotStopped && in.job().gate.waiting == 0
}

func devicesByResource(devices []placement.Device) map[string][]string {
	grouped := map[string][]string{}
	for _, d := range devices {
		grouped[d.Resource] = append(grouped[d.Resource], d.Name)
	}
	return grouped
}

// Whereabouts counts a job's active instances by node.
func (l *ledger) Whereabouts(by Caller, ref string) (map[string]int, error) {
	j, err := l.findJob(&by, ref)
	if err != nil {
		return nil, err
	}
	counts := map[string]int{}
	for in := range j.instances.after(0) {
		if in.isActive() {
			counts[in.Node]++
		}
	}
	return counts, nil
}
