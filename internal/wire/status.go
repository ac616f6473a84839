package wire

import (
	"time"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/report"
)

// EncodeState converts the state of a job or an instance.
func EncodeState(s report.State) berthv1.State { return encodeWord[berthv1.State](s) }

// DecodeState undoes EncodeState.
func DecodeState(s berthv1.State) report.State { return decodeWord[report.State](s) }

// EncodeJobStatus converts a submitted job.
func EncodeJobStatus(j report.Job) *berthv1.JobStatus {
	m := EncodeJobStatusWithoutSpec(&j)
	m.Spec = EncodeJob(j.Spec)
	return m
}

// EncodeJobStatusWithoutSpec is for one who has the spec already.
func EncodeJobStatusWithoutSpec(j *report.Job) *berthv1.JobStatus {
	return &berthv1.JobStatus{
		Id:            j.ID,
		Name:          j.Name,
		Owner:         j.Owner,
		Image:         j.Image,
		ImageDigest:   j.ImageDigest,
		Version:       EncodeInt(j.Version),
		Count:         EncodeInt(j.Count),
		State:         EncodeState(j.State),
		ExitCode:      EncodeOptional(j.ExitCode),
		Unschedulable: j.Unschedulable,
		Reason:        j.Reason,
		Cause:         string(j.Cause),
		Crashes:       EncodeInt(j.Crashes),
		Rollout:       encodeRollout(j.Rollout),
		Progress:      encodeProgress(j.Progress),
		Waiting:       EncodeInt(j.Waiting),
		Active:        EncodeInt(j.Active),
		Ready:         EncodeInt(j.Ready),
		Forgotten:     EncodeInt(j.Forgotten),
		Submitted:     EncodeTime(j.Submitted),
		Ended:         EncodeTime(j.Ended),
	}
}

// DecodeJobStatus undoes EncodeJobStatus.
func DecodeJobStatus(m *berthv1.JobStatus) (report.Job, error) {
	if m == nil {
		return report.Job{}, nil
	}
	spec, err := DecodeJob(m.Spec)
	return report.Job{
		ID:            m.Id,
		Name:          m.Name,
		Owner:         m.Owner,
		Spec:          spec,
		Image:         m.Image,
		ImageDigest:   m.ImageDigest,
		Version:       int(m.Version),
		Count:         int(m.Count),
		State:         DecodeState(m.State),
		ExitCode:      DecodeOptional(m.ExitCode),
		Unschedulable: m.Unschedulable,
		Reason:        m.Reason,
		Cause:         report.Cause(m.Cause),
		Crashes:       int(m.Crashes),
		Rollout:       decodeRollout(m.Rollout),
		Progress:      decodeProgress(m.Progress),
		Waiting:       int(m.Waiting),
		Active:        int(m.Active),
		Ready:         int(m.Ready),
		Forgotten:     int(m.Forgotten),
		Submitted:     DecodeTime(m.Submitted),
		Ended:         DecodeTime(m.Ended),
	}, err
}

func encodeProgress(p report.Progress) *berthv1.Progress {
	return &berthv1.Progress{
		Succeeded: EncodeInt(p.Succeeded), Failed: EncodeInt(p.Failed), Stopped: EncodeInt(p.Stopped),
		FailedIndexes: p.FailedIndexes, StoppedIndexes: p.StoppedIndexes,
	}
}

func decodeProgress(m *berthv1.Progress) report.Progress {
	return report.Progress{
		Succeeded: int(m.GetSucceeded()), Failed: int(m.GetFailed()), Stopped: int(m.GetStopped()),
		FailedIndexes: m.GetFailedIndexes(), StoppedIndexes: m.GetStoppedIndexes(),
	}
}

func encodeRollout(r *report.Rollout) *berthv1.Rollout {
	if r == nil {
		return nil
	}
	return &berthv1.Rollout{
		Kind: string(r.Kind), State: string(r.State), Moved: EncodeInt(r.Moved), Outdated: EncodeInt(r.Outdated),
		Started: EncodeTime(r.Started), Ended: EncodeTime(r.Ended),
		FromVersion: EncodeInt(r.FromVersion), Reason: r.Reason, FailedInstance: r.FailedInstance,
	}
}

