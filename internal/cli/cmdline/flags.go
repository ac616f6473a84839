package cmdline

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/job"
)

// Format is the value of -o.
type Format struct {
	Name  string
	known []string
}

// AddFormatFlag adds -o. With no names it offers text and json; else the first is the default.
func AddFormatFlag(cmd *cobra.Command, names ...string) *Format {
	if names == nil {
		names = []string{"text", "json"}
	}
	f := &Format{names[0], names}
	cmd.Flags().VarP(f, "output", "o", "the output `FORMAT`: "+strings.Join(names, " or "))
	CompleteWith(cmd, "output", names...)
	if slices.Contains(names, "json") {
		addJSONFlag(cmd.Flags())
	}
	return f
}

// IsJSON reports whether -o json was given.
func (f *Format) IsJSON() bool { return f.Name == "json" }

func (f *Format) String() string { return f.Name }

// Type implements pflag.Value.
func (f *Format) Type() string { return "format" }

// Set implements pflag.Value.
func (f *Format) Set(text string) error {
	if !slices.Contains(f.known, strings.ToLower(text)) {
		return fmt.Errorf("%q is not an output format; write %s", text, strings.Join(f.known, " or "))
	}
	f.Name = strings.ToLower(text)
	return nil
}

// addJSONFlag takes --json, which people guess from other tools, for -o json. The help shows only the one way.
func addJSONFlag(flags *pflag.FlagSet) {
	flags.BoolFunc("json", "the same as -o json", func(text string) error {
		on, err := strconv.ParseBool(text)
		if err != nil {
			return fmt.Errorf("it takes no value; drop =%s", text)
		}
		if !on {
			return nil
		}
		return flags.Set("output", "json")
	})
	flags.Lookup("json").Hidden = true
}

// CompleteWith gives the shell a flag's values to complete.
func CompleteWith(cmd *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

// Duration is a flag's value that, as in files, takes days too.
type Duration time.Duration

// AddDurationFlag adds a flag that takes a [Duration].
func AddDurationFlag(cmd *cobra.Command, into *time.Duration, name, usage string) {
	cmd.Flags().Var((*Duration)(into), name, usage)
}

// Type implements pflag.Value.
func (d *Duration) Type() string { return "TIME" }

func (d *Duration) String() string {
	if *d == 0 {
		return ""
	}
	return scalar.FormatDuration(time.Duration(*d))
}

// Set implements pflag.Value.
func (d *Duration) Set(text string) error {
	parsed, err := scalar.ParseDuration(text)
	*d = Duration(parsed)
	return err
}

// Word is a flag's value that is one of a few words.
type Word struct {
	Value string
	known []string
}

// AddWordFlag adds a flag that takes one of the known words. Its value is empty until it is given.
func AddWordFlag(cmd *cobra.Command, name, usage string, known ...string) *Word {
	w := &Word{known: known}
	cmd.Flags().Var(w, name, usage+": "+strings.Join(known, " or "))
	CompleteWith(cmd, name, known...)
	return w
}

func (w *Word) String() string { return w.Value }

// Type implements pflag.Value.
func (w *Word) Type() string { return "WORD" }

// Set implements pflag.Value.
func (w *Word) Set(text string) error {
	w.Value = strings.ToLower(text)
	if !slices.Contains(w.known, w.Value) {
		return fmt.Errorf("%q is not one of the choices; write %s", text, strings.Join(w.known, " or "))
	}
	return nil
}

// Size is a flag's value in bytes, written as memory is.
type Size int64

// Type implements pflag.Value.
func (s *Size) Type() string { return "SIZE" }

func (s *Size) String() string {
	if *s == 0 {
		return ""
	}
	return job.FormatQuantity("memory", int64(*s))
}

// Set implements pflag.Value.
func (s *Size) Set(text string) error {
	var r job.Resources
	err := r.Set("memory", text)
	*s = Size(r.Memory)
	return err
}
