package ask

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/show"
	"github.com/berth/berth/report"
)

// EventsCommand makes 'berth events'.
func EventsCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "events",
		Short: "Show who changed what, oldest first",
		Long: `Show the cluster's history of changes, oldest first: who made each, and what it changed.
It includes each job's submission and end, crash loops, and nodes that jobs avoid.
With --follow, -o json prints one event on each line.`,
		Example: `  berth events --node n1
  berth events -n 20 -f`,
		Args: cmdline.ArgsBetween(0, 0),
	}
	var q client.EventQuery
	cmd.Flags().BoolVarP(&q.Follow, "follow", "f", false, "keep printing new events as they happen")
	cmd.Flags().IntVarP(&q.Last, "last", "n", 0, "start with the last `N` events, instead of all that are kept")
	cmd.Flags().StringVar(&q.Node, "node", "", "show only the events of the node `ID`")
	cmd.Flags().StringVar(&q.Job, "job", "", "show only the events of `JOB`: every job that has had this name, or one job by @ID")
	format := cmdline.AddFormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		const mostLast = 10_000
		if cmd.Flags().Changed("last") && (q.Last < 1 || q.Last > mostLast) {
			return session.Usagef("--last: give from 1 to %d, or leave it out for all", mostLast)
		}
		c, err := sess.Connect()
		if err != nil {
			return err
		}
		if q.Follow {
			ctx, stop := session.Interruptible(cmd.Context())
			defer stop()
			for event, err := range c.Events(ctx, q) {
				if ctx.Err() != nil {
					break
				}
				if err != nil {
					return err
				}
				if err := printEvent(sess, event, format); err != nil {
					return err
				}
			}
			return nil
		}
		events, err := client.Collect(c.Events(cmd.Context(), q))
		switch {
		case err != nil:
			return err
		case format.IsJSON():
			return sess.Stdout.JSON(map[string]any{"events": events})
		case len(events) == 0:
			sess.Notef("no event in the cluster's history matches")
			return nil
		}
		t := sess.Stdout.Table("TIME", "WHO", "ACTION", "ON", "DETAIL")
		for _, event := range events {
			t.Row(eventCells(event)...)
		}
		t.Print()
		return nil
	}
	return cmd
}

func printEvent(sess *session.Session, event report.Event, f *cmdline.Format) error {
	if f.IsJSON() {
		return json.NewEncoder(sess.Stdout).Encode(event)
	}
	sess.Stdout.Linef("%s  %-12s  %-17s  %-12s  %s", eventCells(event)...)
	return sess.Stdout.Err()
}

func eventCells(e report.Event) []any {
	var details []string
	if e.Detail != "" {
		details = append(details, e.Detail)
	}
	for _, c := range e.Changes {
		switch {
		case c.Reported != nil && c.Old == nil:
			details = append(details, "+"+show.Attribute(c.Name, *c.New)+" over the node's "+show.Value(*c.Reported))
		case c.Reported != nil:
			details = append(details, "-"+show.Attribute(c.Name, *c.Old)+", back to the node's "+show.Value(*c.Reported))
		case c.Old == nil:
			details = append(details, "+"+show.Attribute(c.Name, *c.New))
		case c.New == nil:
			details = append(details, "-"+show.Attribute(c.Name, *c.Old))
		case *c.Old == *c.New:
			details = append(details, c.Name+": now a "+string(c.Type))
		default:
			details = append(details, c.Name+": "+show.Value(*c.Old)+" -> "+show.Value(*c.New))
		}
	}
	subject := strings.Trim(e.Job+"@"+e.Node, "@")
	return []any{e.Time.Local().Format(time.RFC3339), e.Actor, e.Action, cmp.Or(subject, "-"), strings.Join(details, ", ")}
}
