package batchlog

import (
	"bytes"
	"encoding/xml"
	"fmt"
)

// A Measure is one figure of a result, as the table and the chart show it.
type Measure struct {
	Title string
	// Of returns the figure and its text, which is "-" if the result has none.
	Of func(Result) (value float64, text string)
}

// Measures are the figures that compare policies.
var Measures = []Measure{
	{"Mean bounded slowdown", func(r Result) (float64, string) {
		return r.MeanBoundedSlowdown, fmt.Sprintf("%.1f", r.MeanBoundedSlowdown)
	}},
	{"Mean wait", func(r Result) (float64, string) { return duration(r.MeanWait) }},
	{"Longest wait", func(r Result) (float64, string) { return duration(float64(r.LongestWait)) }},
	{"Use", func(r Result) (float64, string) { return r.Use, fmt.Sprintf("%.1f%%", r.Use) }},
	{"Mean estimate error", func(r Result) (float64, string) {
		if r.StartsAboutError == nil {
			return 0, "-"
		}
		return duration(r.StartsAboutError.Mean)
	}},
}

func duration(seconds float64) (float64, string) {
	switch {
	case seconds < 60:
		return seconds, fmt.Sprintf("%.0fs", seconds)
	case seconds < 3600:
		return seconds, fmt.Sprintf("%.1fm", seconds/60)
	}
	return seconds, fmt.Sprintf("%.1fh", seconds/3600)
}

const (
	chartWidth, chartMargin = 920, 28
	panelsInRow, panelWidth = 3, 296
	panelsTop, barPitch     = 100, 26
	nameWidth, longestBar   = 46, 160
	ink, faintInk           = "#1f2937", "#6b7280"
)

// colours stay apart for colour-blind readers.
var colours = map[string]string{"berth": "#0072b2", "easy": "#d55e00", "fcfs": "#009e73"}

// SVG draws a panel for each measure, with a bar for each policy. The picture needs no other file. Source names the log.
func (r *Report) SVG(source string) []byte {
	const title = "How long jobs wait under each policy"
	panelHeight := 44 + barPitch*len(r.Results)
	rows := (len(Measures) + panelsInRow - 1) / panelsInRow
	b := &bytes.Buffer{}
	fmt.Fprintf(b, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" `, chartWidth, panelsTop+rows*panelHeight-12)
	b.WriteString(`font-family="system-ui, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif" font-size="13">` + "\n")
	fmt.Fprintf(b, "<title>%s</title>\n<rect width=\"100%%\" height=\"100%%\" rx=\"8\" fill=\"#fff\"/>\n", title)
	label(b, chartMargin, 38, ink, `font-size="19" font-weight="600"`, title)
	caption := fmt.Sprintf("%.60s · %d jobs · %d processors", source, r.Jobs, r.Processors)
	if r.NoLimits {
		caption += " · time limits hidden"
	}
	label(b, chartMargin, 60, faintInk, "", caption)
	for i, measure := range Measures {
		left := chartMargin + i%panelsInRow*panelWidth
		top := panelsTop + i/panelsInRow*panelHeight
		r.drawPanel(b, left, top, measure)
	}
	b.WriteString("</svg>\n")
	return b.Bytes()
}

func (r *Report) drawPanel(b *bytes.Buffer, left, top int, measure Measure) {
	label(b, left, top, ink, `font-weight="600"`, measure.Title)
	var highest float64
	for _, result := range r.Results {
		value, _ := measure.Of(result)
		highest = max(highest, value)
	}
	for i, result := range r.Results {
		value, text := measure.Of(result)
		baseline := top + (i+1)*barPitch
		width := 0
		if value > 0 {
			width = max(1, int(value/highest*longestBar))
		}
		label(b, left, baseline, faintInk, "", result.Policy)
		fmt.Fprintf(b, `<rect x="%d" y="%d" width="%d" height="18" fill="%s"/>`+"\n", left+nameWidth, baseline-14, width, colours[result.Policy])
		label(b, left+nameWidth+width+6, baseline, ink, "", text)
	}
}

func label(b *bytes.Buffer, x, y int, colour, attributes, text string) {
	fmt.Fprintf(b, `<text x="%d" y="%d" fill="%s" %s>`, x, y, colour, attributes)
	_ = xml.EscapeText(b, []byte(text)) // a buffer takes every write
	b.WriteString("</text>\n")
}
