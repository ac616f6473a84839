package simulation

import (
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/agent/driver/supervisor"
	"github.com/berth/berth/internal/agent/probe"
	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

const keepsServing invariant = "a replica is stopped only once its successor has stayed ready"

const apiName, apiReplicas = "api", 3

// How a version of the API behaves. It is the second word of its command.
const (
	works   = "works"
	crashes = "crashes" // soon after it first answers
	hangs   = "hangs"   // and never answers
)

// apiService is a service with a probe, which is small enough always to fit beside itself.
type apiService struct {
	// replicas has every process that it has had, oldest first.
	replicas []*replica
	// excused are the nodes whose replicas may be stopped with no successor: by force, or as lost.
	excused []string
	// followers are the instances that follow another in their index, whose own process may never have started.
	followers []string
}

// noteFollowers comes before each change, as one can call off a move.
func (a *apiService) noteFollowers(c *cluster.Cluster) {
	instances, _, _ := c.Instances(admin, cluster.InstanceQuery{Job: apiName}, cluster.Page{})
	seen := map[int]bool{}
	for _, in := range instances {
		if seen[in.Index] && !slices.Contains(a.followers, in.ID) {
			a.followers = append(a.followers, in.ID)
		}
		seen[in.Index] = true
	}
}

type replica struct {
	id, behaviour string
	index         int32
	// isOriginal is set for those of the first version that followed no other, and so were never on probation.
	isOriginal bool
	answered   time.Time
}

func (a *apiService) excuse(nodes ...string) { a.excused = append(a.excused, nodes...) }

func (a *apiService) replica(id string) *replica {
	if i := slices.IndexFunc(a.replicas, func(r *replica) bool { return r.id == id }); i >= 0 {
		return a.replicas[i]
	}
	return nil
}

// startAPI submits a version that works, and then, once all of its replicas have started, changes at random.
func (w *world) startAPI() {
	submit := func(behaviour string, version int) {
		w.submit(admin, job.Job{
			Name: apiName, Count: apiReplicas, Command: []string{serve, behaviour, fmt.Sprint(version)}, Resources: job.Resources{Memory: 1 << 20},
			Restart: job.RestartAlways, ReplaceAfter: 2 * time.Second, Parallel: w.random.IntN(3),
			Ports: map[string]int{"http": job.AnyPort}, Ready: "http:http/", ReadyTimeout: 20 * time.Second,
		})
	}
	submit(works, 0)
	for version := 1; version <= 3; version++ {
		w.after(w.upTo(stormTime), func() {
			switch {
			case len(w.api.replicas) < apiReplicas:
			case w.chance(0.2):
				w.ask("roll back", func(c *cluster.Cluster) (string, error) {
					_, err := c.Rollback(admin, apiName)
					return "", err
				}, nil)
			default:
				submit(pick(w, []string{works, crashes, hangs}), version)
			}
		})
	}
}

func (n *node) startReplica(id string, task *agentv1.Task) {
	command := task.GetJob().GetCommand()
	r := &replica{id: id, behaviour: command[1], index: task.GetClaim().GetIndex()}
	r.isOriginal = command[2] == "0" && !slices.ContainsFunc(n.api.replicas, func(other *replica) bool { return other.index == r.index })
	n.api.replicas = append(n.api.replicas, r)
	if r.behaviour != works {
		n.note("bad replica starts", n.name, id, r.behaviour)
	}
	if r.behaviour == hangs {
		return
	}
	n.after(n.upTo(2*time.Second), func() {
		r.answered = time.Now()
		n.report()
		if r.behaviour == crashes {
			n.after(n.upTo(5*time.Second), func() { n.exit(id, supervisor.Outcome{ExitCode: new(1)}) })
		}
	})
}

func (n *node) Verdict(id string) probe.Verdict {
	switch r := n.api.replica(id); {
	case r == nil:
		return probe.Verdict{}
	case r.answered.IsZero() && n.sabotage != alwaysReady:
		return probe.Verdict{Failure: "connection refused"}
	}
	return probe.Verdict{Ready: true}
}

// checkHandover follows the signal to a process, and judges by what other processes have done.
func (n *node) checkHandover(id string) {
	old := n.api.replica(id)
	if old == nil || !old.isOriginal || slices.Contains(n.api.followers, id) || n.running[id] == nil || slices.Contains(n.api.excused, n.name) {
		return
	}
	hasTakenOver := func(r *replica) bool {
		return r != old && r.index == old.index && !r.answered.IsZero() && time.Since(r.answered) >= job.ReadyWithoutProbe
	}
	if !slices.ContainsFunc(n.api.replicas, hasTakenOver) {
		n.violate(keepsServing, "%s is stopped on %s, and no other process of index %d has answered for long", id, n.name, old.index)
	}
	n.note("replica hands over", n.name, id)
}

// apiUnsettled is nil if every replica is ready in one version that works.
func (w *world) apiUnsettled(v view) error {
	at := slices.IndexFunc(v.jobs, func(j report.Job) bool { return j.Name == apiName })
	if at < 0 {
		return fmt.Errorf("%s is not live", apiName)
	}
	j := v.jobs[at]
	isAtRest := j.Rollout == nil || j.Rollout.State == report.RolloutDone || j.Rollout.State == report.RolloutRolledBack || j.Rollout.State == report.RolloutHalted
	if j.Spec.Command[1] != works || j.Ready != apiReplicas || !isAtRest || j.Rollout != nil && j.Rollout.Outdated > 0 {
		return fmt.Errorf("%s runs %v with %d ready, and its rollout is %+v", apiName, j.Spec.Command, j.Ready, j.Rollout)
	}
	return nil
}
