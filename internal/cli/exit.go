package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/files"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/login/token"
)

const (
	statusFailed = 1
	statusUsage  = 2
	// statusOwn is run's, which must not be taken for a status of its job's.
	statusOwn = 125
)

// exit is an error with a status of its own. Without a cause, nothing is printed.
type exit struct {
	status int
	cause  error
}

func (e exit) Error() string {
	if e.cause == nil {
		return fmt.Sprintf("exit status %d", e.status)
	}
	return e.cause.Error()
}

func (e exit) Unwrap() error { return e.cause }

// usagef makes the error for wrong usage or input.
func usagef(format string, args ...any) error {
	return exit{statusUsage, fmt.Errorf(format, args...)}
}

func statusOf(err error) int {
	if e, ok := errors.AsType[exit](err); ok {
		return e.status
	}
	_, inFile := errors.AsType[*files.Error](err)
	if class := refusal.ClassOf(err); inFile || class == refusal.Invalid || class == refusal.TooLarge || errors.Is(err, client.ErrInvalid) {
		return statusUsage
	}
	return statusFailed
}

// finish reports how a command ended.
func (a *app) finish(cmd *cobra.Command, err error) int {
	if lost := a.stdout.failure(); err == nil && lost != nil {
		err = fmt.Errorf("cannot write the result: %w", lost)
	}
	if err == nil {
		return 0
	}
	if !a.begun {
		err = usagef("%w\nSee '%s --help'.", err, cmd.CommandPath())
	}
	if e, ok := errors.AsType[exit](err); !ok || e.cause != nil {
		lines := strings.Split(token.Redact(err.Error()), "\n")
		a.stderr.linef("%s %s", red("berth:"), lines[0])
		for _, line := range lines[1:] {
			a.stderr.linef("%s", line)
		}
	}
	return statusOf(err)
}

// notef tells the user something that is not the result.
func (a *app) notef(format string, args ...any) { a.stderr.linef("berth: "+format, args...) }

func (a *app) warn(warnings ...string) {
	for _, warning := range warnings {
		a.stderr.linef("%s %s", yellow("warning:"), warning)
	}
}
