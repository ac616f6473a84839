package change

import (
	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/show"
	"github.com/berth/berth/report"
)

// Preview is a changing command's --dry-run and -o, and the plan that a dry run gets.
type Preview struct {
	DryRun bool
	Format *cmdline.Format
	plan   report.Plan
}

// AddPreviewFlags adds --dry-run and -o.
func AddPreviewFlags(cmd *cobra.Command) *Preview {
	p := &Preview{}
	cmd.Flags().BoolVar(&p.DryRun, "dry-run", false, "change nothing; show what would start, move, stop or drift (run where its rules no longer hold)")
	p.Format = cmdline.AddFormatFlag(cmd)
	return p
}

// Options returns the options for the call that makes the change. A dry run stores its plan in p.
func (p *Preview) Options(force bool) (options []client.ChangeOption) {
	if p.DryRun {
		options = append(options, client.DryRun(&p.plan))
	}
	if force {
		options = append(options, client.Force())
	}
	return options
}

// PrintPreview prints the plan of a dry run.
func PrintPreview(sess *session.Session, p *Preview) error {
	defer sess.Notef("this was a dry run; nothing was changed")
	return show.Plan(sess, p.plan, p.Format)
}
