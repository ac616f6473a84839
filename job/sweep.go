package job

import (
	"errors"
	"fmt"

	"github.com/berth/berth/internal/input/indexset"
	"github.com/berth/berth/internal/input/scalar"
)

const (
	maxRetries = 1000
	maxParents = 20_000
)

// Size is the number of instances that the job runs: one for each of Indexes, or else Count.
func (j *Job) Size() int {
	if j.Indexes == "" {
		return max(j.Count, 1)
	}
	set, _ := indexset.Parse(j.Indexes, MaxCount)
	return set.Len()
}

// HasParents reports whether the job waits for other jobs.
func (j *Job) HasParents() bool { return len(j.After)+len(j.AfterAny) > 0 }

func (j *Job) checkIndexes() error {
	if j.Indexes == "" {
		return nil
	}
	if len(j.Indexes) > maxBytes {
		return fault("indexes", "it has %d bytes; the limit is 1 MiB, so write ranges", len(j.Indexes))
	}
	set, err := indexset.Parse(j.Indexes, MaxCount)
	switch {
	case err != nil:
		return &FieldError{"indexes", err}
	case set.Len() > MaxCount:
		return fault("indexes", "there are %d; the limit is %d", set.Len(), MaxCount)
	case j.Count != 0 && j.Count != set.Len() && j.Count < set.End():
		return fault("indexes", "a count of %d has no index %d; raise the count, or drop it", j.Count, set.End()-1)
	case j.IsGang():
		return fault("indexes", "a gang runs whole or not at all; drop indexes, or gang and together")
	case j.Hold || j.Restart == RestartAlways:
		return fault("indexes", "a service or a held job is kept at its count, with any indexes; give a count instead")
	}
	return nil
}

func (j *Job) checkMaxRunning() error {
	switch {
	case j.MaxRunning < 0 || j.MaxRunning > MaxCount:
		return fault("maxRunning", "%d is not between 1 and the limit of %d", j.MaxRunning, MaxCount)
	case j.MaxRunning == 0:
	case j.IsGang():
		return fault("maxRunning", "a gang runs all of its instances at once; drop maxRunning, or gang and together")
	case j.Restart == RestartAlways:
		return fault("maxRunning", "the instances of a service never finish, so the rest would never start; lower its count instead")
	}
	return nil
}

func (j *Job) checkRetries() error {
	switch {
	case j.Retries < 0 || j.Retries > maxRetries:
		return fault("retries", "%d is not between 0 and the limit of %d; restart on-failure tries without limit", j.Retries, maxRetries)
	case j.Retries == 0:
	case j.Restart == RestartNever || j.Restart == RestartAlways:
		return fault("retries", "it bounds the restarts after failures, and restart is %s; drop one of the two", j.Restart)
	case j.TakesInput():
		return fault("retries", "input can be read only once; drop retries, or put the input in a file")
	}
	return nil
}

func (j *Job) checkParents() error {
	if count := len(j.After) + len(j.AfterAny); count > maxParents {
		return fault("after", "the job waits for %d others; the limit is %d, so gather them under a few jobs in between", count, maxParents)
	}
	if size := textSize(j.After) + textSize(j.AfterAny); size > maxBytes {
		return fault("after", "the names have %d bytes; the limit is 1 MiB", size)
	}
	if err := checkReferences("after", j.After); err != nil {
		return err
	}
	return checkReferences("afterAny", j.AfterAny)
}

func checkReferences(field string, refs []string) error {
	for i, ref := range refs {
		switch {
		case ref == "":
			return faultAt(field, i, errors.New("it is empty; give a job's name, or @ID"))
		case len(ref) > scalar.MaxName:
			return faultAt(field, i, fmt.Errorf("it has %d bytes, and no job's name has over %d", len(ref), scalar.MaxName))
		}
	}
	return nil
}
