package session

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/terminal"
	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/login/token"
	"github.com/berth/berth/report"
)

// The exit statuses that all commands share.
const (
	StatusFailed = 1
	StatusUsage  = 2
)

// Exit is an error with a status of its own. Without a cause, nothing is printed.
type Exit struct {
	Status int
	Cause  error
}

func (e Exit) Error() string {
	if e.Cause == nil {
		return fmt.Sprintf("exit status %d", e.Status)
	}
	return e.Cause.Error()
}

func (e Exit) Unwrap() error { return e.Cause }

// Usagef makes the error for wrong usage or input.
func Usagef(format string, args ...any) error {
	return Exit{Status: StatusUsage, Cause: fmt.Errorf(format, args...)}
}

// StatusOf returns the exit status for a command's error.
func StatusOf(err error) int {
	if e, ok := errors.AsType[Exit](err); ok {
		return e.Status
	}
	_, inFile := errors.AsType[*files.Error](err)
	class := refusal.ClassOf(err)
	if inFile || class == refusal.Invalid || class == refusal.TooLarge || errors.Is(err, client.ErrInvalid) {
		return StatusUsage
	}
	return StatusFailed
}

// Finish prints the error that a command ended with, if any, and returns the exit status.
func (s *Session) Finish(cmd *cobra.Command, err error) int {
	lost := s.Stdout.Err()
	if err == nil && lost != nil {
		err = fmt.Errorf("cannot write the result: %w", lost)
	}
	if err == nil {
		return 0
	}
	if !s.Running {
		err = Usagef("%w\nSee '%s --help'.", err, cmd.CommandPath())
	}
	if e, ok := errors.AsType[Exit](err); !ok || e.Cause != nil {
		lines := strings.Split(token.Redact(err.Error()), "\n")
		s.Stderr.Linef("%s %s", terminal.Red("berth:"), lines[0])
		for _, line := range lines[1:] {
			s.Stderr.Linef("%s", line)
		}
	}
	return StatusOf(err)
}

// Ended takes the result of a wait, and treats finding no node as one more way for a job to end.
func Ended(j report.Job, err error) (report.Job, error) {
	if failed, ok := errors.AsType[*client.UnschedulableError](err); ok {
		return failed.Job, nil
	}
	return j, err
}
