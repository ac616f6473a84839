package owners

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/pick"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/files/usagetable"
	"github.com/berth/berth/report"
)

// UsageCommand makes 'berth usage'.
func UsageCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Say who has used what",
		Long: `Say what owners, teams or jobs have held, from each instance's placement to its end or
to now. Amounts are hours times GPUs, cores, GiB of memory, or units of another resource.
SHARE is the row's fraction of all use in the period, in the resource where that is largest.

Use is kept by the hour for 8 days, and by the day for 400. --by job reaches only as far
back as 'berth ps' does.`,
		Example: `  berth usage
  berth usage --since 30d --by team
  berth usage --since 365d --step 7d -o csv > usage.csv`,
		Args: cmdline.ArgsBetween(0, 0),
	}
	q := client.UsageQuery{Since: 7 * 24 * time.Hour}
	cmdline.AddDurationFlag(cmd, &q.Since, "since", "how far back to go")
	by := cmdline.AddWordFlag(cmd, "by", "give a row to each `KIND` (owner unless given)", "owner", "team", "job")
	cmdline.AddDurationFlag(cmd, &q.Step, "step", "split the period into steps of this many hours or days")
	format := cmdline.AddFormatFlag(cmd, "text", "csv", "json")
	cmd.RunE = sess.WithClient(func(ctx context.Context, c *client.Client, _ []string) error {
		if q.Since == 0 {
			return session.Usagef("--since: a time of 0 covers nothing; give one such as 24h or 30d")
		}
		q.By = report.UsageBy(by.Value)
		r, err := c.Usage(ctx, q)
		if err != nil {
			return err
		}
		switch format.Name {
		case "json":
			return sess.Stdout.JSON(r)
		case "csv":
			err = usagetable.WriteCSV(sess.Stdout, r, q.By)
		default:
			printUsage(sess, r, q.By)
		}
		sess.Notef("this is the use from %s to %s", r.Since.Local().Format(time.RFC3339), r.Until.Local().Format(time.RFC3339))
		for _, note := range r.Notes {
			sess.Notef("%s", note)
		}
		return err
	})
	return cmd
}

func printUsage(sess *session.Session, r report.UsageReport, by report.UsageBy) {
	names := usagetable.Header(r, by, "-")
	for i, name := range names {
		names[i] = strings.ToUpper(name)
	}
	t := sess.Stdout.Table(names...)
	columns := usagetable.Resources(r)
	for _, row := range r.Usage {
		row.JobID = pick.JobRef(row.JobID)
		_, texts := usagetable.Labels(r, by, row)
		var cells []any
		for _, text := range texts {
			cells = append(cells, text)
		}
		for _, name := range columns {
			cells = append(cells, formatHours(row.Hours[name]))
		}
		t.Row(append(cells, fmt.Sprintf("%.1f%%", 100*row.Share))...)
	}
	t.Print()
}

// formatHours does not show a little use as none.
func formatHours(hours float64) string {
	switch {
	case hours == 0:
		return "0"
	case hours < 0.01:
		return "<0.01"
	}
	return fmt.Sprintf("%.2f", hours)
}
