package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/cli/admin"
	"github.com/berth/berth/internal/cli/ask"
	"github.com/berth/berth/internal/cli/attr"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/demo"
	"github.com/berth/berth/internal/cli/jobs"
	"github.com/berth/berth/internal/cli/nodes"
	"github.com/berth/berth/internal/cli/owners"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/server/yarn"
)

// Main runs one command line, and returns its exit status.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	sess := session.New(stdin, stdout, stderr)
	root := newRoot(sess)
	args = cmdline.ProtectNegative(root, args)
	root.SetArgs(append([]string{}, args...)) // cobra takes nil to mean os.Args
	return sess.Finish(root.ExecuteC())
}

// Commands gives the tree of commands, for the manual. Their help goes to out.
func Commands(out io.Writer) *cobra.Command {
	return newRoot(session.New(nil, out, out))
}

func newRoot(sess *session.Session) *cobra.Command {
	root := &cobra.Command{
		Use:   "berth",
		Short: "Berth runs work on the right machines, and can say why",
		Example: `  berth demo
  berth start --master
  berth run --on 'disk=ssd, cpu.cores>=16' -- make test`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	group(root, "Run work:",
		demo.Command(sess),
		jobs.RunCommand(sess),
		jobs.PsCommand(sess),
		jobs.LogsCommand(sess),
		jobs.AttachCommand(sess),
		jobs.ExecCommand(sess),
		jobs.ForwardCommand(sess),
		jobs.CopyCommand(sess),
		jobs.UploadCommand(sess),
		jobs.WaitCommand(sess),
		jobs.StopCommand(sess),
		jobs.RetryCommand(sess),
		jobs.ScaleCommand(sess),
		jobs.PriorityCommand(sess),
		jobs.EndpointsCommand(sess),
		jobs.RollbackCommand(sess),
		jobs.RebalanceCommand(sess),
	)
	group(root, "Ask why, and what if:",
		ask.UICommand(sess),
		ask.QueueCommand(sess),
		ask.ExplainCommand(sess),
		ask.PlanCommand(sess),
		ask.ReplayCommand(sess),
		ask.EventsCommand(sess),
		owners.UsageCommand(sess),
		ask.SnapshotCommand(sess),
	)
	group(root, "Manage nodes:",
		nodes.ListCommand(sess),
		nodes.Command(sess),
		attr.Command(sess),
		attr.YarnCommand(sess, yarn.Hadoop),
		attr.YarnCommand(sess, yarn.Design),
	)
	group(root, "Manage the cluster:",
		admin.StartCommand(sess),
		admin.JoinCommand(sess),
		admin.TokenCommand(sess),
		owners.OwnerCommand(sess),
		owners.TeamCommand(sess),
		admin.LoginCommand(sess),
		admin.CACommand(sess),
		admin.BackupCommand(sess),
		admin.RestoreCommand(sess),
		admin.ResumeCommand(sess),
	)
	root.AddCommand(versionCommand(sess))

	flags := root.PersistentFlags()
	flags.StringVar(&sess.Addr, "addr", "", "the server, as `HOST:PORT` or a URL (default: $BERTH_ADDR, then the saved login, then the local server)")
	flags.StringVar(&sess.Token, "token", "", "the `TOKEN` to sign in with (default: $BERTH_TOKEN, then the saved login, then the local server's)")
	flags.StringVar(&sess.CAFile, "ca-file", "", "the CA certificate `FILE` to trust, for a server started with --tls-cert (default: $BERTH_CA_FILE)")

	root.SetIn(sess.Stdin)
	root.SetOut(sess.Stdout)
	root.SetErr(sess.Stderr)
	root.SetVersionTemplate("berth {{.Version}}\n")
	root.SetFlagErrorFunc(flagError)
	root.InitDefaultCompletionCmd()
	guard(sess, root)
	return root
}

func init() { cobra.EnableCommandSorting = false }

func group(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
	}
	root.AddCommand(commands...)
}
