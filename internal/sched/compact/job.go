// Package compact is the form in which jobs stay in memory.
//
// A [job.Job] takes over 600 bytes, most of them zero, and a cluster may hold half a million.
// Jobs that come in such numbers come from a few scripts, and differ only in their name, their
// size and what they run. So a [Job] has those to itself, and shares the rest with its like.
package compact

import "github.com/berth/berth/job"

// Job reads like a [job.Job]. It is never changed, nor copied: to make another, start from [Job.Whole].
type Job struct {
	_ noCopy

	// These hide the template's.
	Name      string
	Resources job.Resources
	Command   []string
	Env       map[string]string

	*Template
}

// Template is the part that like jobs share. It lacks the methods of a [job.Job], as some would read the wrong fields.
type Template job.Job

// noCopy has go vet refuse a copy of a Job, through which a write would reach every job of its template.
type noCopy struct{}

func (*noCopy) Lock()   {}
func (*noCopy) Unlock() {}

// Alone is j with a template of its own, for a job that is not kept long. j must not change afterwards.
func Alone(j *job.Job) *Job { return (*Template)(j).With(j) }

// With makes a job of t, and of the name, size, command and environment of own.
func (t *Template) With(own *job.Job) *Job {
	return &Job{Name: own.Name, Resources: own.Resources, Command: own.Command, Env: own.Env, Template: t}
}

// Whole returns a job that the caller may change. Its lists and maps are still shared.
func (j *Job) Whole() *job.Job {
	whole := job.Job(*j.Template)
	whole.Name, whole.Resources, whole.Command, whole.Env = j.Name, j.Resources, j.Command, j.Env
	return &whole
}

func (j *Job) shared() *job.Job { return (*job.Job)(j.Template) }

// Request is as in [job.Job].
func (j *Job) Request() job.Resources {
	if j.Resources.IsZero() {
		return new(job.Job).Request()
	}
	return j.Resources
}

// Program is as in [job.Job].
func (j *Job) Program() string { return j.Whole().Program() }

// EffectiveStrategy is as in [job.Job].
func (j *Job) EffectiveStrategy() job.Strategy { return j.Whole().EffectiveStrategy() }

// Runs is as in [job.Job].
func (j *Job) Runs() bool { return len(j.Command) > 0 || j.shared().Runs() }

// IsGang is as in [job.Job].
func (j *Job) IsGang() bool { return j.shared().IsGang() }

// TakesInput is as in [job.Job].
func (j *Job) TakesInput() bool { return j.shared().TakesInput() }

// FixedPorts is as in [job.Job].
func (j *Job) FixedPorts() []int { return j.shared().FixedPorts() }
