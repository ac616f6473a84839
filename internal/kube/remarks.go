package kube

import (
	"fmt"
	"slices"
	"strings"
)

// Remarks gathers what is said of many things, so that each remark takes one line.
type Remarks struct {
	order    []string
	subjects map[string][]string
}

// Add records that text, a sentence without its subject, is true of subject.
func (r *Remarks) Add(subject, text string) {
	if r.subjects == nil {
		r.subjects = map[string][]string{}
	}
	if r.subjects[text] == nil {
		r.order = append(r.order, text)
	}
	r.subjects[text] = append(r.subjects[text], subject)
}

// Merge adds what others say.
func (r *Remarks) Merge(others Remarks) {
	for _, text := range others.order {
		for _, subject := range others.subjects[text] {
			r.Add(subject, text)
		}
	}
}

// Lines has a line for each remark, in the order in which they were first made.
func (r *Remarks) Lines() (lines []string) {
	const shown = 3
	for _, text := range r.order {
		names := slices.Compact(slices.Sorted(slices.Values(r.subjects[text])))
		switch {
		case len(names) == 1:
			lines = append(lines, names[0]+" "+text)
		case len(names) <= shown:
			lines = append(lines, fmt.Sprintf("each of %s %s", strings.Join(names, ", "), text))
		default:
			lines = append(lines, fmt.Sprintf("each of %s and %d more %s", strings.Join(names[:shown], ", "), len(names)-shown, text))
		}
	}
	return lines
}
