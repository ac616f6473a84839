package session

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/terminal"
)

// Session is what the commands of one invocation share.
type Session struct {
	Stdin io.Reader
	// Stdout takes results, and Stderr everything else.
	Stdout, Stderr *terminal.Screen

	// Addr, Token and CAFile are the values of the global flags.
	Addr, Token, CAFile string
	// Running is set once a command's own code runs. Any error before that is a usage error.
	Running bool
	// FileNotes say what reading the command's files had to assume or skip.
	FileNotes []string
}

// New makes a session on the given streams.
func New(stdin io.Reader, stdout, stderr io.Writer) *Session {
	return &Session{Stdin: stdin, Stdout: terminal.NewScreen(stdout), Stderr: terminal.NewScreen(stderr)}
}

// Notef tells the user something that is not the result.
func (s *Session) Notef(format string, args ...any) { s.Stderr.Linef("berth: "+format, args...) }

// Warn prints each warning on a line of standard error.
func (s *Session) Warn(warnings ...string) {
	for _, warning := range warnings {
		s.Stderr.Linef("%s %s", terminal.Yellow("warning:"), warning)
	}
}

// Connect makes a client for the server that the flags, the environment, the saved login or the local
// data directory name.
func (s *Session) Connect() (*client.Client, error) {
	if s.Running { // the shell's completion must not wait
		s.awaitLocalServer()
	}
	return client.New(client.Options{
		Addr: s.Addr, Token: s.Token, CAFile: s.CAFile,
		OnDisconnect: func(error) { s.Notef("lost the server; trying again until it is back") },
		OnNewAuthority: func(source, digest string) {
			s.Warn("the cluster's certificate authority has been replaced, and the token from " + source +
				" names the old one; to keep it working, replace what follows its last _ with " + digest)
		},
	})
}

// WithClient is the body of a command that has nothing to check before it connects.
func (s *Session) WithClient(body func(context.Context, *client.Client, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := s.Connect()
		if err != nil {
			return err
		}
		defer c.Close()
		return body(cmd.Context(), c, args)
	}
}
