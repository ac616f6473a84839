package placement

import (
	"slices"
	"strings"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/sched/compact"
	"github.com/berth/berth/internal/sched/placement/nodeset"
)

func (q *terms) compileImage(j *compact.Job) {
	if j.Image == nil {
		return
	}
	q.static = append(q.static, runsImages{})
	if len(j.Image.Platforms) > 0 {
		q.static = append(q.static, &hasBuild{platforms: j.Image.Platforms})
	}
}

// runsImages holds unless the node's agent has said why it cannot.
type runsImages struct{ conditionDefaults }

func (runsImages) traits() traits {
	return traits{order: orderImage, implicit: true, onlyAtStart: true}
}

func (runsImages) narrow(ix *index, _ *Request, set nodeset.Dense) { set.AndNot(ix.withoutImages) }

func (runsImages) admitsEveryNode(ix *index) bool { return ix.withoutImages.Empty() }

func (runsImages) admits(_ *index, _ *Request, n *node) bool { return n.spec.NoImages == "" }

func (c runsImages) keepAttainable(ix *index, req *Request, set nodeset.Dense, _ func(affinity.Selector) bool) {
	c.narrow(ix, req, set)
}

func (runsImages) text(*Request) string { return "able to run images" }

// blame quotes one node, as what it lacks is what to install. That is the first of those that got this far.
func (runsImages) blame(f *funnel, at int) string {
	var first *node
	for i := range f.checks[at].failing.All() {
		f.index.step(10 + 3*at)
		n := f.index.nodes[i]
		failedEarlier := slices.ContainsFunc(f.checks[:at], func(c check) bool { return c.failing.Has(i) })
		if !failedEarlier && (first == nil || n.spec.ID < first.spec.ID) {
			first = n
		}
		if first != nil && f.index.sorted == len(f.index.nodes) {
			break
		}
	}
	return "unable to run images (" + first.spec.ID + ": " + first.spec.NoImages + ")"
}

func (runsImages) failure(_ *index, _ *Request, n *node) string {
	return "cannot run images: " + n.spec.NoImages
}

// hasBuild holds unless the node states a platform that is not one of the image's.
type hasBuild struct {
	conditionDefaults
	platforms []string
}

func (*hasBuild) traits() traits { return traits{order: orderImage, implicit: true, onlyAtStart: true} }

func (c *hasBuild) narrow(ix *index, _ *Request, set nodeset.Dense) {
	for platform, nodes := range ix.platforms {
		ix.meter.Spend(10*len(c.platforms) + nodes.Words())
		if !slices.Contains(c.platforms, platform) {
			nodes.DropFrom(set)
		}
	}
}

func (c *hasBuild) admits(_ *index, _ *Request, n *node) bool {
	return n.spec.Platform == "" || slices.Contains(c.platforms, n.spec.Platform)
}

func (c *hasBuild) keepAttainable(ix *index, req *Request, set nodeset.Dense, _ func(affinity.Selector) bool) {
	c.narrow(ix, req, set)
}

func (c *hasBuild) text(*Request) string {
	return "a platform of the image: " + strings.Join(c.platforms, ", ")
}

func (c *hasBuild) blame(*funnel, int) string {
	return "of a platform that the image has no build for (it has " + strings.Join(c.platforms, ", ") + ")"
}

func (c *hasBuild) failure(_ *index, _ *Request, n *node) string {
	return "the image has no build for " + n.spec.Platform + ", only for " + strings.Join(c.platforms, ", ")
}
