package berth

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/berth/berth/bench/measure"
	"github.com/berth/berth/bench/process"
	"github.com/berth/berth/bench/workload"
	"github.com/berth/berth/client"
	"github.com/berth/berth/job"
)

// MakeHistory leaves in dir the state of a server that has no node and a full history.
func MakeHistory(ctx context.Context, binary, dir string) error {
	s, err := Start(ctx, binary, dir, "--no-agent")
	if err != nil {
		return err
	}
	defer s.Kill()
	defer s.Client.Close()
	node := workload.Node{Name: "past", Resources: workload.Resources{CPU: chunk * pastJob(0).Resources.CPU, Memory: chunk * pastJob(0).Resources.Memory}}
	if err := s.Client.AddNodes(ctx, nodesOf(node), nil); err != nil {
		return err
	}
	for first := 0; first < History; first += chunk {
		jobs := make([]job.Job, chunk)
		for i := range jobs {
			jobs[i] = pastJob(first + i)
		}
		answers, err := s.Client.SubmitAll(ctx, jobs)
		if err != nil {
			return err
		}
		if _, err := s.Client.StopOwner(ctx, answers[0].Job.Owner); err != nil {
			return err
		}
	}
	return s.Client.RemoveNodes(ctx, []string{node.Name})
}

// Remote is a [measure.API] of the real server.
type Remote struct {
	// Initial says where the initial requests were placed.
	Initial workload.Log

	server *Server
	stream *workload.Stream
	owners []*client.Client

	stopWatching context.CancelFunc
	watching     sync.WaitGroup
	watchErr     error
}

// StartRemote runs a server on the state in dir, and gives it the initial requests.
func StartRemote(ctx context.Context, binary, dir string, stream *workload.Stream) (*Remote, error) {
	// Nothing would wait for the default minute in so short a run, and reservations would cost nothing.
	server, err := Start(ctx, binary, dir, "--no-agent", "--reserve-after", "1s")
	if err != nil {
		return nil, err
	}
	r := &Remote{server: server, stream: stream}
	ctx, r.stopWatching = context.WithCancel(ctx)
	if err := r.setUp(ctx); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Remote) setUp(ctx context.Context) (err error) {
	w := r.stream.Workload
	for i := range w.Owners {
		_, token, err := r.server.Client.CreateToken(ctx, client.TokenRequest{Name: ownerName(i), Role: client.RoleUser, Caps: client.Caps{Mutual: true}})
		if err != nil {
			return err
		}
		owner, err := client.New(client.Options{Addr: r.server.Client.Addr(), Token: token})
		if err != nil {
			return err
		}
		r.owners = append(r.owners, owner)
	}
	if err := r.server.fill(ctx, w, r.owners); err != nil {
		return err
	}
	if r.Initial, err = r.server.Placements(ctx, w); err != nil {
		return err
	}
	// Work that had to wait is not listed in the order of its placements.
	mayWait := w.Room != workload.Ample
	r.stream.SetLoose(mayWait)
	for _, e := range r.Initial.Events {
		r.stream.Placed(int(e.Request), e.Where)
	}
	if mayWait {
		first := make(chan struct{})
		begun := sync.OnceFunc(func() { close(first) })
		r.watching.Go(func() { r.watchErr = r.watchJobs(ctx, begun) })
		<-first
	}
	return nil
}

// watchJobs learns of the placements of work that had to wait. The first update is large, so begun is called after it.
func (r *Remote) watchJobs(ctx context.Context, begun func()) error {
	defer begun()
	for update, err := range r.server.Client.Watch(ctx, client.WatchQuery{Jobs: true}) {
		if err != nil {
			return err
		}
		for i := range update.Jobs {
			if update.Jobs[i].Active > 0 {
				r.stream.Placed(workload.RequestNumber(update.Jobs[i].Name), workload.Nowhere)
			}
		}
		begun()
	}
	return nil
}

// Close ends the server.
func (r *Remote) Close() {
	r.stopWatching()
	r.watching.Wait()
	for _, owner := range r.owners {
		owner.Close()
	}
	r.server.Client.Close()
	r.server.Kill()
}

// Drive is [measure.Drive], and then [measure.Settle].
func (r *Remote) Drive(ctx context.Context, clients int, span time.Duration, mostSteps int) (measure.Sample, error) {
	sample, err := measure.Drive(ctx, r, r.stream, clients, span, mostSteps)
	if err != nil {
		return sample, err
	}
	later, err := measure.Settle(r.Usage)
	sample.CPU += later
	return sample, err
}

// Check replays all that has happened, and ends the run. An answer does not name the
// job's node, so that is taken from the history. Fewer than [History] steps may have been taken.
func (r *Remote) Check(ctx context.Context) error {
	r.stopWatching()
	r.watching.Wait()
	if r.watchErr != nil && !errors.Is(r.watchErr, context.Canceled) {
		return fmt.Errorf("watching jobs: %w", r.watchErr)
	}
	places := map[int]workload.Where{}
	for in, err := range r.server.Client.Instances(ctx, client.InstanceQuery{}) {
		if err != nil {
			return err
		}
		places[workload.RequestNumber(in.Job)] = whereIs(in)
	}
	return r.stream.Drain(func(log workload.Log) error {
		for i, e := range log.Events {
			if where, ok := places[int(e.Request)]; ok && e.What == workload.Placed {
				log.Events[i].Where = where
			}
		}
		checker := workload.NewChecker(r.stream.Workload)
		checker.Lag = measure.Lag
		return checker.Replay(log)
	})
}

func (r *Remote) owner(request int) *client.Client { return r.owners[r.stream.Workload.Owner(request)] }

// Submit returns once the job, and its placement if it has one, are on disk.
func (r *Remote) Submit(ctx context.Context, request int) error {
	w := r.stream.Workload
	answer, err := r.owner(request).Submit(ctx, jobOf(w, request))
	switch {
	case err != nil:
		return err
	case answer.Job.Active > 0:
		r.stream.Placed(request, workload.Nowhere)
	case w.Room == workload.Ample:
		return fmt.Errorf("%s was not placed: %s", answer.Job.Name, answer.Job.Reason)
	}
	return nil
}

// Stop stops a request's job.
func (r *Remote) Stop(ctx context.Context, request int) error {
	return r.owner(request).Stop(ctx, client.Named(workload.RequestName(request)))
}

// Change makes one call.
func (r *Remote) Change(ctx context.Context, change *workload.Change) (err error) {
	admin := r.server.Client
	switch change.Kind {
	case workload.Join:
		err = admin.AddNodes(ctx, nodesOf(change.Node), nil)
	case workload.Leave:
		err = admin.RemoveNodes(ctx, []string{change.Node.Name}, client.Force())
	case workload.Relabel:
		_, err = admin.ChangeAttributes(ctx, relabelling(change.Node))
	}
	return err
}

// Usage is that of the server.
func (r *Remote) Usage() (process.Usage, error) { return process.Measure(r.server.Process) }
