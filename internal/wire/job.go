package wire

import (
	"errors"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/job"
)

// EncodeJob converts a job.
func EncodeJob(j job.Job) *berthv1.Job {
	m := &berthv1.Job{
		Name:                     j.Name,
		Count:                    EncodeInt(j.Count),
		Indexes:                  j.Indexes,
		MaxRunning:               EncodeInt(j.MaxRunning),
		Retries:                  EncodeInt(j.Retries),
		After:                    j.After,
		AfterAny:                 j.AfterAny,
		Command:                  j.Command,
		Hold:                     j.Hold,
		Env:                      j.Env,
		Workdir:                  j.Workdir,
		SubmitDir:                j.SubmitDir,
		Upload:                   j.Upload,
		Stdin:                    j.Stdin,
		Tty:                      j.TTY,
		Resources:                EncodeQuantities(j.Resources),
		Labels:                   j.Labels,
		Affinities:               Each(j.Affinities, EncodeRule),
		RequiredPriority:         j.RequiredPriority,
		PreferredPriority:        j.PreferredPriority,
		PreferredAntiOtherLabels: j.PreferredAntiOtherLabels,
		Limits:                   Each(j.Limits, encodeLimit),
		Spread:                   Each(j.Spread, encodeSpread),
		Gang:                     j.Gang,
		Together:                 j.Together,
		Group:                    j.Group,
		Ports:                    EncodePorts(j.Ports),
		Pack:                     j.Pack,
		Tolerate:                 j.Tolerate,
		Strategy:                 string(j.Strategy),
		Priority:                 EncodeInt(j.Priority),
		Preemptible:              j.Preemptible,
		NoWait:                   j.NoWait,
		ScheduleTimeout:          EncodeDuration(j.ScheduleTimeout),
		MatchTimeout:             EncodeDuration(j.MatchTimeout),
		TimeLimit:                EncodeDuration(j.TimeLimit),
		StopGrace:                EncodeDuration(j.StopGrace),
		Restart:                  string(j.Restart),
		Ready:                    j.Ready,
		ReadyTimeout:             EncodeDuration(j.ReadyTimeout),
		Parallel:                 EncodeInt(j.Parallel),
		NeverReplace:             j.ReplaceAfter == job.Never,
	}
	encodeImage(j.Image, m)
	if !m.NeverReplace {
		m.ReplaceAfter = EncodeDuration(j.ReplaceAfter)
	}
	return m
}

// DecodeJob converts a job, and does not validate it.
func DecodeJob(m *berthv1.Job) (job.Job, error) {
	if m == nil {
		return job.Job{}, nil
	}
	j := job.Job{
		Name:                     m.Name,
		Count:                    int(m.Count),
		Indexes:                  m.Indexes,
		MaxRunning:               int(m.MaxRunning),
		Retries:                  int(m.Retries),
		After:                    m.After,
		AfterAny:                 m.AfterAny,
		Command:                  m.Command,
		Image:                    decodeImage(m),
		Hold:                     m.Hold,
		Env:                      m.Env,
		Workdir:                  m.Workdir,
		SubmitDir:                m.SubmitDir,
		Upload:                   m.Upload,
		Stdin:                    m.Stdin,
		TTY:                      m.Tty,
		Labels:                   m.Labels,
		RequiredPriority:         m.RequiredPriority,
		PreferredPriority:        m.PreferredPriority,
		PreferredAntiOtherLabels: m.PreferredAntiOtherLabels,
		Gang:                     m.Gang,
		Together:                 m.Together,
		Group:                    m.Group,
		Ports:                    DecodePorts(m.Ports),
		Pack:                     m.Pack,
		Tolerate:                 m.Tolerate,
		Strategy:                 job.Strategy(m.Strategy),
		Priority:                 int(m.Priority),
		Preemptible:              m.Preemptible,
		NoWait:                   m.NoWait,
		ScheduleTimeout:          m.ScheduleTimeout.AsDuration(),
		MatchTimeout:             m.MatchTimeout.AsDuration(),
		TimeLimit:                m.TimeLimit.AsDuration(),
		StopGrace:                m.StopGrace.AsDuration(),
		Restart:                  job.Restart(m.Restart),
		ReplaceAfter:             m.ReplaceAfter.AsDuration(),
		Ready:                    m.Ready,
		ReadyTimeout:             m.ReadyTimeout.AsDuration(),
		Parallel:                 int(m.Parallel),
	}
	if m.NeverReplace {
		if j.ReplaceAfter != 0 {
			return j, errors.New("replaceAfter: neverReplace says that there is no such time; drop one of the two")
		}
		j.ReplaceAfter = job.Never
	}
	var err error
	if j.Resources, err = DecodeQuantities(m.Resources); err != nil {
		return j, err
	}
	if j.Affinities, err = tryEach("affinities", m.Affinities, DecodeRule); err != nil {
		return j, err
	}
	if j.Spread, err = tryEach("spread", m.Spread, decodeSpread); err != nil {
		return j, err
	}
	j.Limits, err = tryEach("limits", m.Limits, decodeLimit)
	return j, err
}

// DecodeJobs converts a request's jobs. The error says which is at fault.
func DecodeJobs(list []*berthv1.Job) ([]job.Job, error) { return tryEach("jobs", list, DecodeJob) }

// EncodeResources writes resources in exact units.
func EncodeResources(r job.Resources) *berthv1.Resources {
	return &berthv1.Resources{CpuMillis: r.CPU, MemoryBytes: r.Memory, GpuMillis: r.GPU, Named: r.Named}
}

// encodeNodeShare leaves out the share that most instances do not have.
func encodeNodeShare(share job.Resources) *berthv1.Resources {
	if share.IsZero() {
		return nil
	}
	return EncodeResources(share)
}

// DecodeResources undoes EncodeResources.
func DecodeResources(m *berthv1.Resources) job.Resources {
	return job.Resources{CPU: m.GetCpuMillis(), Memory: m.GetMemoryBytes(), GPU: m.GetGpuMillis(), Named: m.GetNamed()}
}

// EncodeDevices converts device names by resource.
func EncodeDevices(devices map[string][]string) map[string]*berthv1.DeviceNames {
	return eachValue(devices, func(names []string) *berthv1.DeviceNames { return &berthv1.DeviceNames{Names: names} })
}

// DecodeDevices undoes EncodeDevices.
func DecodeDevices(m map[string]*berthv1.DeviceNames) map[string][]string {
	return eachValue(m, (*berthv1.DeviceNames).GetNames)
}

// EncodePorts converts ports by name.
func EncodePorts(ports map[string]int) map[string]int32 { return eachValue(ports, EncodeInt) }

// DecodePorts undoes EncodePorts.
func DecodePorts(m map[string]int32) map[string]int { return eachValue(m, DecodeInt) }
