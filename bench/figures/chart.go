package figures

import (
	"fmt"
	"html"
	"math"
	"strings"
)

// Panel is one benchmark in a chart.
type Panel struct {
	Title, Peer string
	Comparisons []Comparison
}

// The layout, in pixels.
const (
	width, margin       = 860, 24
	plotLeft, plotRight = 200.0, 716.0
	headHeight          = 62
	rowHeight           = 26
	footHeight          = 40
)

const style = `text{font:13px system-ui,-apple-system,"Segoe UI",Helvetica,Arial,sans-serif;fill:#1f2328}
.title{font-size:15px;font-weight:600}.note{font-size:12px;fill:#59636e}.ratio{font-weight:600}
.grid{stroke:#e6e9ed}.link{stroke:#c5ccd3;stroke-width:2}.range{fill:none;stroke:#59636e}.berth{fill:#0b62d6}.peer{fill:#fff;stroke:#59636e;stroke-width:2}`

// Chart draws panels as an SVG, over one logarithmic axis. It uses dots, as the
// length of a bar would mean nothing there. Whiskers show the range of the samples.
func Chart(panels []Panel) (string, error) {
	c := chart{least: math.Inf(1), most: math.Inf(-1)}
	height := margin / 2
	for _, p := range panels {
		height += headHeight + rowHeight*len(p.Comparisons) + footHeight
		if len(p.Comparisons) == 0 {
			return "", fmt.Errorf("%s: there are no figures", p.Title)
		}
		for _, x := range p.Comparisons {
			if min(x.Berth.Least, x.Peer.Least) <= 0 {
				return "", fmt.Errorf("%s: %s lacks a figure", p.Title, x.Workload)
			}
			// The slack is for the label beside the outermost dot.
			c.least, c.most = min(c.least, math.Log10(min(x.Berth.Least, x.Peer.Least))-0.35), max(c.most, math.Log10(max(x.Berth.Most, x.Peer.Most))+0.5)
		}
	}
	c.add(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img">`, width, height)
	c.add(`<title>Placements a second: Berth against kube-scheduler</title><style>%s</style>`, style)
	c.add(`<rect width="%d" height="%d" rx="8" fill="#fff"/>`, width, height)
	top := margin / 2
	for _, p := range panels {
		top = c.panel(p, top)
	}
	c.add(`</svg>`)
	return c.svg.String(), nil
}

type chart struct {
	svg strings.Builder
	// least and most are the ends of the axis, as powers of ten.
	least, most float64
}

func (c *chart) add(format string, args ...any) { fmt.Fprintf(&c.svg, format+"\n", args...) }

func (c *chart) text(x float64, y int, class, anchor, text string) {
	c.add(`<text x="%.1f" y="%d" class="%s" text-anchor="%s">%s</text>`, x, y+4, class, anchor, html.EscapeString(text))
}

func (c *chart) dot(x float64, y int, class string) {
	c.add(`<circle cx="%.1f" cy="%d" r="5" class="%s"/>`, x, y, class)
}

func (c *chart) x(rate float64) float64 {
	return plotLeft + (plotRight-plotLeft)*(math.Log10(rate)-c.least)/(c.most-c.least)
}

// panel returns where the next one starts.
func (c *chart) panel(p Panel, top int) int {
	c.text(margin, top+18, "title", "start", p.Title)
	c.text(margin, top+42, "note", "start", "placements a second, log scale")
	c.dot(plotLeft+50, top+42, "berth")
	c.text(plotLeft+61, top+42, "note", "start", "Berth")
	c.dot(plotLeft+120, top+42, "peer")
	c.text(plotLeft+131, top+42, "note", "start", p.Peer)
	c.text(width-margin, top+42, "note", "end", "Berth ÷ peer")
	top += headHeight
	bottom := top + rowHeight*len(p.Comparisons)
	for power := math.Ceil(c.least); power <= c.most; power++ {
		rate := math.Pow(10, power)
		c.add(`<path d="M%.1f %dV%d" class="grid"/>`, c.x(rate), top, bottom)
		c.text(c.x(rate), bottom+12, "note", "middle", Whole(rate))
	}
	for i, x := range p.Comparisons {
		y, low, high := top+rowHeight*i+rowHeight/2, min(x.Berth.Least, x.Peer.Least), max(x.Berth.Most, x.Peer.Most)
		c.text(margin, y, "name", "start", x.Workload)
		c.add(`<path d="M%.1f %dH%.1f" class="link"/>`, c.x(low), y, c.x(high))
		for _, r := range []Range{x.Peer, x.Berth} {
			c.add(`<path d="M%.1f %dv12m0 -6H%.1fm0 -6v12" class="range"/>`, c.x(r.Least), y-6, c.x(r.Most))
		}
		c.dot(c.x(x.Peer.Median), y, "peer")
		c.dot(c.x(x.Berth.Median), y, "berth")
		c.text(c.x(low)-10, y, "note", "end", Whole(min(x.Berth.Median, x.Peer.Median)))
		c.text(c.x(high)+10, y, "note", "start", Whole(max(x.Berth.Median, x.Peer.Median)))
		c.text(width-margin, y, "ratio", "end", Times(x.Berth.Over(x.Peer).Median))
	}
	return bottom + footHeight
}
