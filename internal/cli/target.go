package cli

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
)

const jobHelp = `JOB is a name, which means your own latest job of that name, or else anyone's;
or it is @ID, as ps shows it, for any job that is still kept.`

// jobRef names the job with an id.
func jobRef(id string) string { return "@" + id }

// target is JOB or JOB/INDEX.
type target struct {
	job   string
	index *int
}

func parseTarget(text string) (target, error) {
	name, number, indexed := strings.Cut(text, "/")
	if name == "" {
		return target{}, usagef("%q names no job; 'berth ps' lists them", text)
	}
	if !indexed {
		return target{job: name}, nil
	}
	index, err := strconv.ParseUint(number, 10, 31)
	if err != nil {
		return target{}, usagef("%q is neither JOB nor JOB/INDEX; write %s, or %[2]s/0", text, name)
	}
	return target{name, new(int(index))}, nil
}

func (t target) String() string {
	if t.index == nil {
		return t.job
	}
	return instanceName(t.job, *t.index)
}

func (t target) has(index int) bool { return t.index == nil || *t.index == index }

// optionalJob is the name in the first argument, or "" for every job. An empty
// argument, as from an unset variable, must not be taken to mean all.
func optionalJob(args []string) (string, error) {
	if len(args) == 0 {
		return "", nil
	}
	t, err := parseTarget(args[0])
	if err == nil && t.index != nil {
		err = usagef("this command takes a whole job; write %s", t.job)
	}
	return t.job, err
}

// completeJobs gives the shell the names of jobs, or nothing if the server is slow to.
func (a *app) completeJobs(cmd *cobra.Command, _ []string, begun string) (names []string, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
	defer cancel()
	if c, err := a.connect(); err == nil {
		defer c.Close()
		seen := map[string]bool{}
		for j, err := range c.Jobs(ctx, client.JobQuery{}) {
			if err == nil && strings.HasPrefix(j.Name, begun) && !seen[j.Name] {
				names, seen[j.Name] = append(names, j.Name), true
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// withClient is the body of a command that has nothing to check before it connects.
func (a *app) withClient(body func(context.Context, *client.Client, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := a.connect()
		if err != nil {
			return err
		}
		defer c.Close()
		return body(cmd.Context(), c, args)
	}
}
