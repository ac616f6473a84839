package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/input/scalar"
)

// format is the value of -o.
type format struct {
	name  string
	known []string
}

// formatFlag adds -o. With no names it offers text and json; else the first is the default.
func formatFlag(cmd *cobra.Command, names ...string) *format {
	if names == nil {
		names = []string{"text", "json"}
	}
	f := &format{names[0], names}
	cmd.Flags().VarP(f, "output", "o", "the `FORMAT` of the result: "+strings.Join(names, " or "))
	offer(cmd, "output", names...)
	return f
}

func (f *format) json() bool     { return f.name == "json" }
func (f *format) String() string { return f.name }
func (f *format) Type() string   { return "format" }

func (f *format) Set(text string) error {
	if !slices.Contains(f.known, strings.ToLower(text)) {
		return fmt.Errorf("there is no format %q; write %s", text, strings.Join(f.known, " or "))
	}
	f.name = strings.ToLower(text)
	return nil
}

// offer gives the shell a flag's values to complete.
func offer(cmd *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

// duration is a flag's value that, as in files, takes days too.
type duration time.Duration

func durationFlag(cmd *cobra.Command, into *time.Duration, name, usage string) {
	cmd.Flags().Var((*duration)(into), name, usage)
}

func (d *duration) Type() string { return "TIME" }

func (d *duration) String() string {
	if *d == 0 {
		return ""
	}
	return scalar.FormatDuration(time.Duration(*d))
}

func (d *duration) Set(text string) error {
	parsed, err := scalar.ParseDuration(text)
	*d = duration(parsed)
	return err
}
