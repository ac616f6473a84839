package jobs

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/report"
)

var stateWords = []string{"pending", "placed", "running", "unknown", "succeeded", "failed", "stopped", "lost"}

// stateList is the value of --state.
type stateList []report.State

func (s *stateList) String() string { return "" }

func (s *stateList) Type() string { return "STATE" }

func (s *stateList) Set(text string) error {
	for word := range strings.SplitSeq(text, ",") {
		word = strings.TrimSpace(word)
		if !slices.Contains(stateWords, strings.ToLower(word)) {
			return fmt.Errorf("%q is not a state; write one or more of %s", word, strings.Join(stateWords, ","))
		}
		*s = append(*s, report.State(strings.ToUpper(word)))
	}
	return nil
}

func addFilterFlags(cmd *cobra.Command, f *client.Filter) {
	cmd.Flags().BoolVar(&f.Mine, "mine", false, "list only your own jobs")
	cmd.Flags().StringVar(&f.Owner, "owner", "", "list only the jobs of the owner `NAME`")
	cmd.Flags().Var((*stateList)(&f.States), "state", "list only instances in this state, or in any of a list such as failed,lost")
	cmdline.CompleteWith(cmd, "state", stateWords...)
	cmdline.AddDurationFlag(cmd, &f.Since, "since", "leave out instances that ended longer ago than this, such as 2h or 1d")
}

// checkFilterFlags refuses the values that would filter nothing, such as an unset shell variable leaves.
func checkFilterFlags(cmd *cobra.Command, f client.Filter) error {
	switch {
	case cmd.Flags().Changed("owner") && f.Owner == "":
		return session.Usagef("--owner: the name is empty; give one, or leave the flag out for everyone's")
	case cmd.Flags().Changed("since") && f.Since == 0:
		return session.Usagef("--since: give a time above 0, or use --live for only what has not ended")
	}
	return nil
}

// foldCrashLoops drops the ended instances that a later one counts as its crash loop. Each index's must be together, oldest first.
func foldCrashLoops(instances []report.Instance) (rows []report.Instance) {
	for _, in := range instances {
		for range in.Crashes {
			last := len(rows) - 1
			if last < 0 || rows[last].JobID != in.JobID || rows[last].Index != in.Index || !rows[last].State.Final() {
				break
			}
			rows = rows[:last]
		}
		rows = append(rows, in)
	}
	return rows
}
