package files

import (
	"errors"
	"strings"
	"time"

	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/job"
)

// ParseDuration is [scalar.ParseDuration].
var ParseDuration = scalar.ParseDuration

// ParseReplaceAfter reads a duration, or "never" for [job.Never].
func ParseReplaceAfter(text string) (time.Duration, error) {
	if strings.EqualFold(strings.TrimSpace(text), "never") {
		return job.Never, nil
	}
	return nonZero("write a short time such as 1s, or never")(text)
}

// nonZero reads a duration for a field in which Go's zero means the default,
// which is not what someone who writes 0 wants.
func nonZero(mend string) func(string) (time.Duration, error) {
	return func(text string) (time.Duration, error) {
		d, err := ParseDuration(text)
		if err == nil && d == 0 {
			err = errors.New("it cannot be 0; " + mend)
		}
		return d, err
	}
}

// FormatDuration writes what [ParseDuration] reads, and "never" for [job.Never].
func FormatDuration(d time.Duration) string {
	if d == job.Never {
		return "never"
	}
	return scalar.FormatDuration(d)
}
