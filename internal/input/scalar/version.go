package scalar

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// Version is a dotted list of whole numbers and an optional suffix.
type Version struct {
	parts  []string // digits without leading zeros, so of any size; no trailing zero parts
	stage  int      // below zero before the release, above zero after it
	suffix []string // runs of digits and of letters
}

var (
	versionPattern = regexp.MustCompile(`^[vV]?(\d+(?:\.\d+)*)([-+_~.]?)([0-9A-Za-z][-+_~.0-9A-Za-z]*)?$`)
	runPattern     = regexp.MustCompile(`\d+|[A-Za-z]+`)
	earlyStages    = map[string]int{"alpha": -3, "beta": -2, "rc": -1}
)

// ParseVersion reads texts such as 3.10, v1.2.3, 1.0rc1 and 5.15.0-134-generic.
// Letters straight after a lone number, as in 3A06 or 40Gi, make no version.
func ParseVersion(text string) (Version, bool) {
	match := versionPattern.FindStringSubmatch(text)
	if match == nil {
		return Version{}, false
	}
	v := Version{parts: strings.Split(match[1], "."), suffix: runPattern.FindAllString(match[3], -1)}
	separator := match[2]
	if len(v.suffix) == 0 && separator != "" && separator != "+" {
		return Version{}, false
	}
	if len(v.suffix) > 0 || separator == "+" {
		v.stage = 1
	}
	if len(v.suffix) > 0 {
		stage, early := earlyStages[strings.ToLower(v.suffix[0])]
		if early && separator != "+" {
			v.stage, v.suffix = stage, v.suffix[1:]
		} else if separator == "" && len(v.parts) == 1 {
			return Version{}, false
		}
	}
	for i, part := range v.parts {
		v.parts[i] = strings.TrimLeft(part, "0")
	}
	for len(v.parts) > 0 && v.parts[len(v.parts)-1] == "" {
		v.parts = v.parts[:len(v.parts)-1]
	}
	return v, true
}

// Compare orders versions part by part. A suffix only breaks ties.
func (v Version) Compare(w Version) int {
	return cmp.Or(
		slices.CompareFunc(v.parts, w.parts, compareDigits),
		cmp.Compare(v.stage, w.stage),
		slices.CompareFunc(v.suffix, w.suffix, compareRuns),
	)
}

func compareDigits(a, b string) int {
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

func compareRuns(a, b string) int {
	if a[0] <= '9' && b[0] <= '9' {
		return compareDigits(strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0"))
	}
	return strings.Compare(a, b)
}

// Key is the same text for versions that compare as equal, and only for those.
func (v Version) Key() string {
	key := strings.Join(v.parts, ".") + "/" + string(rune('d'+v.stage))
	for _, run := range v.suffix {
		key += "-" + strings.TrimLeft(run, "0")
	}
	return key
}
