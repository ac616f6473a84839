package jobfile

import (
	"errors"
	"strings"
	"time"

	"github.com/berth/berth/internal/files/document"
	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/job"
)

var (
	// Duration reads and writes a time as job files do.
	Duration     = document.Parsed(scalar.ParseDuration, writeDuration)
	replaceAfter = document.Parsed(ParseReplaceAfter, writeDuration)
)

// nonZeroDuration is for a field in which Go's zero means the default, which is
// not what someone who writes 0 wants.
func nonZeroDuration(advice string) document.Codec[time.Duration] {
	parse := func(text string) (time.Duration, error) { return parseNonZero(text, advice) }
	return document.Parsed(parse, writeDuration)
}

// ParseReplaceAfter reads a duration, or "never" for [job.Never].
func ParseReplaceAfter(text string) (time.Duration, error) {
	if strings.EqualFold(strings.TrimSpace(text), "never") {
		return job.Never, nil
	}
	return parseNonZero(text, "write a short time such as 1s, or never")
}

func parseNonZero(text, advice string) (time.Duration, error) {
	d, err := scalar.ParseDuration(text)
	if err == nil && d == 0 {
		err = errors.New("it cannot be 0; " + advice)
	}
	return d, err
}

func writeDuration(d time.Duration) *document.Value {
	if d == job.Never {
		return document.NewText("never")
	}
	return document.NewText(scalar.FormatDuration(d))
}
