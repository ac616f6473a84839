package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/berth/berth/bench/berth"
	"github.com/berth/berth/client"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// pause is the time between a bystander's submissions, and between two looks at a job.
const pause = 10 * time.Millisecond

// A stage is a server, with an admin to act on it and a bystander to be held up.
type stage struct {
	*client.Client
	server    *berth.Server
	bystander *client.Client
	dir       string
	// size multiplies every count of nodes, jobs and instances.
	size int
}

func newStage(ctx context.Context, dir string, size int) (*stage, error) {
	s := &stage{dir: dir, size: size}
	if err := s.start(ctx); err != nil {
		return nil, err
	}
	_, secret, err := s.CreateToken(ctx, client.TokenRequest{Name: "bystander", Role: client.RoleUser})
	if err == nil {
		s.bystander, err = client.New(client.Options{Addr: s.Addr(), Token: secret, Timeout: 5 * time.Minute})
	}
	if err != nil {
		s.server.Kill()
		return nil, err
	}
	return s, nil
}

func (s *stage) start(ctx context.Context) error {
	server, err := berth.Start(ctx, *binary, s.dir, "--no-agent")
	if err == nil {
		s.server, s.Client = server, server.Client
	}
	return err
}

func (s *stage) close() {
	s.bystander.Close()
	s.Close()
	s.server.Kill()
}

// measure times an act, until the scheduler has done all that follows from it.
func (s *stage) measure(ctx context.Context, a act) (cost figure, err error) {
	if err := s.awaitQueue(ctx); err != nil {
		return cost, err
	}
	over, stoodBy := make(chan struct{}), make(chan error, 1)
	go func() {
		var err error
		if !a.stopsServer {
			cost.worstWait, err = s.standBy(ctx, over)
		}
		stoodBy <- err
	}()
	began := time.Now()
	if err = a.run(ctx, s); err == nil {
		err = s.awaitQueue(ctx)
	}
	took := time.Since(began)
	close(over)
	err = errors.Join(err, <-stoodBy)
	cost.took = took
	return cost, err
}

// standBy submits and stops small jobs until over is closed, and gives the longest wait for an answer.
func (s *stage) standBy(ctx context.Context, over <-chan struct{}) (worst time.Duration, _ error) {
	for {
		began := time.Now()
		answer, err := s.bystander.Submit(ctx, job.Job{Hold: true, Resources: job.Resources{CPU: 1}})
		if err != nil {
			return 0, err
		}
		submitted := time.Now()
		if err := s.bystander.Stop(ctx, client.ByID(answer.Job.ID)); err != nil {
			return 0, err
		}
		// The stop counts too, or a stall that began just before it would be missed.
		worst = max(worst, submitted.Sub(began), time.Since(submitted))
		select {
		case <-over:
			return worst, nil
		case <-time.After(pause):
		}
	}
}

// awaitQueue returns once a job at the very back of the queue has had its turn.
func (s *stage) awaitQueue(ctx context.Context) error {
	answer, err := s.Submit(ctx, job.Job{Hold: true, Priority: -1, Resources: job.Resources{CPU: 1}})
	if err != nil {
		return err
	}
	last := client.ByID(answer.Job.ID)
	if err := s.await(ctx, last, hasHadItsTurn); err != nil {
		return err
	}
	return s.Stop(ctx, last)
}

func hasHadItsTurn(j report.Job) bool { return j.Cause != report.CauseQueued }

func (s *stage) await(ctx context.Context, ref client.Ref, done func(report.Job) bool) error {
	for deadline := time.Now().Add(10 * time.Minute); time.Now().Before(deadline); time.Sleep(pause) {
		j, err := s.Job(ctx, ref)
		if err != nil || done(j) {
			return err
		}
	}
	return errors.New("the work did not end within ten minutes")
}

// run submits a job, and waits until all of it is placed.
func (s *stage) run(ctx context.Context, j job.Job) error {
	if _, err := s.Submit(ctx, j); err != nil {
		return err
	}
	return s.await(ctx, client.Named(j.Name), func(now report.Job) bool { return now.Active == j.Count })
}

// awaitMoves waits for the end of a job's rollout, which must have replaced so many instances.
func (s *stage) awaitMoves(ctx context.Context, name string, want int) error {
	var rollout *report.Rollout
	err := s.await(ctx, client.Named(name), func(j report.Job) bool {
		rollout = j.Rollout
		return rollout == nil || rollout.State != report.RolloutRunning
	})
	if err == nil && (rollout == nil || rollout.State != report.RolloutDone || rollout.Moved != want) {
		return fmt.Errorf("the rollout is %+v; want it done, with %d moved", rollout, want)
	}
	return err
}

const (
	zones        = 5
	nodesPerRack = 20
	coresPerNode = 64
)

func nodeID(i int) string { return "n" + strconv.Itoa(i) }

// node has a zone, a rack, and a slot that it shares with one other node.
func node(i int) fleet.Node {
	return fleet.Node{
		ID: nodeID(i), External: true, Resources: job.Resources{CPU: coresPerNode * 1000, Memory: 256 << 30},
		Attributes: []fleet.Attribute{
			{Name: "zone", Value: "z" + strconv.Itoa(i%zones)},
			{Name: "rack", Value: "r" + strconv.Itoa(i/nodesPerRack)},
			{Name: "slot", Value: strconv.Itoa(i / 2)},
		},
	}
}

func (s *stage) addNodes(ctx context.Context, count int) error {
	nodes := make([]fleet.Node, count)
	for i := range nodes {
		nodes[i] = node(i)
	}
	for some := range slices.Chunk(nodes, 1000) {
		if err := s.AddNodes(ctx, some, map[string]fleet.Type{"slot": fleet.Number}); err != nil {
			return err
		}
	}
	return nil
}
