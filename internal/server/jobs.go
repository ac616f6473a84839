package server

import (
	"cmp"
	"context"
	"math"
	"strconv"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/report"
)

func (s *service) Stop(ctx context.Context, r *berthv1.StopRequest) (*berthv1.StopResponse, error) {
	if r.Owner != "" {
		return s.stopOwner(ctx, r)
	}
	if r.Job == "" && r.JobId == "" {
		return nil, missing("job", "a job's name, a jobId or an owner")
	}
	if err := checkRef(r); err != nil {
		return nil, err
	}
	reply := &berthv1.StopResponse{}
	return reply, s.change(ctx, r, reply, &reply.Plan, func(c *cluster.Cluster, by cluster.Caller) error {
		if r.Force {
			return c.Kill(by, refOf(r), wire.DecodeOptional(r.Index))
		}
		return c.Stop(by, refOf(r), wire.DecodeOptional(r.Index))
	})
}

func (s *service) stopOwner(ctx context.Context, r *berthv1.StopRequest) (*berthv1.StopResponse, error) {
	if refOf(r) != "" || r.Index != nil {
		return nil, refusal.New(refusal.Invalid, "owner stops all of someone's jobs; drop it, or drop job, jobId and index")
	}
	reply := &berthv1.StopResponse{}
	return reply, s.change(ctx, r, reply, &reply.Plan, func(c *cluster.Cluster, by cluster.Caller) (err error) {
		reply.JobIds, err = c.StopOwner(by, r.Owner, r.Force)
		return err
	})
}

func (s *service) Scale(ctx context.Context, r *berthv1.ScaleRequest) (*berthv1.ScaleResponse, error) {
	if err := checkRef(r); err != nil {
		return nil, err
	}
	if r.Count == nil {
		return nil, missing("count", "the number of instances")
	}
	reply := &berthv1.ScaleResponse{}
	return reply, s.change(ctx, r, reply, &reply.Plan, func(c *cluster.Cluster, by cluster.Caller) error {
		return c.Scale(by, refOf(r), int(*r.Count))
	})
}

func (s *service) Rebalance(ctx context.Context, r *berthv1.RebalanceRequest) (*berthv1.RebalanceResponse, error) {
	reply := &berthv1.RebalanceResponse{}
	return reply, s.changeWithPlan(ctx, r, reply, &reply.Plan, func(c *cluster.Cluster, by cluster.Caller) error {
		return c.Rebalance(by, r.Job)
	})
}

func (s *service) Resume(ctx context.Context, r *berthv1.ResumeRequest) (*berthv1.ResumeResponse, error) {
	reply := &berthv1.ResumeResponse{}
	return reply, s.change(ctx, r, reply, &reply.Plan, func(c *cluster.Cluster, by cluster.Caller) error {
		return c.Resume(by, r.Job)
	})
}

type jobRequest interface {
	GetJob() string
	GetJobId() string
}

// refOf is the request's job as the cluster takes it: a name, or "@ID".
func refOf(r jobRequest) string {
	if id := r.GetJobId(); id != "" {
		return cluster.ByID(id)
	}
	return r.GetJob()
}

func checkRef(r jobRequest) error {
	switch name, id := r.GetJob(), r.GetJobId(); {
	case name != "" && id != "":
		return refusal.New(refusal.Invalid, "there are both job and jobId; give one of the two")
	case name == "" && id == "":
		return missing("job", "a job's name, or jobId")
	}
	return nil
}

func findJob(c *cluster.Cluster, by cluster.Caller, r jobRequest) (report.Job, error) {
	if err := checkRef(r); err != nil {
		return report.Job{}, err
	}
	return c.Job(by, refOf(r))
}

func (s *service) GetJob(ctx context.Context, r *berthv1.GetJobRequest) (*berthv1.GetJobResponse, error) {
	status, err := read(ctx, s, func(c *cluster.Cluster) (report.Job, error) { return findJob(c, caller(ctx), r) })
	return &berthv1.GetJobResponse{Job: wire.EncodeJobStatus(status)}, err
}

func (s *service) ListJobs(ctx context.Context, r *berthv1.ListJobsRequest) (*berthv1.ListJobsResponse, error) {
	filter, err := decodeFilter(caller(ctx), r.Filter)
	if err != nil {
		return nil, err
	}
	if len(r.LatestOf) > largestPage {
		return nil, refusal.New(refusal.TooLarge, "latestOf: it has more than the limit of %d names; ask in parts", largestPage)
	}
	jobs, next, err := readPage(ctx, s, r, func(c *cluster.Cluster, page cluster.Page) (jobs []report.Job, next string, _ error) {
		page.Newest, page.After = r.Newest, cmp.Or(page.After, strconv.FormatUint(min(r.PastId, math.MaxInt64), 10))
		if len(r.LatestOf) > 0 {
			jobs, next = c.LatestJobs(r.LatestOf, caller(ctx), r.LiveOnly, filter, page)
		} else {
			jobs, next = c.Jobs(caller(ctx), r.LiveOnly, filter, page)
		}
		return jobs, next, nil
	})
	return &berthv1.ListJobsResponse{Jobs: wire.Each(jobs, wire.EncodeJobStatus), NextPageToken: next}, err
}

func (s *service) GetInstance(ctx context.Context, r *berthv1.GetInstanceRequest) (*berthv1.GetInstanceResponse, error) {
	instance, err := read(ctx, s, func(c *cluster.Cluster) (report.Instance, error) { return c.Instance(caller(ctx), r.Instance) })
	s.hub.ShowPull(&instance)
	return &berthv1.GetInstanceResponse{Instance: wire.EncodeInstance(instance)}, err
}

func (s *service) ListInstances(ctx context.Context, r *berthv1.ListInstancesRequest) (*berthv1.ListInstancesResponse, error) {
	filter, err := decodeFilter(caller(ctx), r.Filter)
	if err != nil {
		return nil, err
	}
	query := cluster.InstanceQuery{Job: refOf(r), Node: r.Node, Index: wire.DecodeOptional(r.Index), LiveOnly: r.LiveOnly, Filter: filter}
	instances, next, err := readPage(ctx, s, r, func(c *cluster.Cluster, page cluster.Page) ([]report.Instance, string, error) {
		page.Newest = r.Newest
		return c.Instances(caller(ctx), query, page)
	})
	for i := range instances {
		s.hub.ShowPull(&instances[i])
	}
	return &berthv1.ListInstancesResponse{Instances: wire.Each(instances, wire.EncodeInstance), NextPageToken: next}, err
}
