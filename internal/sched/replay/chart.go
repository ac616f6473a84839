package replay

import (
	"bytes"
	"cmp"
	"fmt"
	"html"
	"math"
	"slices"
	"strings"

	"github.com/berth/berth/job"
)

const (
	chartWidth, chartHeight = 920, 470
	plotTop, plotBottom     = 112.0, 410.0
	ink, faintInk, gridInk  = "#1f2937", "#6b7280", "#e5e7eb"
)

// colours stay apart for colour-blind readers.
var colours = map[job.Strategy]string{job.StrategyThrifty: "#0072b2", job.StrategyPack: "#d55e00", job.StrategySpread: "#009e73"}

// panel is one plot: where it is across the page, and the ranges that it shows.
type panel struct {
	*bytes.Buffer
	id, title   string
	left, right float64
	// from and to are demands, and low and high allocations.
	from, to, low, high float64
}

// SVG draws allocation against demand, whole and close up on the end, where
// strategies differ. The picture needs no other file. Source names the trace.
func (r *Report) SVG(source string) []byte {
	const title = "GPU allocated as demand arrives"
	b := &bytes.Buffer{}
	fmt.Fprintf(b, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="system-ui, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif" font-size="12">`+"\n", chartWidth, chartHeight)
	fmt.Fprintf(b, "<title>%s</title>\n<rect width=\"100%%\" height=\"100%%\" rx=\"8\" fill=\"#fff\"/>\n", title)
	label(b, 28, 38, ink, `font-size="19" font-weight="600"`, title)
	name := []rune(source)
	if len(name) > 48 {
		source = string(name[:47]) + "…"
	}
	method := "the pods as listed"
	if len(r.Seeds) == 1 {
		method = fmt.Sprintf("seed %d", r.Seeds[0])
	} else if len(r.Seeds) > 1 {
		method = fmt.Sprintf("mean and range of %d seeds", len(r.Seeds))
	}
	label(b, 28, 60, faintInk, `font-size="13"`, fmt.Sprintf("%s · %d nodes · %d GPUs · %s", source, r.Nodes, r.GPUs, method))

	end := max(r.Demand, 1)
	top := min(100, math.Ceil(end/10)*10)
	nearFrom := math.Floor(min(end, 100)*0.75/5) * 5
	whole := panel{Buffer: b, id: "whole", title: "Allocated, of GPU capacity", left: 68, right: 390, to: end, high: top}
	near := panel{Buffer: b, id: "near", title: "Close up", left: 462, right: 780, from: nearFrom, to: end, low: top, high: top}
	for _, result := range r.Results {
		lowest := result.Curve[int(near.from)].Lowest
		near.low = min(near.low, math.Floor(lowest/5)*5, top-5)
	}
	fmt.Fprintf(b, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" fill="#f3f4f6"/>`+"\n",
		whole.x(near.from), plotTop, whole.right-whole.x(near.from), whole.y(near.low)-plotTop)
	whole.draw(r.Results)
	near.draw(r.Results)
	near.labelLines(r.Results)
	b.WriteString("</svg>\n")
	return b.Bytes()
}

func label(b *bytes.Buffer, x, y float64, colour, attributes, text string) {
	text = strings.Map(func(r rune) rune {
		if r < ' ' || r == 0xfffe || r == 0xffff { // XML has no way to write these
			return '\ufffd'
		}
		return r
	}, text)
	fmt.Fprintf(b, `<text x="%.1f" y="%.1f" fill="%s" %s>%s</text>`+"\n", x, y, colour, attributes, html.EscapeString(text))
}

func (p panel) x(demand float64) float64 {
	return p.left + (demand-p.from)/(p.to-p.from)*(p.right-p.left)
}

func (p panel) y(allocated float64) float64 {
	return plotBottom - (allocated-p.low)/(p.high-p.low)*(plotBottom-plotTop)
}

// ticks lists up to eight round numbers in a range.
func ticks(low, high float64) (list []float64) {
	step := math.Pow(10, max(0, math.Floor(math.Log10((high-low)/7))))
	for _, factor := range []float64{1, 2, 5, 10} {
		if (high-low)/(step*factor) <= 7 {
			step *= factor
			break
		}
	}
	for at := math.Ceil(low/step) * step; at <= high; at += step {
		list = append(list, at)
	}
	return list
}

