package jobflags

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/job"
)

// flagValue keeps what was typed, to apply to each job once the files are read.
type flagValue struct {
	name, kind string
	repeats    bool
	// field is what [job.FieldError] calls the part of a job that the flag sets.
	field string
	texts []string
	apply func(j *job.Job, texts []string) error
}

func (f *flagValue) Type() string { return f.kind }

func (f *flagValue) String() string { return strings.Join(f.texts, ", ") }

// IsList tells the guard against repeated flags that this one keeps every value.
func (f *flagValue) IsList() bool { return f.repeats }

func (f *flagValue) Set(text string) error {
	if !f.repeats {
		f.texts = nil
	}
	f.texts = append(f.texts, text)
	return nil
}

// builder declares job flags. Each method takes the flag's name, its help, and the function that
// applies it to a job; most also take the field that validation errors name.
type builder struct {
	*Flags
	set *pflag.FlagSet
}

// list declares a repeatable flag whose values are applied together.
func (s builder) list(name, field, usage string, apply func(*job.Job, []string) error) *flagValue {
	f := &flagValue{name: name, kind: "string", repeats: true, field: field, apply: apply}
	s.set.Var(f, name, usage)
	s.all = append(s.all, f)
	return f
}

// each declares a repeatable flag whose values are applied one by one.
func (s builder) each(name, field, usage string, apply func(*job.Job, string) error) *flagValue {
	return s.list(name, field, usage, func(j *job.Job, texts []string) error {
		for _, text := range texts {
			if err := apply(j, text); err != nil {
				return err
			}
		}
		return nil
	})
}

// one declares a flag that takes a single value.
func (s builder) one(name, field, usage string, apply func(*job.Job, string) error) {
	s.each(name, field, usage, apply).repeats = false
}

// word declares a flag that takes any text but the empty one.
func (s builder) word(name, usage string, set func(*job.Job, string)) {
	s.one(name, name, usage, func(j *job.Job, text string) error {
		if text == "" {
			return errors.New("it is empty; give a value, or drop the flag")
		}
		set(j, text)
		return nil
	})
}

// toggle declares a boolean flag.
func (s builder) toggle(name, field, usage string, set func(*job.Job, bool)) {
	s.shortToggle(name, "", field, usage, set)
}

// shortToggle declares a boolean flag that also has a letter.
func (s builder) shortToggle(name, letter, field, usage string, set func(*job.Job, bool)) {
	f := &flagValue{name: name, kind: "bool", field: field, apply: func(j *job.Job, texts []string) error {
		on, err := strconv.ParseBool(texts[0])
		if err != nil {
			return fmt.Errorf("%q is neither true nor false", texts[0])
		}
		set(j, on)
		return nil
	}}
	s.set.VarPF(f, name, letter, usage).NoOptDefVal = "true"
	s.all = append(s.all, f)
}

// time declares a flag that takes a duration.
func (s builder) time(name, field, usage string, into func(*job.Job) *time.Duration) {
	s.one(name, field, usage, func(j *job.Job, text string) error {
		d, err := scalar.ParseDuration(text)
		if err != nil {
			return err
		}
		// In a job, zero means the default, which is the opposite of what was typed.
		if d == 0 && field != "timeLimit" {
			return fmt.Errorf("%s would mean the default; give a time above zero, or drop the flag", text)
		}
		*into(j) = d
		return nil
	})
}
