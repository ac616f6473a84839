package cmdline

import (
	"regexp"
	"slices"

	"github.com/spf13/cobra"
)

const negativeLast = "negative-last"

var negativeNumber = regexp.MustCompile(`^-[0-9]`)

// AllowNegativeLast lets a command's last argument be a negative number, which would otherwise be read as flags.
func AllowNegativeLast(cmd *cobra.Command) {
	cmd.Annotations = map[string]string{negativeLast: "true"}
}

// ProtectNegative moves such a number behind "--", if the line is for a command that allows one.
func ProtectNegative(root *cobra.Command, args []string) []string {
	at := slices.IndexFunc(args, negativeNumber.MatchString)
	if at < 0 || slices.Contains(args, "--") {
		return args
	}
	cmd, _, _ := root.Find(args) // it fails again when the line is run
	if cmd.Annotations[negativeLast] == "" {
		return args
	}
	return slices.Concat(args[:at], args[at+1:], []string{"--", args[at]})
}
