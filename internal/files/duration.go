package files

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/job"
)

var (
	daysPattern = regexp.MustCompile(`^(\d+(?:\.\d+)?)d(\d.*)?$`)
	afterUnit   = regexp.MustCompile(`([a-z]) +`)
)

// ParseDuration reads a time such as 90s, 2h, 3d or 1d12h. It is never negative.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.TrimSpace(text)
	days, rest := "0", afterUnit.ReplaceAllString(text, "$1")
	if match := daysPattern.FindStringSubmatch(rest); match != nil {
		days, rest = match[1], "0s"+match[2]
	}
	perHour, daysErr := time.ParseDuration(days + "h")
	d, err := time.ParseDuration(rest)
	if daysErr == nil && err == nil && d >= 0 && perHour <= (math.MaxInt64-d)/24 {
		return 24*perHour + d, nil
	}
	if n, err := strconv.Atoi(text); err == nil && n > 0 {
		return 0, fmt.Errorf("%q has no unit; write %ds, %[2]dm, %[2]dh or %[2]dd", text, n)
	}
	return 0, fmt.Errorf("%q is no length of time; write one such as 90s, 15m, 2h or 3d", text)
}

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
