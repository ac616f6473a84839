package kube

import "slices"

// Variant is a pod after a change, and the words for that change.
type Variant struct {
	Text string
	// Option is the same for the variants that change one option, in one spread or in all.
	Option string
	Pod    *Pod
}

// spreadOption is a change that stops a spread from counting domains that its pod cannot use.
type spreadOption struct {
	// action and effect go before and after the name of the spread.
	action, effect string
	applies        func(Spread) bool
	apply          func(*Spread)
}

var spreadOptions = []spreadOption{
	{
		action:  "set nodeTaintsPolicy: Honor in",
		effect:  ", so that tainted nodes do not count",
		applies: func(s Spread) bool { return !s.HonorTaints },
		apply:   func(s *Spread) { s.HonorTaints = true },
	},
	{
		action:  "set nodeAffinityPolicy: Honor in",
		effect:  ", so that only its own nodes count",
		applies: func(s Spread) bool { return s.IgnoreAffinity },
		apply:   func(s *Spread) { s.IgnoreAffinity = false },
	},
	{
		action:  "drop minDomains from",
		applies: func(s Spread) bool { return s.MinDomains > 1 },
		apply:   func(s *Spread) { s.MinDomains = 0 },
	},
}

// SpreadVariants are the changes that keep p's hard spreads, and stop them from
// counting domains that p cannot use. Those to one spread come before those to all.
func (p *Pod) SpreadVariants() []Variant {
	var variants []Variant
	for _, option := range spreadOptions {
		var changed []int
		for i, s := range p.Spec.Spreads {
			if s.MaxSkew > 0 && option.applies(s) {
				changed = append(changed, i)
				variants = append(variants, p.variant(option, "the spread over "+s.TopologyKey, i))
			}
		}
		if len(changed) > 1 {
			variants = append(variants, p.variant(option, "each spread", changed...))
		}
	}
	return variants
}

// variant applies option to the spreads at the indexes, which subject names.
func (p *Pod) variant(option spreadOption, subject string, indexes ...int) Variant {
	spec := *p.Spec
	spec.Spreads = slices.Clone(spec.Spreads)
	for _, i := range indexes {
		option.apply(&spec.Spreads[i])
	}
	return Variant{Text: option.action + " " + subject + option.effect, Option: option.action, Pod: p.WithSpec(spec)}
}
