package show

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/terminal"
	"github.com/berth/berth/report"
)

// Plan prints a plan's warnings, and then the plan as a table or as JSON.
func Plan(sess *session.Session, plan report.Plan, f *cmdline.Format) error {
	sess.Warn(plan.Warnings...)
	if f.IsJSON() {
		plan.Warnings = slices.Insert(plan.Warnings, 0, sess.FileNotes...)
		return sess.Stdout.JSON(plan)
	}
	if plan.Omitted {
		sess.Stdout.Linef("The change is under way. Its plan would take too long to show; 'berth ps' shows the moves.")
		return nil
	}
	if len(plan.Placements)+len(plan.Stops)+len(plan.Drift)+len(plan.Unplaced) == 0 {
		sess.Stdout.Linef("No instance starts, moves, stops or drifts.")
		return nil
	}
	t := sess.Stdout.Table("ACTION", "INSTANCE", "NODE", "DETAIL")
	for _, p := range plan.Placements {
		action, details := terminal.Green("start"), Devices(p.Devices)
		switch p.From {
		case "":
		case p.Node:
			action = terminal.Yellow("replace")
		default:
			action, details = terminal.Yellow("move"), strings.TrimSpace("from "+p.From+" "+details)
		}
		t.Row(action, Instance(p.Job, p.Index), p.Node, details)
	}
	for rest := plan.Stops; len(rest) > 0; {
		first, n := rest[0], 1
		for n < len(rest) && first.Node == "" && rest[n] == (report.Affected{Job: first.Job, Index: first.Index + n, Reason: first.Reason}) {
			n++
		}
		t.Row(terminal.Red("stop"), Instances(first.Job, first.Index, n), cmp.Or(first.Node, "(waiting)"), first.Reason)
		rest = rest[n:]
	}
	for _, d := range plan.Drift {
		t.Row(terminal.Yellow("drift"), Instance(d.Job, d.Index), d.Node, d.Reason)
	}
	for rest := plan.Unplaced; len(rest) > 0; {
		first, n := rest[0], 1
		for n < len(rest) && rest[n] == (report.Unplaced{Job: first.Job, Index: first.Index + n, Reason: first.Reason}) {
			n++
		}
		t.Row(terminal.Red("unplaced"), Instances(first.Job, first.Index, n), "", first.Reason)
		rest = rest[n:]
	}
	t.Print()
	return nil
}
