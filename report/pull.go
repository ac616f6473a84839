package report

import "fmt"

// Pull is how far a node has come with the image that an instance waits for.
type Pull struct {
	Done int64 `json:"doneBytes"`
	// Total is 0 until it is known.
	Total int64 `json:"totalBytes"`
	// Note says what holds it up, if anything does.
	Note string `json:"note"`
}

// String is as in "40% of 312.5Mi".
func (p Pull) String() string {
	if p.Total == 0 && p.Note == "" {
		return "starting"
	}
	if p.Total == 0 {
		return p.Note
	}
	size := fmt.Sprintf("%.1fMi", float64(p.Total)/(1<<20))
	if p.Total >= 1<<30 {
		size = fmt.Sprintf("%.1fGi", float64(p.Total)/(1<<30))
	}
	text := fmt.Sprintf("%d%% of %s", int(100*min(float64(p.Done)/float64(p.Total), 1)), size)
	if p.Note != "" {
		text += ", " + p.Note
	}
	return text
}
