package jobs

import (
	"context"
	"encoding/json"
	"iter"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/pick"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/show"
	"github.com/berth/berth/report"
)

type endpointList struct {
	Endpoints []report.Endpoint `json:"endpoints"`
}

// newEndpointList gives [] in JSON, and never null, for a job with nothing ready.
func newEndpointList(endpoints []report.Endpoint) endpointList {
	return endpointList{append([]report.Endpoint{}, endpoints...)}
}

// EndpointsCommand makes 'berth endpoints'.
func EndpointsCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "endpoints JOB",
		Short: "List where a job's ready instances serve",
		Long: `List the address and ports of each instance of a job that is ready. While an index is
being replaced, it may have two. An instance leaves the list a few seconds before
it is stopped, so that a proxy can follow.

With --watch, the whole list is printed again after each change, and -o json prints
one list on each line. The watch outlasts restarts of the server.

Anyone may take a name once its job has ended, so give a proxy --owner. Without it, a
name that is not your own is refused if several owners have had it.

` + pick.JobHelp,
		Example: `  berth endpoints web
  berth endpoints web --owner ann --watch -o json`,
		Args:              cmdline.ArgsBetween(1, 1),
		ValidArgsFunction: pick.CompleteJobs(sess),
	}
	watch := cmd.Flags().BoolP("watch", "w", false, "keep printing the list whenever it changes")
	owner := cmd.Flags().String("owner", "", "take only a job of this `OWNER`")
	format := cmdline.AddFormatFlag(cmd)
	cmd.RunE = sess.WithClient(func(ctx context.Context, c *client.Client, args []string) error {
		name, err := pick.OptionalJob(args)
		if err != nil {
			return err
		}
		q := client.EndpointQuery{Job: client.Named(name), Owner: *owner}
		if *watch {
			return watchEndpoints(sess, name, c.WatchEndpoints(ctx, q), format)
		}
		endpoints, err := c.Endpoints(ctx, q)
		if err != nil {
			return err
		}
		if format.IsJSON() {
			return sess.Stdout.JSON(newEndpointList(endpoints))
		}
		printEndpoints(sess, name, endpoints)
		return nil
	})
	return cmd
}

func watchEndpoints(sess *session.Session, name string, lists iter.Seq2[[]report.Endpoint, error], format *cmdline.Format) error {
	for endpoints, err := range lists {
		if err != nil {
			return err
		}
		if format.IsJSON() {
			_ = json.NewEncoder(sess.Stdout).Encode(newEndpointList(endpoints)) // the screen keeps the error
		} else {
			printEndpoints(sess, name, endpoints)
			sess.Stdout.Linef("")
		}
		if sess.Stdout.Err() != nil {
			break
		}
	}
	return nil
}

func printEndpoints(sess *session.Session, name string, endpoints []report.Endpoint) {
	t := sess.Stdout.Table("INSTANCE", "NODE", "ADDRESS", "PORTS")
	for _, e := range endpoints {
		t.Row(show.Instance(e.Job, e.Index), e.Node, e.Address, show.Ports(e.Ports))
	}
	t.Print()
	if len(endpoints) == 0 {
		sess.Notef("no instance of %s is ready; 'berth ps %[1]s' says why", name)
	}
}
