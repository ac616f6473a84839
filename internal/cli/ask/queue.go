package ask

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/pick"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/show"
)

// jobsShown is how much of the queue is printed as text, unless the user says otherwise.
const jobsShown = 50

// QueueCommand makes 'berth queue'.
func QueueCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "queue",
		Short: "List the waiting jobs in order, and when they should start",
		Long: `List the waiting jobs in the order of their turns: by priority, then by fair share. A job
further down still starts first if it fits room that those above it cannot use.

WAITING counts a job's waiting instances; the other columns are about the next of them.
STARTS-IN is an estimate from time limits and earlier runs, and is unknown behind work that
has neither. AT-LATEST is a bound, for a job that has room reserved behind work with time limits.`,
		Example: `  berth queue
  berth queue --mine
  berth queue -o json`,
		Args:              cmdline.ArgsBetween(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var query client.QueueQuery
	f, q := cmd.Flags(), &questionFlags{}
	f.StringVar(&query.Owner, "owner", "", "list only the jobs of this `OWNER`")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("owner", pick.CompleteOwners(sess)))
	mine := f.Bool("mine", false, "list only your own jobs")
	f.IntVar(&query.Limit, "limit", 0, "list only the first `N` jobs, or all if it is 0 (default: 50 as text, all as JSON)")
	f.StringVar(&q.cluster, "cluster", "", "use a cluster `FILE` instead of a server; it has no owners and no times")
	format := cmdline.AddFormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case query.Limit < 0:
			return session.Usagef("--limit: %d is negative; give the most jobs to list, or 0 for all", query.Limit)
		case *mine && query.Owner != "":
			return session.Usagef("--mine and --owner both pick an owner; keep one")
		case f.Changed("cluster") && (*mine || query.Owner != ""):
			return session.Usagef("a cluster file has no owners; drop --mine and --owner, or drop --cluster")
		case !f.Changed("limit") && !format.IsJSON():
			query.Limit = jobsShown
		}
		from, err := openSource(sess, cmd, q, nil)
		if err != nil {
			return err
		}
		defer from.Close()
		if server, ok := from.(*client.Client); ok && *mine {
			info, err := server.Info(cmd.Context())
			if err != nil {
				return err
			}
			query.Owner = info.Caller.Name
		}
		queue, err := from.Queue(cmd.Context(), query)
		if err != nil {
			return err
		}
		if format.IsJSON() {
			return sess.Stdout.JSON(queue)
		}
		show.Queue(sess, queue, query.Owner, time.Now())
		return nil
	}
	return cmd
}
