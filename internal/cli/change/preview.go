package change

import (
	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/show"
	"github.com/berth/berth/report"
)

// Preview is a changing command's --dry-run, --expect and -o, and the plan that a dry run gets.
type Preview struct {
	DryRun bool
	Format *cmdline.Format
	plan   report.Plan
	// promise is nil without --expect.
	promise *string
}

// AddPreviewFlags adds --dry-run, --expect and -o.
func AddPreviewFlags(cmd *cobra.Command) *Preview {
	p := &Preview{}
	cmd.Flags().BoolVar(&p.DryRun, "dry-run", false, "change nothing; show what would start, move, stop or drift (run where its rules no longer hold)")
	cmd.Flags().Func("expect", "refuse the change unless its effect is still that of the --dry-run that printed this `PROMISE`", func(text string) error {
		p.promise = &text
		return nil
	})
	p.Format = cmdline.AddFormatFlag(cmd)
	return p
}

// IsPromised reports whether --expect was given. A promise is for one call.
func (p *Preview) IsPromised() bool { return p.promise != nil }

// Options returns the options for the call that makes the change. A dry run stores its plan in p.
func (p *Preview) Options(force bool) (options []client.ChangeOption) {
	if p.DryRun {
		options = append(options, client.DryRun(&p.plan))
	}
	if p.IsPromised() {
		options = append(options, client.Expect(*p.promise))
	}
	if force {
		options = append(options, client.Force())
	}
	return options
}

// PrintPreview prints the plan of a dry run.
func PrintPreview(sess *session.Session, p *Preview) error {
	defer sess.Notef("this was a dry run; nothing was changed; to make the change only if its effect is still this, run it with --expect %s", p.plan.Promise)
	return show.Plan(sess, p.plan, p.Format)
}
