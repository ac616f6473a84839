// Package cli is the berth command. Each command has a file that parses its
// arguments, calls the client, and prints the answer.
package cli

import (
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/server/yarn"
)

// app is what the commands of one invocation share.
type app struct {
	stdin io.Reader
	// stdout takes results, and stderr everything else.
	stdout, stderr *screen

	addr, token, caFile string
	// begun is set once a command's own code runs: an earlier error is one of usage.
	begun bool
	// fileNotes say what reading the command's files had to assume or pass over.
	fileNotes []string
}

// Main runs one command line, and returns its exit status.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, stdout: newScreen(stdout), stderr: newScreen(stderr)}
	root := a.root()
	root.SetArgs(append([]string{}, args...)) // cobra takes nil to mean os.Args
	return a.finish(root.ExecuteC())
}

// Commands gives the tree of commands, for the manual. Their help goes to out.
func Commands(out io.Writer) *cobra.Command {
	return (&app{stdout: newScreen(out), stderr: newScreen(out)}).root()
}

func (a *app) root() *cobra.Command {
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
		a.demoCommand(),
		a.runCommand(),
		a.psCommand(),
		a.logsCommand(),
		a.waitCommand(),
		a.stopCommand(),
		a.scaleCommand(),
		a.rebalanceCommand(),
	)
	group(root, "Ask why, and what if:",
		a.uiCommand(),
		a.explainCommand(),
		a.planCommand(),
		a.replayCommand(),
		a.eventsCommand(),
		a.snapshotCommand(),
	)
	group(root, "Look after nodes:",
		a.nodesCommand(),
		a.nodeCommand(),
		a.attrCommand(),
		a.yarnCommand(yarn.Hadoop),
		a.yarnCommand(yarn.Design),
	)
	group(root, "Look after the cluster:",
		a.startCommand(),
		a.tokenCommand(),
		a.loginCommand(),
		a.caCommand(),
		a.backupCommand(),
		a.restoreCommand(),
		a.resumeCommand(),
	)
	root.AddCommand(a.versionCommand())

	flags := root.PersistentFlags()
	flags.StringVar(&a.addr, "addr", "", "the server, as `HOST:PORT` or a URL (default: $BERTH_ADDR, berth login's, or this machine's)")
	flags.StringVar(&a.token, "token", "", "the `TOKEN` to send (default: $BERTH_TOKEN, berth login's, or this machine's)")
	flags.StringVar(&a.caFile, "ca-file", "", "the `FILE` of the authority behind a server's given certificate (default: $BERTH_CA_FILE)")

	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetVersionTemplate("berth {{.Version}}\n")
	root.SetFlagErrorFunc(flagError)
	root.InitDefaultCompletionCmd()
	a.guard(root)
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

// connect finds the server and the token.
func (a *app) connect() (*client.Client, error) {
	if a.begun { // the shell's completion must not wait
		a.awaitLocalServer()
	}
	return client.New(client.Options{
		Addr: a.addr, Token: a.token, CAFile: a.caFile,
		OnDisconnect: func(error) { a.notef("lost the server; trying again until it is back") },
	})
}

// interruptible is for a command that has something to finish on Ctrl-C or
// SIGTERM. A later signal ends the process, but not one in the same moment:
// timeout(1) and others signal both the process and its group.
func interruptible(ctx context.Context, more ...os.Signal) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, append(more, os.Interrupt, syscall.SIGTERM)...)
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, stop) })
	return ctx, stop
}
