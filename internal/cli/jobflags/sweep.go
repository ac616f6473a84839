package jobflags

import (
	"strings"

	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/job"
)

func (s builder) addSweeps() {
	s.word("indexes", "run only the indexes in `LIST`: 3,7,10-20, or 0-100:5 for every fifth", func(j *job.Job, text string) { j.Indexes = text })
	s.one("max-running", "maxRunning", "run at most `N` instances at once", func(j *job.Job, text string) (err error) {
		j.MaxRunning, err = cmdline.WholeNumber(text, 1)
		return err
	})
	s.one("retries", "retries", "try a failed instance at most `N` more times, elsewhere if possible", func(j *job.Job, text string) (err error) {
		j.Retries, err = cmdline.WholeNumber(text, 0)
		return err
	})
	s.each("after", "after", "start once `JOB` has succeeded, and fail if it does not; may be repeated", func(j *job.Job, text string) error {
		j.After = append(j.After, strings.Split(text, ",")...)
		return nil
	})
	s.each("after-any", "afterAny", "start once `JOB` has ended, in any way; may be repeated", func(j *job.Job, text string) error {
		j.AfterAny = append(j.AfterAny, strings.Split(text, ",")...)
		return nil
	})
}