func (p panel) draw(results []Result) {
	label(p.Buffer, p.left-40, plotTop-18, ink, `font-weight="600"`, p.title)
	for _, at := range ticks(p.low, p.high) {
		fmt.Fprintf(p, `<path d="M%.1f %.1fH%.1f" stroke="%s"/>`+"\n", p.left, p.y(at), p.right, gridInk)
		label(p.Buffer, p.left-8, p.y(at)+4, faintInk, `text-anchor="end"`, fmt.Sprintf("%.0f%%", at))
	}
	for _, at := range ticks(p.from, p.to) {
		fmt.Fprintf(p, `<path d="M%.1f %.1fv5" stroke="%s"/>`+"\n", p.x(at), plotBottom, faintInk)
		label(p.Buffer, p.x(at), plotBottom+19, faintInk, `text-anchor="middle"`, fmt.Sprintf("%.0f%%", at))
	}
	fmt.Fprintf(p, `<path d="M%.1f %.1fH%.1f" stroke="%s"/>`+"\n", p.left, plotBottom, p.right, faintInk)
	label(p.Buffer, (p.left+p.right)/2, plotBottom+40, faintInk, `text-anchor="middle"`, "Demand arrived, of GPU capacity")

	fmt.Fprintf(p, `<clipPath id="%s"><rect x="%.1f" y="%.1f" width="%.1f" height="%.1f"/></clipPath>`+"\n", p.id, p.left, plotTop-2, p.right-p.left, plotBottom-plotTop+2)
	fmt.Fprintf(p, `<g clip-path="url(#%s)" fill="none" stroke-linejoin="round">`+"\n", p.id)
	full := min(p.to, 100)
	fmt.Fprintf(p, `<polyline points="%s" stroke="%s" stroke-dasharray="3 4"/>`+"\n",
		p.line([]Point{{Demand: p.from}, {Demand: full}, {Demand: p.to}}, func(at Point) float64 { return min(at.Demand, 100) }), faintInk)
	// The first strategy is drawn last, so it is on top.
	for _, result := range slices.Backward(results) {
		curve := result.Curve[int(p.from):]
		colour := colours[result.Strategy]
		back := slices.Clone(curve)
		slices.Reverse(back)
		fmt.Fprintf(p, `<polygon points="%s %s" fill="%s" opacity="0.16"/>`+"\n",
			p.line(curve, func(at Point) float64 { return at.Lowest }), p.line(back, func(at Point) float64 { return at.Highest }), colour)
		fmt.Fprintf(p, `<polyline points="%s" stroke="%s" stroke-width="2.2"/>`+"\n", p.line(curve, func(at Point) float64 { return at.Allocated }), colour)
	}
	p.WriteString("</g>\n")
}

func (p panel) line(curve []Point, height func(Point) float64) string {
	pairs := make([]string, len(curve))
	for i, at := range curve {
		pairs[i] = fmt.Sprintf("%.1f,%.1f", p.x(at.Demand), p.y(height(at)))
	}
	return strings.Join(pairs, " ")
}

// labelLines names each line at its end, and keeps the labels apart.
func (p panel) labelLines(results []Result) {
	const spacing = 17
	last := func(r Result) float64 { return r.Curve[len(r.Curve)-1].Allocated }
	y := p.y(min(p.to, 100))
	label(p.Buffer, p.right+12, y+4, faintInk, `font-size="13"`, "no waste")
	highestFirst := slices.SortedStableFunc(slices.Values(results), func(a, b Result) int { return cmp.Compare(last(b), last(a)) })
	for _, r := range highestFirst {
		y = max(y+spacing, p.y(last(r)))
		fmt.Fprintf(p, `<circle cx="%.1f" cy="%.1f" r="3.5" fill="%s"/>`+"\n", p.right, p.y(last(r)), colours[r.Strategy])
		label(p.Buffer, p.right+12, y+4, colours[r.Strategy], `font-size="13" font-weight="600"`, fmt.Sprintf("%s %.1f%%", r.Strategy, last(r)))
	}
}
