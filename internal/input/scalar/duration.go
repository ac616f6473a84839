package scalar

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	leadingDays    = regexp.MustCompile(`^(\d+(?:\.\d+)?)d(\d.*)?$`)
	spaceAfterUnit = regexp.MustCompile(`([a-z]) +`)
)

// ParseDuration reads a time such as 90s, 2h, 3d or 1d12h. It is never negative.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.TrimSpace(text)
	days, rest := "0", spaceAfterUnit.ReplaceAllString(text, "$1")
	match := leadingDays.FindStringSubmatch(rest)
	if match != nil {
		days, rest = match[1], "0s"+match[2]
	}
	// Package time has no unit for days, so they are read as hours and multiplied.
	daysAsHours, daysErr := time.ParseDuration(days + "h")
	d, err := time.ParseDuration(rest)
	if daysErr == nil && err == nil && d >= 0 && daysAsHours <= (math.MaxInt64-d)/24 {
		return 24*daysAsHours + d, nil
	}
	bare, err := strconv.Atoi(text)
	if err == nil && bare > 0 {
		return 0, fmt.Errorf("%q has no unit; write %ds, %[2]dm, %[2]dh or %[2]dd", text, bare)
	}
	return 0, fmt.Errorf("%q is not a duration; write it as 90s, 15m, 2h or 3d", text)
}

// FormatDuration writes a time as people type it: 2d or 1h30m, not 48h0m0s or 1h30m0s.
func FormatDuration(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= day && d%day == 0:
		return fmt.Sprintf("%dd", d/day)
	case d != 0 && d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d != 0 && d%time.Minute == 0:
		return strings.TrimSuffix(d.String(), "0s")
	}
	return d.String()
}

// FormatWait writes a time that lies ahead, rounded up to what a person would say.
func FormatWait(d time.Duration) string {
	unit := time.Second
	switch {
	case d > 10*time.Hour:
		unit = time.Hour
	case d > 5*time.Minute:
		unit = time.Minute
	}
	d = min(max(d, 1), math.MaxInt64-unit)
	return FormatDuration((d + unit - 1).Truncate(unit))
}
