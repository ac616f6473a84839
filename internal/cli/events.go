package cli

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/report"
)

func (a *app) eventsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "events",
		Short: "Show who changed what, oldest first",
		Long:  "Show who changed what, oldest first. With -f, -o json prints an event a line.",
		Example: `  berth events --node n1
  berth events -n 20 -f`,
		Args: between(0, 0),
	}
	var q client.EventQuery
	cmd.Flags().BoolVarP(&q.Follow, "follow", "f", false, "go on with new events")
	cmd.Flags().IntVarP(&q.Last, "last", "n", 0, "start with the last `N` events, not all that are kept")
	cmd.Flags().StringVar(&q.Node, "node", "", "only the events of the node `ID`")
	cmd.Flags().StringVar(&q.Job, "job", "", "only the events of the `JOB`: all that have had a name, or one @ID")
	format := formatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		const mostLast = 10_000
		if cmd.Flags().Changed("last") && (q.Last < 1 || q.Last > mostLast) {
			return usagef("--last: give from 1 to %d, or leave it out for all", mostLast)
		}
		c, err := a.connect()
		if err != nil {
			return err
		}
		if q.Follow {
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			for event, err := range c.Events(ctx, q) {
				if ctx.Err() != nil {
					break
				}
				if err != nil {
					return err
				}
				if err := a.printEvent(event, format); err != nil {
					return err
				}
			}
			return nil
		}
		events, err := client.Collect(c.Events(cmd.Context(), q))
		switch {
		case err != nil:
			return err
		case format.json():
			return a.stdout.json(map[string]any{"events": events})
		case len(events) == 0:
			a.notef("no such events are kept")
			return nil
		}
		t := a.stdout.table("TIME", "WHO", "ACTION", "ON", "DETAIL")
		for _, event := range events {
			t.row(eventCells(event)...)
		}
		t.print()
		return nil
	}
	return cmd
}

func (a *app) printEvent(event report.Event, f *format) error {
	if f.json() {
		return json.NewEncoder(a.stdout).Encode(event)
	}
	a.stdout.linef("%s  %-12s  %-17s  %-12s  %s", eventCells(event)...)
	return a.stdout.failure()
}

func eventCells(e report.Event) []any {
	var details []string
	if e.Detail != "" {
		details = append(details, e.Detail)
	}
	for _, c := range e.Changes {
		switch {
		case c.Old == nil:
			details = append(details, "+"+pairText(c.Name, *c.New))
		case c.New == nil:
			details = append(details, "-"+pairText(c.Name, *c.Old))
		case *c.Old == *c.New:
			details = append(details, c.Name+": now a "+string(c.Type))
		default:
			details = append(details, c.Name+": "+valueText(*c.Old)+" -> "+valueText(*c.New))
		}
	}
	subject := strings.Trim(e.Job+"@"+e.Node, "@")
	return []any{e.Time.Local().Format(time.RFC3339), e.Actor, e.Action, cmp.Or(subject, "-"), strings.Join(details, ", ")}
}
