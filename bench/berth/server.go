package berth

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/berth/berth/bench/process"
	"github.com/berth/berth/bench/workload"
	"github.com/berth/berth/client"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// chunk is the number of nodes or jobs in each request that sets a cluster up.
const chunk = 1000

// Server is the real binary, with its embedded store and default settings.
type Server struct {
	*process.Process
	Client  *client.Client
	DataDir string
}

// Start runs a server on the state in dir, and returns once it leads.
func Start(ctx context.Context, binary, dir string, flags ...string) (*Server, error) {
	ports, err := process.FreePorts(1)
	if err != nil {
		return nil, err
	}
	s, addr := &Server{DataDir: filepath.Join(dir, "data")}, "127.0.0.1:"+ports[0]
	s.Process, err = process.Start(ctx, dir, binary, append([]string{"start", "--master", "--listen", addr, "--data-dir", s.DataDir}, flags...)...)
	if err != nil {
		return nil, err
	}
	err = s.Await(func() (err error) {
		if s.Client, err = client.New(client.Options{Addr: addr, DataDir: s.DataDir, Timeout: 5 * time.Minute}); err != nil {
			return err
		}
		// Only a leader that has loaded its state answers a listing.
		for _, err := range s.Client.Events(ctx, client.EventQuery{Last: 1}) {
			return err
		}
		return nil
	})
	if err != nil {
		s.Kill()
	}
	return s, err
}

// Fill registers w's nodes, and submits its initial requests in order, all as the admin.
func (s *Server) Fill(ctx context.Context, w *workload.Workload) error {
	return s.fill(ctx, w, []*client.Client{s.Client})
}

func (s *Server) fill(ctx context.Context, w *workload.Workload, owners []*client.Client) error {
	for nodes := range slices.Chunk(nodesOf(w.Nodes...), chunk) {
		if err := s.Client.AddNodes(ctx, nodes, nil); err != nil {
			return err
		}
	}
	run := chunk
	if len(owners) > 1 {
		run = workload.OwnerRun
	}
	for first := 0; first < w.Initial; first += run {
		var jobs []job.Job
		for i := first; i < min(first+run, w.Initial); i++ {
			jobs = append(jobs, jobOf(w, i))
		}
		if _, err := owners[w.Owner(first)%len(owners)].SubmitAll(ctx, jobs); err != nil {
			return err
		}
	}
	return nil
}

// Placements asks where w's initial requests are running, and gives them as a log.
func (s *Server) Placements(ctx context.Context, w *workload.Workload) (workload.Log, error) {
	log := workload.Log{Arrived: w.Initial}
	for in, err := range s.Client.Instances(ctx, client.InstanceQuery{LiveOnly: true}) {
		if err != nil {
			return log, err
		}
		request := workload.RequestNumber(in.Job)
		if request < 0 {
			return log, fmt.Errorf("%s: the job %s is not one of its requests", w.Name, in.Job)
		}
		if in.State == report.Running {
			log.Events = append(log.Events, workload.Event{What: workload.Placed, Request: int32(request), Where: whereIs(in)})
		}
	}
	return log, nil
}

func whereIs(in report.Instance) workload.Where {
	where := workload.At(in.Node)
	for _, name := range in.Devices["gpu"] {
		where = where.WithGPU(name)
	}
	return where
}
