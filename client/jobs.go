package client

import (
	"context"
	"errors"
	"fmt"
	"iter"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// Ref names a submitted job. Make one with [Named] or [ByID].
type Ref struct{ name, id string }

// Named refers to the caller's own latest job of a name, or else to anyone's
// latest. It also takes "@ID", as the CLI does.
func Named(name string) Ref { return Ref{name: name} }

// ByID refers to one run of a job, whatever is submitted under its name later.
func ByID(id string) Ref { return Ref{id: id} }

// Submit stores a job, and places what it can of it. It does not wait for the rest.
func (c *Client) Submit(ctx context.Context, j job.Job, options ...ChangeOption) (report.Submission, error) {
	submissions, err := c.SubmitAll(ctx, []job.Job{j}, options...)
	if err != nil {
		return report.Submission{}, err
	}
	return submissions[0], nil
}

// SubmitAll submits all of the jobs or none, in order.
func (c *Client) SubmitAll(ctx context.Context, jobs []job.Job, options ...ChangeOption) ([]report.Submission, error) {
	encoded, err := encodeJobs(ctx, jobs)
	if err != nil {
		return nil, err
	}
	how := newChange(options)
	reply, err := send(ctx, c, how, api.Submit, &berthv1.SubmitRequest{
		Jobs: encoded, Replace: how.force, RequestId: how.id, DryRun: how.dry,
	})
	if err != nil {
		return nil, err
	}
	if len(reply.Submissions) != len(jobs) {
		return nil, fmt.Errorf("the server answered for %d jobs of %d", len(reply.Submissions), len(jobs))
	}
	submissions := make([]report.Submission, len(jobs))
	for i, m := range reply.Submissions {
		if submissions[i], err = wire.DecodeSubmission(m); err != nil {
			return nil, err
		}
	}
	return submissions, nil
}

// validate catches here the faults that the messages cannot carry, such as a
// misspelt operator. Whether a job needs a command is for the server to say.
func validate(jobs []job.Job) error {
	for i := range jobs {
		switch err := jobs[i].Validate(); {
		case err == nil || errors.Is(err, job.ErrNoCommand):
		case jobs[i].Name != "":
			return fail(ErrInvalid, "job %.80s: %w", jobs[i].Name, err)
		case len(jobs) > 1:
			return fail(ErrInvalid, "job %d of %d: %w", i+1, len(jobs), err)
		default:
			return fail(ErrInvalid, "%w", err)
		}
	}
	return nil
}

// Stop stops a job, unless it has ended. Its processes may take their grace period
// to end, unless [Force] kills them at once; [Client.Wait] waits for that.
func (c *Client) Stop(ctx context.Context, ref Ref, options ...ChangeOption) error {
	return c.stop(ctx, ref, nil, options)
}

// StopInstance stops the instance of a job that has the index.
func (c *Client) StopInstance(ctx context.Context, ref Ref, index int, options ...ChangeOption) error {
	return c.stop(ctx, ref, &index, options)
}

func (c *Client) stop(ctx context.Context, ref Ref, index *int, options []ChangeOption) error {
	how := newChange(options)
	_, err := send(ctx, c, how, api.Stop, &berthv1.StopRequest{
		Job: ref.name, JobId: ref.id, Index: wire.EncodeOptional(index), Force: how.force, RequestId: how.id, DryRun: how.dry,
	})
	return err
}

// StopOwner stops every live job of an owner, all at once, and returns their ids.
func (c *Client) StopOwner(ctx context.Context, owner string, options ...ChangeOption) (jobIDs []string, err error) {
	if owner == "" {
		return nil, fail(ErrInvalid, "no owner is named; give the name of their token")
	}
	how := newChange(options)
	reply, err := send(ctx, c, how, api.Stop, &berthv1.StopRequest{Owner: owner, Force: how.force, RequestId: how.id, DryRun: how.dry})
	return reply.GetJobIds(), err
}

// Scale changes the count of a live job.
func (c *Client) Scale(ctx context.Context, ref Ref, count int, options ...ChangeOption) error {
	how := newChange(options)
	_, err := send(ctx, c, how, api.Scale, &berthv1.ScaleRequest{
		Job: ref.name, JobId: ref.id, Count: wire.EncodeOptional(&count), RequestId: how.id, DryRun: how.dry,
	})
	return err
}

// Rebalance moves the instances with restart always that have drifted or have a
// better place, and returns the moves. An empty name means every job.
func (c *Client) Rebalance(ctx context.Context, name string, options ...ChangeOption) (report.Plan, error) {
	how := newChange(options)
	reply, err := send(ctx, c, how, api.Rebalance, &berthv1.RebalanceRequest{Job: name, RequestId: how.id, DryRun: how.dry})
	return wire.DecodePlan(reply.GetPlan()), err
}

// Resume lets a job start instances again, after a restore or the loss of its
// owner's last token paused it. An empty name means every job that a restore paused.
func (c *Client) Resume(ctx context.Context, name string, options ...ChangeOption) error {
	how := newChange(options)
	_, err := send(ctx, c, how, api.Resume, &berthv1.ResumeRequest{Job: name, RequestId: how.id, DryRun: how.dry})
	return err
}

// Job says how a job stands.
func (c *Client) Job(ctx context.Context, ref Ref) (report.Job, error) {
	reply, err := call(ctx, c, api.GetJob, &berthv1.GetJobRequest{Job: ref.name, JobId: ref.id})
	if err != nil {
		return report.Job{}, err
	}
	return wire.DecodeJobStatus(reply.Job)
}

// JobQuery picks jobs. The zero value gives the live ones and the recently finished.
type JobQuery struct {
	LiveOnly bool
	Filter   Filter
}

// Jobs lists jobs, fetching pages as they are needed.
func (c *Client) Jobs(ctx context.Context, q JobQuery) iter.Seq2[report.Job, error] {
	return pages(func(token string) ([]report.Job, string, error) {
		reply, err := call(ctx, c, api.ListJobs, &berthv1.ListJobsRequest{LiveOnly: q.LiveOnly, Filter: q.Filter.encode(), PageToken: token})
		if err != nil {
			return nil, "", err
		}
		jobs, err := wire.DecodeJobStatuses(reply.Jobs)
		return jobs, reply.NextPageToken, err
	})
}

// Instance says how an instance stands.
func (c *Client) Instance(ctx context.Context, id string) (report.Instance, error) {
	reply, err := call(ctx, c, api.GetInstance, &berthv1.GetInstanceRequest{Instance: id})
	return wire.DecodeInstance(reply.GetInstance()), err
}

// InstanceQuery picks instances. The zero value gives the live ones and the recently finished.
type InstanceQuery struct {
	Job      Ref
	Node     string
	LiveOnly bool
	Filter   Filter
}

// Instances lists instances, fetching pages as they are needed.
func (c *Client) Instances(ctx context.Context, q InstanceQuery) iter.Seq2[report.Instance, error] {
	return pages(func(token string) ([]report.Instance, string, error) {
		reply, err := call(ctx, c, api.ListInstances, &berthv1.ListInstancesRequest{
			Job: q.Job.name, JobId: q.Job.id, Node: q.Node, LiveOnly: q.LiveOnly, Filter: q.Filter.encode(), PageToken: token,
		})
		return wire.Each(reply.GetInstances(), wire.DecodeInstance), reply.GetNextPageToken(), err
	})
}
