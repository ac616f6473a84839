package figures

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Range sums up some samples.
type Range struct {
	Median float64 `json:"median"`
	Least  float64 `json:"least"`
	Most   float64 `json:"most"`
}

// RangeOf needs at least one value.
func RangeOf(values []float64) Range {
	sorted := slices.Sorted(slices.Values(values))
	last := len(sorted) - 1
	return Range{Median: (sorted[last/2] + sorted[(last+1)/2]) / 2, Least: sorted[0], Most: sorted[last]}
}

// Over is the ratio of the medians. Its range runs from the worst pairing of two samples to the best.
func (r Range) Over(other Range) Range {
	return Range{Median: r.Median / other.Median, Least: r.Least / other.Most, Most: r.Most / other.Least}
}

// Format writes the median, and the range in brackets.
func (r Range) Format(number func(float64) string) string {
	return fmt.Sprintf("%s (%s to %s)", number(r.Median), number(r.Least), number(r.Most))
}

// Comparison is one workload's figures, in placements a second.
type Comparison struct {
	Workload string `json:"workload"`
	Berth    Range  `json:"berth"`
	Peer     Range  `json:"peer"`
}

// Cells begins a row with the workload, both rates and their ratio.
func (c Comparison) Cells() []string {
	return []string{c.Workload, c.Berth.Format(Whole), c.Peer.Format(Whole), c.Berth.Over(c.Peer).Format(Times)}
}

// Save adds a comparison to a file of JSON, in place of any for the same workload. So a run
// that is cut short keeps its rows, and one workload can be run again alone.
func Save(path string, c Comparison) error {
	all, err := Load(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	at := slices.IndexFunc(all, func(old Comparison) bool { return old.Workload == c.Workload })
	if at < 0 {
		all = append(all, c)
	} else {
		all[at] = c
	}
	text, err := json.MarshalIndent(all, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}

// Load reads what Save wrote.
func Load(path string) (comparisons []Comparison, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &comparisons); err != nil {
		return nil, fmt.Errorf("%s: %w; remove the file", path, err)
	}
	return comparisons, nil
}
