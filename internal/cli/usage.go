package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/input/spelling"
)

// guard makes every mistake in a command line exit alike. Left alone, cobra
// answers a misspelt subcommand with help and success.
func guard(sess *session.Session, cmd *cobra.Command) {
	if !cmd.Runnable() {
		cmd.Args = unknownCommand
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	run := cmd.RunE
	if run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			sess.Running = true
			return run(cmd, args)
		}
	}
	cmd.Flags().SortFlags = false
	guardRepeats(sess, cmd)
	for _, child := range cmd.Commands() {
		guard(sess, child)
	}
}

func unknownCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	typed := strings.TrimPrefix(cmd.CommandPath()+" ", "berth ") + args[0]
	return fmt.Errorf("there is no command %q%s", typed, commandHint(cmd, typed, args[0]))
}

// commonGuesses are what people type who come from other schedulers, or who guess.
var commonGuesses = map[string]string{
	"submit": "run", "apply": "run -f", "jobs": "ps", "squeue": "queue", "status": "ps", "ls": "ps", "list": "ps",
	"cancel": "stop", "kill": "stop", "delete": "stop", "rm": "stop", "describe": "explain", "why": "explain",
	"server": "start --master", "agent": "start --join", "join": "start --join", "logout": "login --forget",
	"drain": "node drain", "cordon": "node cordon", "uncordon": "node uncordon", "label": "attr set", "revert": "rollback", "undo": "rollback",
	"node ls": "nodes", "node list": "nodes", "node delete": "node remove", "node describe": "node show",
	"attr add": "attr set", "attr get": "attr ls", "attr rm": "attr unset", "attr remove": "attr unset", "attr delete": "attr unset",
	"token add": "token create", "token rm": "token revoke", "token remove": "token revoke", "token delete": "token revoke",
}

func commandHint(parent *cobra.Command, typed, word string) string {
	if meant, ok := commonGuesses[typed]; ok {
		return fmt.Sprintf("; did you mean 'berth %s'?", meant)
	}
	var names []string
	for _, child := range parent.Commands() {
		names = append(names, child.Name())
	}
	return spelling.Hint(word, names...)
}

func flagError(cmd *cobra.Command, err error) error {
	if bad, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		flag := bad.GetFlag()
		if flag.Value.Type() == "int" {
			return fmt.Errorf("--%s: %q is not a whole number", flag.Name, bad.GetValue())
		}
		return fmt.Errorf("--%s: %w", bad.GetFlag().Name, bad.Unwrap())
	}
	missing, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || missing.GetSpecifiedShortnames() != "" {
		return err
	}
	if cmd.HasSubCommands() {
		if err := unknownCommand(cmd, cmd.Flags().Args()); err != nil {
			return err
		}
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
	name := "--" + missing.GetSpecifiedName()
	hint := spelling.Hint(name, names...)
	longer := slices.DeleteFunc(names, func(known string) bool { return !strings.HasPrefix(known, name) })
	if len(longer) == 1 {
		hint = fmt.Sprintf("; did you mean %q?", longer[0])
	}
	return fmt.Errorf("there is no flag %s%s", name, hint)
}
