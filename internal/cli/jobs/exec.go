package jobs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/pick"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/terminal"
)

// ExecCommand makes 'berth exec'.
func ExecCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exec [-it] JOB[/INDEX] -- COMMAND...",
		Short: "Run a command inside a running instance",
		Long: `Run a command with an instance's account, environment, directory, devices and limits,
and exit with its exit status. Status 125 means that Berth itself failed. The command ends
when the instance does.

` + pick.InstanceHelp,
		Example: `  berth exec train -- nvidia-smi
  berth exec -it train/3 -- bash`,
		ValidArgsFunction: pick.CompleteJobs(sess),
		Args: func(cmd *cobra.Command, args []string) error {
			if own, command := cmdline.SplitAtDash(cmd, args); len(own) != 1 || len(command) == 0 {
				return errors.New("give one job, then --, then the command, as in berth exec train -- nvidia-smi")
			}
			return nil
		},
	}
	interactive := cmd.Flags().BoolP("interactive", "i", false, "pass standard input to the command")
	tty := cmd.Flags().BoolP("tty", "t", false, "give the command a terminal, and connect this one to it")
	cmd.RunE = sess.WithClient(func(ctx context.Context, c *client.Client, args []string) error {
		return berthsOwn(execute(ctx, sess, c, args, *interactive, *tty))
	})
	return cmd
}

func execute(ctx context.Context, sess *session.Session, c *client.Client, args []string, interactive, tty bool) error {
	_, instance, err := pick.LiveInstance(ctx, c, args[0])
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer surviveBrokenPipe()()
	command := client.Command{Args: args[1:], Stdout: sess.Stdout, Stderr: sess.Stderr}
	if interactive || tty {
		command.Stdin = sess.Stdin
	}
	if tty {
		command.Terminal, command.Term = &client.WindowSize{}, os.Getenv("TERM")
	}
	if keyboard := terminal.KeyboardOf(sess.Stdin); tty && keyboard != nil {
		command.Terminal.Rows, command.Terminal.Columns = keyboard.Size()
		command.Resize = windowSizes(ctx, keyboard)
		restore, err := keyboard.MakeRaw(sess.Stderr)
		if err != nil {
			return err
		}
		defer restore()
	} else {
		command.Signals = firstInterrupt(ctx)
	}
	status, err := c.Exec(ctx, instance.ID, command)
	switch {
	case errors.Is(err, client.ErrUnreachable) && !tty:
		return fmt.Errorf("%w\nthe command was not stopped, if it had started", err)
	case err != nil || status == 0:
		return err
	}
	return session.Exit{Status: status}
}

// firstInterrupt catches one Ctrl-C or SIGTERM, for the command. A later one ends this process.
func firstInterrupt(ctx context.Context) <-chan syscall.Signal {
	caught, passed := make(chan os.Signal, 1), make(chan syscall.Signal, 1)
	signal.Notify(caught, os.Interrupt, syscall.SIGTERM)
	go func() {
		defer signal.Stop(caught)
		select {
		case first := <-caught:
			passed <- first.(syscall.Signal)
			time.Sleep(time.Second) // timeout(1) and others signal both the process and its group
		case <-ctx.Done():
		}
	}()
	return passed
}