func decodeRollout(m *berthv1.Rollout) *report.Rollout {
	if m == nil {
		return nil
	}
	return &report.Rollout{
		Kind: report.RolloutKind(m.Kind), State: report.RolloutState(m.State), Moved: int(m.Moved), Outdated: int(m.Outdated),
		Started: DecodeTime(m.Started), Ended: DecodeTime(m.Ended),
		FromVersion: int(m.FromVersion), Reason: m.Reason, FailedInstance: m.FailedInstance,
	}
}

// DecodeJobStatuses is DecodeJobStatus for a list.
func DecodeJobStatuses(list []*berthv1.JobStatus) ([]report.Job, error) {
	jobs, err := tryEach("jobs", list, DecodeJobStatus)
	return listed(jobs), err
}

// EncodeInstance converts an instance.
func EncodeInstance(i report.Instance) *berthv1.Instance {
	return &berthv1.Instance{
		Id:         i.ID,
		Job:        i.Job,
		JobId:      i.JobID,
		Version:    EncodeInt(i.Version),
		Index:      EncodeInt(i.Index),
		Node:       i.Node,
		Devices:    EncodeDevices(i.Devices),
		Address:    i.Address,
		Ports:      EncodePorts(i.Ports),
		NodeShare:  encodeNodeShare(i.NodeShare),
		State:      EncodeState(i.State),
		ExitCode:   EncodeOptional(i.ExitCode),
		Reason:     i.Reason,
		Cause:      string(i.Cause),
		Stopping:   i.Stopping,
		Ready:      i.Ready,
		LostOutput: i.LostOutput,
		Crashes:    EncodeInt(i.Crashes),

		Image:       i.Image,
		ImageDigest: i.ImageDigest,
		Pull:        encodePull(i.Pull),

		PeakMemoryBytes: i.PeakMemory,
		CpuTimeNanos:    int64(i.CPUTime),

		Drift:   i.Drift,
		Created: EncodeTime(i.Created),
		Started: EncodeTime(i.Started),
		Ended:   EncodeTime(i.Ended),
	}
}

// DecodeInstance undoes EncodeInstance.
func DecodeInstance(m *berthv1.Instance) report.Instance {
	if m == nil {
		m = &berthv1.Instance{}
	}
	return report.Instance{
		ID:          m.Id,
		Job:         m.Job,
		JobID:       m.JobId,
		Version:     int(m.Version),
		Index:       int(m.Index),
		Node:        m.Node,
		Devices:     mapped(DecodeDevices(m.Devices)),
		Address:     m.Address,
		Ports:       mapped(DecodePorts(m.Ports)),
		NodeShare:   DecodeResources(m.NodeShare),
		State:       DecodeState(m.State),
		ExitCode:    DecodeOptional(m.ExitCode),
		Reason:      m.Reason,
		Cause:       report.Cause(m.Cause),
		Stopping:    m.Stopping,
		Ready:       m.Ready,
		LostOutput:  m.LostOutput,
		Crashes:     int(m.Crashes),
		Image:       m.GetImage(),
		ImageDigest: m.GetImageDigest(),
		Pull:        decodePull(m.GetPull()),

		PeakMemory: m.PeakMemoryBytes,
		CPUTime:    time.Duration(m.CpuTimeNanos),
		Drift:      listed(m.Drift),
		Created:    DecodeTime(m.Created),
		Started:    DecodeTime(m.Started),
		Ended:      DecodeTime(m.Ended),
	}
}

// EncodeSubmissionWithoutSpec converts the answer for one submitted job. That is stored for an hour, and so leaves out what a retry brings again.
func EncodeSubmissionWithoutSpec(s report.Submission) *berthv1.Submission {
	return &berthv1.Submission{
		Job:        EncodeJobStatusWithoutSpec(&s.Job),
		Outcome:    encodeWord[berthv1.Submission_Outcome](s.Outcome),
		Warnings:   s.Warnings,
		Difference: s.Difference,
	}
}

// DecodeSubmission undoes EncodeSubmissionWithoutSpec, once the spec has been put back.
func DecodeSubmission(m *berthv1.Submission) (report.Submission, error) {
	status, err := DecodeJobStatus(m.GetJob())
	return report.Submission{
		Job:        status,
		Outcome:    decodeWord[report.Outcome](m.GetOutcome()),
		Difference: m.GetDifference(),
		Warnings:   listed(m.GetWarnings()),
	}, err
}
