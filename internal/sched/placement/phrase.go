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
	// Source is what the condition was translated from, in a comparable type of the
	// translator's. A [Mend] that does without the condition has it in Waived.
	Source any
}

// Phrases has a Phrase at the index of each condition in the job's lists.
type Phrases struct{ Affinities, Limits, Spread []Phrase }

// Reword makes req's explanations use phrases. Call it before req has an allocation.
func (req *Request) Reword(phrases *Phrases) { req.more().phrases = phrases }

func (p *Phrases) ofRule(index int) Phrase {
	if p == nil || index < 0 || index >= len(p.Affinities) {
		return Phrase{}
	}
	return p.Affinities[index]
}

func (p *Phrases) ofLimit(index int) Phrase {
	if p == nil || index >= len(p.Limits) {
		return Phrase{}
	}
	return p.Limits[index]
}

func (p *Phrases) ofSpread(index int) Phrase {
	if p == nil || index >= len(p.Spread) {
		return Phrase{}
	}
	return p.Spread[index]
}
