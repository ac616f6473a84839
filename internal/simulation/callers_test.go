package simulation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/server/leader"
	"github.com/berth/berth/job"
)

var admin = cluster.Caller{Name: "admin", Admin: true}

// The commands of simulated jobs.
const (
	serve   = "serve"   // runs until it is stopped
	compute = "compute" // ends, and may be restarted
	once    = "once"    // ends, and may not
)

// callers is what users have asked for, and been promised.
type callers struct {
	asked, waiting int
	// promises each say what is wrong if an acknowledged change is not in a cluster.
	promises []func(*cluster.Cluster) error
}

// ask sends a change, under one request id, until it is answered. kept may be nil.
func (w *world) ask(what string, change func(*cluster.Cluster) (string, error), kept func(c *cluster.Cluster, answer string) error) {
	w.callers.asked++
	w.callers.waiting++
	request := leader.Request{ID: fmt.Sprint(w.callers.asked)}
	var try func()
	try = func() {
		s := w.dial()
		if s == nil {
			w.after(w.upTo(time.Second), try)
			return
		}
		var answer []byte
		s.call(func(ctx context.Context, l *leader.Leader) (err error) {
			answer, err = l.Once(ctx, request, func(c *cluster.Cluster) ([]byte, error) {
				w.api.noteFollowers(c)
				text, err := change(c)
				return []byte(text), err
			})
			return err
		}, func(err error) {
			if errors.Is(err, leader.ErrUnavailable) || w.stormy && w.chance(0.1) { // or the reply is lost
				w.note("change is retried", request.ID)
				w.after(w.upTo(10*time.Second), try)
				return
			}
			w.note("change is answered", request.ID, what, err)
			if w.callers.waiting--; err != nil && refusal.ClassOf(err) == 0 {
				w.violate(settles, "%s: %v", what, err)
			} else if err == nil && kept != nil {
				w.callers.promises = append(w.callers.promises, func(c *cluster.Cluster) error { return kept(c, string(answer)) })
			}
		})
	}
	try()
}

// change asks for something at random. What is asked for always fits once nodes are uncordoned.
func (w *world) change() {
	node, service, batch := pick(w, w.nodes).name, pick(w, []string{"web", "db"}), fmt.Sprint("j", w.callers.asked)
	plain := func(what string, change func(*cluster.Cluster) error) {
		w.ask(what, func(c *cluster.Cluster) (string, error) { return "", change(c) }, nil)
	}
	switch count := 1 + w.random.IntN(3); w.random.IntN(14) {
	default:
		j := job.Job{Name: batch, Count: count, Command: []string{once}, Gang: w.chance(0.3), Priority: w.random.IntN(2)}
		j.Resources = job.Resources{CPU: pick(w, []int64{1000, 2000}), GPU: pick(w, []int64{0, 0, 1000})}
		if w.chance(0.4) {
			j.Command, j.Restart, j.ReplaceAfter = []string{compute}, job.RestartOnFailure, 2*time.Second
		} else if w.chance(0.2) {
			j.Command, j.Hold, j.TimeLimit = nil, true, w.upTo(8*time.Second)
		}
		if w.chance(0.3) {
			makePreemptible(&j)
		}
		w.makeSweep(&j)
		w.askForPorts(&j)
		by := w.ownerFor(&j)
		w.submit(by, j)
		w.sabotageSweep(j)
	case 0, 1:
		w.submit(admin, job.Job{
			Name: service, Count: min(count, 2), Command: []string{serve, pick(w, []string{"v1", "v2"})},
			Resources: job.Resources{CPU: 1000}, Restart: job.RestartAlways, ReplaceAfter: 2 * time.Second,
		})
	case 2:
		plain("scale "+service, func(c *cluster.Cluster) error { return c.Scale(admin, service, min(count, 2)) })
	case 3:
		name := pick(w, []string{service, fmt.Sprint("j", w.callers.asked-count)})
		stop := pick(w, []func(*cluster.Cluster, cluster.Caller, string, *int) error{(*cluster.Cluster).Stop, (*cluster.Cluster).Kill})
		plain("stop "+name, func(c *cluster.Cluster) error { return stop(c, admin, name, nil) })
	case 4:
		force := w.chance(0.5)
		if force {
			w.api.excuse(node)
		}
		plain("drain "+node, func(c *cluster.Cluster) error { return c.Drain(admin, []string{node}, force) })
	case 13:
		w.submitGroup(batch)
	case 7:
		w.setShare(pick(w, users), count)
	case 5, 6:
		w.setAttribute(node, batch)
	}
}

func (w *world) submit(by cluster.Caller, j job.Job) {
	w.ask("submit "+j.Name, func(c *cluster.Cluster) (string, error) {
		answers, err := c.Submit(by, []job.Job{j}, false)
		if err != nil {
			return "", err
		}
		return answers[0].Job.ID, nil
	}, func(c *cluster.Cluster, id string) error {
		if found, err := c.Job(admin, cluster.ByID(id)); err != nil || found.Name != j.Name {
			return fmt.Errorf("job %s, acknowledged as %s, is gone", j.Name, id)
		}
		return nil
	})
}

func (w *world) setAttribute(node, name string) {
	w.ask("set "+name, func(c *cluster.Cluster) (string, error) {
		_, err := c.ChangeAttributes(admin, fleet.Change{
			Operation: fleet.Update, FailOnUnknownNodes: true, Nodes: []fleet.NodeAttributes{{Node: node, Attributes: []fleet.Attribute{{Name: name, Value: "set"}}}},
		})
		return "", err
	}, func(c *cluster.Cluster, _ string) error {
		if found, _ := c.Node(node); found.Attributes[name] != "set" {
			return fmt.Errorf("the attribute %s of %s is gone", name, node)
		}
		return nil
	})
}
