package cluster_test

import (
	"fmt"
	"testing"

	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/job"
)

func TestAMisspeltNameIsComparedWithFewJobs(t *testing.T) {
	l := labOf(t, "n1")
	submit := func(name string) {
		_, err := l.Submit(admin, []job.Job{{Name: name, Hold: true, Resources: job.Resources{CPU: 1}}}, false)
		l.must(err)
	}
	submit("database")
	for i := range 5000 {
		submit(fmt.Sprint("task-", i))
		if i == 2500 {
			submit("middling")
		}
	}
	submit("training")
	for slip, want := range map[string]string{"databse": `did you mean "database"`, "trainig": `did you mean "training"`, "midling": "'berth ps' lists them"} {
		_, err := l.Job(admin, slip)
		l.refused(err, refusal.NotFound, want)
	}
}
