package placement

// Phrase words one condition of a job that was translated from other words. It
// changes what explanations say, and never an answer.
type Phrase struct {
	// Text states the condition. If it is empty, Berth's own words are used.
	Text string
	// Failure says how a node fails it, where what the node has would only confuse.
	Failure string
	// Mend says how to do without it. If it is empty, that is not offered.
	Mend string
}

// Phrases has a Phrase at the index of each condition in the job's lists.
type Phrases struct{ Affinities, Limits, Spread []Phrase }

// Reword makes req's explanations use phrases. Call it before req has an allocation.
func (req *Request) Reword(phrases *Phrases) { req.phrases = phrases }

func (p *Phrases) ofRule(index int) Phrase {
	if p == nil || index < 0 || index >= len(p.Affinities) {
		return Phrase{}
	}
	return p.Affinities[index]
}

func (req *Request) phrase(c *condition) Phrase {
	switch p := req.phrases; {
	case p == nil:
	case c.kind == missesRule:
		return p.ofRule(c.rules[0].index)
	case (c.kind == atLeast || c.kind == atMost) && c.counter < len(p.Limits):
		return p.Limits[c.counter]
	case c.kind == withinSkew && c.counter-req.shape.spreads < len(p.Spread):
		return p.Spread[c.counter-req.shape.spreads]
	}
	return Phrase{}
}
