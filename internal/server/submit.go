package server

import (
	"context"
	"errors"
	"slices"
	"time"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

type submitMethod func(*cluster.Cluster, cluster.Caller, []job.Job, bool) ([]report.Submission, error)

func (s *service) Submit(ctx context.Context, r *berthv1.SubmitRequest) (*berthv1.SubmitResponse, error) {
	if len(r.Jobs) == 0 {
		return nil, missing("jobs", "at least one job")
	}
	jobs, err := wire.DecodeJobs(r.Jobs)
	if err != nil {
		return nil, invalid(err)
	}
	if err := s.checkUploads(ctx, jobs, r.DryRun); err != nil {
		return nil, err
	}
	reply := &berthv1.SubmitResponse{}
	if refused := s.resolveImages(ctx, jobs); refused != nil {
		// A retry must get the first answer, whatever the registry says by now.
		if err := s.change(ctx, r, reply, &reply.Plan, func(*cluster.Cluster, cluster.Caller) error { return refused }); err != nil {
			return nil, err
		}
		return withSpecs(reply, r, jobs), nil
	}
	unfinished := false
	submit := func(c *cluster.Cluster, by cluster.Caller, method submitMethod) error {
		own := jobs
		if r.DryRun || r.Promise != "" || len(jobs) > 1 {
			own = slices.Clone(jobs) // it fills in defaults, and the jobs may be submitted again
		}
		wasBusy := c.Busy()
		submissions, err := method(c, by, own, r.Replace)
		// Whoever sets off a backlog waits for it. Others are answered at once, and their jobs wait their turn.
		unfinished = !wasBusy && c.Placing() || slices.ContainsFunc(submissions, lacksReason)
		reply.Submissions = wire.Each(submissions, wire.EncodeSubmissionWithoutSpec)
		return err
	}
	dry := func(c *cluster.Cluster, by cluster.Caller) error { return submit(c, by, (*cluster.Cluster).Submit) }
	atOnce := func(g *guard) error {
		if len(jobs) > mostInOneStep {
			return cluster.ErrLargeSubmission
		}
		return s.commit(ctx, r, reply, g, func(c *cluster.Cluster, by cluster.Caller) error {
			return submit(c, by, (*cluster.Cluster).SubmitAtOnce)
		})
	}
	err = s.previewOrCommit(ctx, r, &reply.Plan, dry, func(g *guard) error {
		err := atOnce(g)
		if !errors.Is(err, cluster.ErrInBatch) && !errors.Is(err, cluster.ErrLargeSubmission) {
			return err
		}
		return s.batchTurn.Take(ctx, func() error {
			if errors.Is(err, cluster.ErrInBatch) { // one of its names was in a batch, which has closed now
				err = atOnce(g)
			}
			if !errors.Is(err, cluster.ErrLargeSubmission) {
				return err
			}
			unfinished = true
			return s.submitInSlices(ctx, r, jobs, reply, g)
		})
	})
	if err != nil {
		return nil, err
	}
	untried := untriedNoWait(jobs, reply.Submissions)
	if !r.DryRun && (unfinished || len(untried) > 0) {
		s.awaitPlacing(ctx, unfinished, untried)
		s.refresh(ctx, reply.Submissions)
	}
	return withSpecs(reply, r, jobs), nil
}

// withSpecs gives each answer the spec from the request; see [wire.EncodeSubmissionWithoutSpec].
func withSpecs(reply *berthv1.SubmitResponse, r *berthv1.SubmitRequest, jobs []job.Job) *berthv1.SubmitResponse {
	for i, m := range reply.Submissions {
		m.Job.Spec = r.Jobs[i]
		m.Job.Spec.Name = m.Job.Name
		echoImage(m.Job, jobs[i].Image)
	}
	return reply
}

func lacksReason(s report.Submission) bool { return s.Job.Cause != "" && s.Job.Reason == "" }

// longestPlacing bounds the wait of a large submission, on a cluster that others keep busy.
const longestPlacing = 10 * time.Second

// untriedNoWait lists the jobs that may not wait and have yet to be tried. The answer must say whether they failed.
func untriedNoWait(jobs []job.Job, submissions []*berthv1.Submission) (refs []string) {
	for i, m := range submissions {
		if jobs[i].NoWait && report.Cause(m.Job.Cause) == report.CauseQueued {
			refs = append(refs, cluster.ByID(m.Job.Id))
		}
	}
	return refs
}

// awaitPlacing waits until some jobs have had their turns, and with all, for a while until every job has.
func (s *service) awaitPlacing(ctx context.Context, all bool, refs []string) {
	for deadline := time.Now().Add(longestPlacing); len(refs) > 0 || all && time.Now().Before(deadline); {
		placing, err := read(ctx, s, func(c *cluster.Cluster) (bool, error) {
			for slice := c.NewSlice(); len(refs) > 0 && !slice.Over(); refs = refs[1:] {
				if j, _ := c.Job(caller(ctx), refs[0]); j.Cause == report.CauseQueued {
					break
				}
			}
			return c.Placing(), nil
		})
		if err != nil || !placing {
			return
		}
	}
}

// refresh brings the answers to a submission up to date. The jobs are stored whatever
// happens here, so a failure leaves the answers as they are.
func (s *service) refresh(ctx context.Context, submissions []*berthv1.Submission) {
	refs := wire.Each(submissions, func(m *berthv1.Submission) string { return cluster.ByID(m.Job.Id) })
	by := caller(ctx)
	jobs, gone, err := readEach(ctx, s, refs, func(c *cluster.Cluster, ref string) (*berthv1.JobStatus, error) {
		j, err := c.Job(by, ref)
		return wire.EncodeJobStatusWithoutSpec(&j), err
	})
	if err != nil || len(gone) > 0 {
		return
	}
	for i, j := range jobs {
		submissions[i].Job = j
	}
}
