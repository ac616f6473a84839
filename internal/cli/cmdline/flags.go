package cmdline

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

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
	cmd.Flags().VarP(f, "output", "o", "the `FORMAT` of the result: "+strings.Join(names, " or "))
	CompleteWith(cmd, "output", names...)
	return f
}

func (f *Format) IsJSON() bool { return f.Name == "json" }

func (f *Format) String() string { return f.Name }

func (f *Format) Type() string { return "format" }

func (f *Format) Set(text string) error {
	if !slices.Contains(f.known, strings.ToLower(text)) {
		return fmt.Errorf("there is no format %q; write %s", text, strings.Join(f.known, " or "))
	}
	f.Name = strings.ToLower(text)
	return nil
}

// CompleteWith gives the shell a flag's values to complete.
func CompleteWith(cmd *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

// Duration is a flag's value that, as in files, takes days too.
type Duration time.Duration

func AddDurationFlag(cmd *cobra.Command, into *time.Duration, name, usage string) {
	cmd.Flags().Var((*Duration)(into), name, usage)
}

func (d *Duration) Type() string { return "TIME" }

func (d *Duration) String() string {
	if *d == 0 {
		return ""
	}
	return scalar.FormatDuration(time.Duration(*d))
}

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

func AddWordFlag(cmd *cobra.Command, name, usage string, known ...string) *Word {
	w := &Word{known: known}
	cmd.Flags().Var(w, name, usage+": "+strings.Join(known, " or "))
	CompleteWith(cmd, name, known...)
	return w
}

func (w *Word) String() string { return w.Value }

func (w *Word) Type() string { return "WORD" }

func (w *Word) Set(text string) error {
	w.Value = strings.ToLower(text)
	if !slices.Contains(w.known, w.Value) {
		return fmt.Errorf("there is no %q; write %s", text, strings.Join(w.known, " or "))
	}
	return nil
}

// Size is a flag's value in bytes, written as memory is.
type Size int64

func (s *Size) Type() string { return "SIZE" }

func (s *Size) String() string {
	if *s == 0 {
		return ""
	}
	return job.FormatQuantity("memory", int64(*s))
}

func (s *Size) Set(text string) error {
	var r job.Resources
	err := r.Set("memory", text)
	*s = Size(r.Memory)
	return err
}
