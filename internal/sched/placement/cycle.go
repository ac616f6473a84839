package placement

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/affinity"
)

// cycleSearch follows the labels that waiting requests require of one another.
type cycleSearch struct {
	engine   *Engine
	question *Question
	notes    []string
	// budget bounds the requests looked at, as the queue may be very long.
	budget int
}

func (ex *explainer) newCycleSearch() *cycleSearch {
	return &cycleSearch{engine: ex.Engine, question: ex.Question, notes: []string{}, budget: 200_000}
}

func (ex *explainer) cycles() *cycleSearch {
	s := ex.newCycleSearch()
	req := ex.Request
	for _, wanted := range s.unmet(req) {
		provider, cycle := s.provider(wanted, []*Request{req})
		switch {
		case provider != nil:
			s.notes = append(s.notes, fmt.Sprintf("%s would bring %s, but is waiting too", provider.job.Name, brief(wanted.String())))
		case len(cycle) == 1:
			s.notes = append(s.notes, fmt.Sprintf("%s requires its own label %s, so no first instance can start; use together to put them in one domain, or prefer-with",
				req.job.Name, brief(wanted.String())))
		case len(cycle) > 1:
			var names []string
			for _, member := range append(cycle, cycle[0]) {
				names = append(names, member.job.Name)
			}
			s.notes = append(s.notes, fmt.Sprintf("a cycle of required affinity, %s, keeps each from starting first; use prefer-with on one side, or one job with together",
				strings.Join(names, " -> ")))
		default:
			s.notes = append(s.notes, "no running instance has "+brief(wanted.String()))
		}
	}
	return s
}

// awaited reports whether waiting work that is not itself stuck in a cycle would match wanted.
func (s *cycleSearch) awaited(wanted affinity.Selector) bool {
	provider, _ := s.provider(wanted, []*Request{s.question.Request})
	return provider != nil
}

// unmet lists the labels that req cannot start without and that nothing running has.
func (s *cycleSearch) unmet(req *Request) (list []affinity.Selector) {
	absent := func(c *counter) bool {
		for range s.engine.matching(c.match) {
			return false
		}
		return true
	}
	for _, c := range req.shape.dynamic {
		list = append(list, c.requires(req, absent)...)
	}
	return list
}

// provider finds a waiting request that matches wanted and does not wait for any
// of path. Failing that, it returns a cycle, if it met one.
func (s *cycleSearch) provider(wanted affinity.Selector, path []*Request) (provider *Request, cycle []*Request) {
	const mostCandidates, deepest = 16, 16
	if i := slices.IndexFunc(path, func(req *Request) bool { return req.matches(wanted) }); i >= 0 {
		cycle = slices.Clone(path[i:])
	}
	if s.question.Waiting == nil || len(path) > deepest {
		return nil, cycle
	}
	var candidates []*Request
	for req := range s.question.Waiting {
		s.engine.step(50)
		s.budget--
		if s.budget < 0 {
			break
		}
		if req.matches(wanted) && !slices.ContainsFunc(path, func(p *Request) bool { return p.job.Name == req.job.Name }) {
			candidates = append(candidates, req)
		}
	}
	slices.SortFunc(candidates, func(a, b *Request) int {
		return cmp.Or(strings.Compare(a.job.Name, b.job.Name), a.Shape().compare(b.Shape()))
	})
	for _, req := range candidates[:min(len(candidates), mostCandidates)] {
		stuck := false
		for _, next := range s.unmet(req) {
			p, c := s.provider(next, append(path, req))
			if p == nil && c != nil {
				stuck, cycle = true, c
			}
		}
		if !stuck {
			return req, nil
		}
	}
	return nil, cycle
}
