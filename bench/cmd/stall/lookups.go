package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/berth/berth/client"
	"github.com/berth/berth/job"
)

// These scenes ask for what is not there, which sets off a search for what may have been meant.

var watchedFleet = scene{"watched", func(ctx context.Context, s *stage) error { return s.addNodes(ctx, 5000*s.size) }, []act{
	{name: "watch 5,000 nodes, and remove 100", run: removeWatched},
}}

var slips = scene{"slips", submitManyJobs, []act{
	{name: "misspell the name of one of 10,000 jobs", run: misspellJob},
	{name: "submit 1,000 sweeps of 100,000, which is refused", run: submitTooManySweeps},
}}

func removeWatched(ctx context.Context, s *stage) error {
	ids, removed := nodeIDs(s)[:100*s.size], 0
	for update, err := range s.Watch(ctx, client.WatchQuery{Nodes: true}) {
		if err == nil && update.Full {
			err = s.RemoveNodes(ctx, ids, client.Force())
		}
		removed += len(update.RemovedNodes)
		if err != nil || removed == len(ids) {
			return err
		}
	}
	return errors.New("the watch has ended")
}

func submitManyJobs(ctx context.Context, s *stage) error {
	if err := s.addNodes(ctx, 500*s.size); err != nil {
		return err
	}
	jobs := make([]job.Job, 10_000*s.size)
	for i := range jobs {
		jobs[i] = job.Job{Name: "experiment-" + strconv.Itoa(i), Hold: true, Resources: job.Resources{CPU: 1000}}
	}
	_, err := s.SubmitAll(ctx, jobs)
	return err
}

func misspellJob(ctx context.Context, s *stage) error {
	_, err := s.Job(ctx, client.Named("experimnet-1000"))
	return expectRefusal(err, `did you mean "experiment-1000"`)
}

func submitTooManySweeps(ctx context.Context, s *stage) error {
	jobs := make([]job.Job, 1000)
	for i := range jobs {
		jobs[i] = job.Job{Command: []string{"true"}, Indexes: "0-99999"}
	}
	_, err := s.SubmitAll(ctx, jobs)
	return expectRefusal(err, "would pass the limit")
}

func expectRefusal(err error, text string) error {
	if !strings.Contains(fmt.Sprint(err), text) {
		return errors.Join(fmt.Errorf("it should be refused with %q", text), err)
	}
	return nil
}
