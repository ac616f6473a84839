package placement

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/input/spelling"
)

// respellings corrects each misspelt word wherever it stands, and then all of them.
func respellings(warnings []warning) (list []remedy) {
	var all remedy
	for _, d := range warnings {
		if d.respell.apply == nil {
			continue
		}
		all = append(all, d.respell)
		if i := slices.IndexFunc(list, func(r remedy) bool { return r[0].text == d.respell.text }); i >= 0 {
			list[i] = append(list[i], d.respell)
		} else {
			list = append(list, remedy{d.respell})
		}
	}
	if len(list) > 1 {
		list = append(list, all)
	}
	return list
}

// missingKey describes a key that no node has, and gives its near miss if any.
func (rv reviewer) missingKey(key string) (text, near string) {
	rv.step(500 + 200*len(rv.columns))
	text = fmt.Sprintf("no node has %q", key)
	near, ok := spelling.Nearest(key, func(yield func(string) bool) {
		for known, c := range rv.columns {
			if c.holders > 0 && !otherDevice(key, known) && !yield(known) {
				return
			}
		}
	})
	if !ok {
		return text, ""
	}
	return fmt.Sprintf("%s; %s %q", text, have(rv.columns[near].holders), near), near
}

// otherDevice is true of gpu.model and cpu.model, which are a letter apart and yet no slip.
func otherDevice(a, b string) bool {
	return strings.HasPrefix(min(a, b), "cpu.") && strings.HasPrefix(max(a, b), "gpu.")
}

func have(count int) string {
	if count == 1 {
		return "1 has"
	}
	return fmt.Sprintf("%d have", count)
}

func writeFor(near, word string) string { return fmt.Sprintf("write %q for %q", near, word) }

// site is where an operator stands in a job's affinities.
type site struct{ rule, operator int }

// in returns that operator of m's job, to be changed.
func (at site) in(m *Mend) *affinity.Operator {
	own := &m.Job.Affinities[at.rule]
	own.Selector = slices.Clone(own.Selector)
	return &own.Selector[at.operator]
}

// mostCompared bounds the values that are read for a near miss.
const mostCompared = 2000

// fullValue finds the commonest value that has text among its words. People
// write A100 for what a driver calls "NVIDIA A100-SXM4-80GB".
func fullValue(text string, c *column) (full string, ok bool) {
	if len(c.values) > mostCompared || !strings.ContainsFunc(text, unicode.IsLetter) {
		return "", false
	}
	most := 0
	for candidate, v := range c.values {
		// Without a space it is a name, such as gpu-1, of which gpu is no shorter form.
		if !strings.Contains(candidate, " ") || !spelling.HasWords(candidate, text) {
			continue
		}
		nodes := v.nodes.Count()
		if nodes > most || nodes == most && candidate < full {
			full, most = candidate, nodes
		}
	}
	return full, most > 0
}

// nearValue is for slips of the hand. Values that differ in their digits, such
// as rack12 and rack13, are other values.
func nearValue[T any](text string, known map[string]T) (string, bool) {
	if len(known) > mostCompared {
		return "", false
	}
	return spelling.Nearest(text, func(yield func(string) bool) {
		for candidate := range known {
			if sameDigits(candidate, text) && !yield(candidate) {
				return
			}
		}
	})
}

// corrections has the results of the searches for near misses since the last change. The jobs
// of one file mostly have the same rules, and are all reviewed in one step.
type corrections struct {
	fleetEpoch, roomEpoch uint64
	results               map[slip]correction
}

// A slip is a word of a rule that nothing has: a value of key, or with no key, a label's key.
type slip struct {
	kind      affinity.Kind
	key, text string
}

type correction struct {
	text  string
	found bool
}

// searchOnce runs a search among so many words, unless its result is known.
func (rv reviewer) searchOnce(s slip, words int, search func() (string, bool)) (string, bool) {
	const mostKept = 1024
	m := &rv.corrections
	if m.results == nil || m.fleetEpoch != rv.fleetEpoch || m.roomEpoch != rv.roomEpoch || len(m.results) == mostKept {
		*m = corrections{rv.fleetEpoch, rv.roomEpoch, map[slip]correction{}}
	}
	near, isKnown := m.results[s]
	if !isKnown {
		rv.step(nearMissEffort(words))
		near.text, near.found = search()
		m.results[s] = near
	}
	return near.text, near.found
}

// nearMissEffort is the cost of looking for a near miss among so many values.
func nearMissEffort(values int) int {
	if values > mostCompared {
		return 0
	}
	return 200 + 50*values
}

// sameDigits reports whether two texts have the same digits in the same order.
func sameDigits(a, b string) bool {
	isDigit := func(r rune) bool { return '0' <= r && r <= '9' }
	for {
		i, k := strings.IndexFunc(a, isDigit), strings.IndexFunc(b, isDigit)
		if i < 0 || k < 0 {
			return i == k
		}
		if a[i] != b[k] {
			return false
		}
		a, b = a[i+1:], b[k+1:]
	}
}

func respellValue(i int, text, near string, at site) edit {
	return edit{writeFor(near, text), func(m *Mend) {
		o := at.in(m)
		o.Values = slices.Clone(o.Values)
		o.Values[i] = near
	}}
}
