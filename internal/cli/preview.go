package cli

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/report"
)

// preview is a changing command's --dry-run and -o, and the plan that a dry run gets.
type preview struct {
	dry    bool
	format *format
	plan   report.Plan
}

func previewFlags(cmd *cobra.Command) *preview {
	p := &preview{}
	cmd.Flags().BoolVar(&p.dry, "dry-run", false, "show what would start, move, stop or drift, and change nothing")
	p.format = formatFlag(cmd)
	return p
}

// options are those of the changing call.
func (p *preview) options(force bool) (options []client.ChangeOption) {
	if p.dry {
		options = append(options, client.DryRun(&p.plan))
	}
	if force {
		options = append(options, client.Force())
	}
	return options
}

// printPreview ends a dry run.
func (a *app) printPreview(p *preview) error {
	defer a.notef("this was a dry run; nothing was changed")
	return a.printPlan(p.plan, p.format)
}

func (a *app) printPlan(plan report.Plan, f *format) error {
	a.warn(plan.Warnings...)
	if f.json() {
		plan.Warnings = slices.Insert(plan.Warnings, 0, a.fileNotes...)
		return a.stdout.json(plan)
	}
	if len(plan.Placements)+len(plan.Stops)+len(plan.Drift)+len(plan.Unplaced) == 0 {
		a.stdout.linef("No instance starts, moves, stops or drifts.")
		return nil
	}
	t := a.stdout.table("ACTION", "INSTANCE", "NODE", "DETAIL")
	for _, p := range plan.Placements {
		action, details := green("start"), devicesText(p.Devices)
		switch p.From {
		case "":
		case p.Node:
			action = yellow("replace")
		default:
			action, details = yellow("move"), strings.TrimSpace("from "+p.From+" "+details)
		}
		t.row(action, instanceName(p.Job, p.Index), p.Node, details)
	}
	for _, s := range plan.Stops {
		t.row(red("stop"), instanceName(s.Job, s.Index), s.Node, s.Reason)
	}
	for _, d := range plan.Drift {
		t.row(yellow("drift"), instanceName(d.Job, d.Index), d.Node, d.Reason)
	}
	for rest := plan.Unplaced; len(rest) > 0; {
		first, n := rest[0], 1
		for n < len(rest) && rest[n] == (report.Unplaced{Job: first.Job, Index: first.Index + n, Reason: first.Reason}) {
			n++
		}
		t.row(red("unplaced"), instanceRange(first.Job, first.Index, n), "", first.Reason)
		rest = rest[n:]
	}
	t.print()
	return nil
}

func instanceName(job string, index int) string { return job + "/" + strconv.Itoa(index) }

// instanceRange gives "db/3-7" for the count instances from first on.
func instanceRange(job string, first, count int) string {
	if count == 1 {
		return instanceName(job, first)
	}
	return fmt.Sprintf("%s/%d-%d", job, first, first+count-1)
}

// devicesText gives "board=rpi-a gpu=0,1".
func devicesText(devices map[string][]string) string {
	var parts []string
	for _, resource := range slices.Sorted(maps.Keys(devices)) {
		parts = append(parts, resource+"="+strings.Join(devices[resource], ","))
	}
	return strings.Join(parts, " ")
}
