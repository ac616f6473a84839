package pick

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/show"
)

// JobHelp is the part of a command's help that explains its JOB argument.
const JobHelp = `JOB is a job's name, or @ID with the id that 'berth ps' shows. A name means your own
latest job of that name or, if you have none, another user's.`

// JobRef names the job with an id.
func JobRef(id string) string { return "@" + id }

// Target is JOB or JOB/INDEX.
type Target struct {
	Job   string
	Index *int
}

// ParseTarget reads JOB or JOB/INDEX.
func ParseTarget(text string) (Target, error) {
	name, number, indexed := strings.Cut(text, "/")
	if name == "" {
		return Target{}, session.Usagef("%q has no job name; 'berth ps' lists them", text)
	}
	if !indexed {
		return Target{Job: name}, nil
	}
	index, err := strconv.ParseUint(number, 10, 31)
	if err != nil {
		return Target{}, session.Usagef("%q is neither JOB nor JOB/INDEX; write %s, or %[2]s/0", text, name)
	}
	return Target{name, new(int(index))}, nil
}

func (t Target) String() string {
	if t.Index == nil {
		return t.Job
	}
	return show.Instance(t.Job, *t.Index)
}

// Has reports whether the target covers the instance with this index.
func (t Target) Has(index int) bool { return t.Index == nil || *t.Index == index }

// OptionalJob is the name in the first argument, or "" for every job. An empty
// argument, as from an unset variable, must not be taken to mean all.
func OptionalJob(args []string) (string, error) {
	if len(args) == 0 {
		return "", nil
	}
	t, err := ParseTarget(args[0])
	if err == nil && t.Index != nil {
		err = session.Usagef("this command acts on a job, not on one instance; write %s", t.Job)
	}
	return t.Job, err
}

// CompleteJobs offers job names to the shell, or nothing if the server is slow to answer.
func CompleteJobs(sess *session.Session) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		return jobNames(cmd.Context(), sess, prefix), cobra.ShellCompDirectiveNoFileComp
	}
}

func jobNames(ctx context.Context, sess *session.Session, prefix string) (names []string) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	c, err := sess.Connect()
	if err != nil {
		return nil
	}
	defer c.Close()
	seen := map[string]bool{}
	for j, err := range c.Jobs(ctx, client.JobQuery{}) {
		if err == nil && strings.HasPrefix(j.Name, prefix) && !seen[j.Name] {
			names = append(names, j.Name)
			seen[j.Name] = true
		}
	}
	return names
}
