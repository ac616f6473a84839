package cmdline

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

// WholeNumber parses an integer that is no smaller than least.
func WholeNumber(text string, least int) (int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil {
		return 0, fmt.Errorf("%q is not a whole number", text)
	}
	if n < least {
		return 0, fmt.Errorf("%d is too small; give at least %d", n, least)
	}
	return n, nil
}

// SplitAtDash separates a command's own arguments from those after --.
func SplitAtDash(cmd *cobra.Command, args []string) (own, command []string) {
	at := cmd.ArgsLenAtDash()
	if at >= 0 {
		return args[:at], args[at:]
	}
	return args, nil
}

// ArgsBetween accepts from least to most arguments; a negative most is any number.
func ArgsBetween(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		use := strings.TrimSuffix(cmd.UseLine(), " [flags]")
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing; write %s", use)
		case most >= 0 && len(args) > most:
			return fmt.Errorf("%q is one argument too many; write %s", args[most], use)
		}
		return nil
	}
}
