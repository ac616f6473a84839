// Package oracle is what tests check the engine against: the placement rules, written out as
// plainly as they can be, one node and one instance at a time. It shares no
// code with the engine, and only tests may import it.
package oracle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/job"
)

// World is a cluster.
type World struct {
	Nodes        []fleet.Node
	Running      []Instance
	Reservations []Reservation
}

// Instance is something that holds room.
type Instance struct {
	Job     *job.Job
	Node    string
	Devices map[string][]string
	// Share is the CPU and memory that it holds beyond its request.
	Share job.Resources
	// Lost instances have no labels and no rules.
	Lost bool
}

// Clone returns a world whose lists can be changed.
func (w *World) Clone() *World {
	return &World{slices.Clone(w.Nodes), slices.Clone(w.Running), w.Reservations}
}

// Node finds a node.
func (w *World) Node(id string) *fleet.Node {
	for i := range w.Nodes {
		if w.Nodes[i].ID == id {
			return &w.Nodes[i]
		}
	}
	return nil
}

func attribute(n *fleet.Node, key string) (found fleet.Attribute, ok bool) {
	if key == "NODE_ID" {
		return fleet.Attribute{Value: n.ID, Type: fleet.String}, true
	}
	for _, a := range n.Attributes {
		prefix, named := strings.CutSuffix(key, a.Name)
		if named && (prefix == a.Owner.Prefix() || prefix == "" && (!ok || a.Owner == fleet.OwnerAdmin)) {
			found, ok = a, true
		}
	}
	return found, ok
}

func domain(n *fleet.Node, scope string) (string, bool) {
	if scope == "" || scope == "node" {
		return n.ID, true
	}
	a, ok := attribute(n, scope)
	return a.Value, ok
}

// neighbours lists the labelled instances in n's domain, if it has one.
func (w *World) neighbours(n *fleet.Node, scope string) (list []Instance, ok bool) {
	own, ok := domain(n, scope)
	if !ok {
		return nil, false
	}
	for _, in := range w.Running {
		if other, ok := domain(w.Node(in.Node), scope); ok && other == own && !in.Lost {
			list = append(list, in)
		}
	}
	return list, true
}

func labels(j *job.Job) []string { return append([]string{"berth.job:" + j.Name}, j.Labels...) }

func holds(op affinity.Op, there, listed bool) bool {
	switch op {
	case affinity.Exists:
		return there
	case affinity.NotExists:
		return !there
	case affinity.In:
		return listed
	case affinity.NotIn:
		return there && !listed
	default:
		return !listed
	}
}

func poolMatches(pool []string, s affinity.Selector) bool {
	for _, o := range s {
		there, listed := false, false
		for _, label := range pool {
			key, value, _ := strings.Cut(label, ":")
			if key == o.Key {
				there, listed = true, listed || slices.Contains(o.Values, value)
			}
		}
		if !holds(o.Op, there, listed) {
			return false
		}
	}
	return true
}

// NodeMatches tests a selector on a node's attributes.
func NodeMatches(n *fleet.Node, s affinity.Selector) bool {
	for _, o := range s {
		a, there := attribute(n, o.Key)
		var ok bool
		switch o.Op {
		case affinity.GT, affinity.GE, affinity.LT, affinity.LE:
			order, comparable := compare(a, o.Values[0])
			ok = there && comparable && map[affinity.Op]bool{affinity.GT: order > 0, affinity.GE: order >= 0, affinity.LT: order < 0, affinity.LE: order <= 0}[o.Op]
		default:
			ok = holds(o.Op, there, there && slices.ContainsFunc(o.Values, func(v string) bool { return equal(a, v) }))
		}
		if !ok {
			return false
		}
	}
	return true
}

func isAnti(t affinity.Type) bool { return t == affinity.RequiredAnti || t == affinity.PreferredAnti }

func (w *World) ruleMatches(n *fleet.Node, r affinity.Rule) bool {
	if r.Kind == affinity.Resource {
		return NodeMatches(n, r.Selector)
	}
	neighbours, ok := w.neighbours(n, r.Scope)
	if !ok {
		return isAnti(r.Type)
	}
	var pool []string
	for _, in := range neighbours {
		pool = append(pool, labels(in.Job)...)
	}
	return poolMatches(pool, r.Selector)
}

// group gives the size of one of j's groups, its first rule that matches n (or -1), and whether it is satisfied.
func (w *World) group(j *job.Job, n *fleet.Node, kind affinity.Kind, t affinity.Type) (size, first int, satisfied bool) {
	first = -1
	for _, r := range j.Affinities {
		if r.Kind == kind && r.Type == t {
			if first < 0 && w.ruleMatches(n, r) {
				first = size
			}
			size++
		}
	}
	return size, first, size == 0 || isAnti(t) == (first < 0)
}

func matchOrOwn(match affinity.Selector, j *job.Job) affinity.Selector {
	if len(match) > 0 {
		return match
	}
	return affinity.Selector{{Op: affinity.In, Key: "berth.job", Values: []string{j.Name}}}
}

func (w *World) count(n *fleet.Node, scope string, match affinity.Selector) (count int, ok bool) {
	neighbours, ok := w.neighbours(n, scope)
	for _, in := range neighbours {
		if poolMatches(labels(in.Job), match) {
			count++
		}
	}
	return count, ok
}

func (w *World) isEligible(j *job.Job, n *fleet.Node) bool {
	_, _, on := w.group(j, n, affinity.Resource, affinity.Required)
	_, _, notOn := w.group(j, n, affinity.Resource, affinity.RequiredAnti)
	team, dedicated := attribute(n, "berth.dedicated")
	for _, port := range j.Ports {
		if slices.Contains(n.TakenPorts, port) {
			return false
		}
	}
	if j.Image != nil && !runsImage(n, j.Image) {
		return false
	}
	return on && notOn && !n.Down && !n.Cordoned && (!n.External || len(j.Command) == 0) && (!dedicated || slices.Contains(j.Tolerate, team.Value))
}

func runsImage(n *fleet.Node, image *job.Image) bool {
	hasBuild := n.Platform == "" || len(image.Platforms) == 0 || slices.Contains(image.Platforms, n.Platform)
	return !n.External && n.NoImages == "" && hasBuild
}

// Broken names a hard condition that keeps an instance of j off n, or is "".
// Ahead lets it use reserved room.
func (w *World) Broken(j *job.Job, n *fleet.Node, ahead bool) string {
	if !w.isEligible(j, n) {
		return "the node's state or attributes"
	}
	if !w.hasRoom(j, n, ahead) {
		return "room"
	}
	for _, in := range w.Running {
		if in.Node == n.ID && !in.Lost && sharePort(j, in.Job) {
			return "a port"
		}
	}
	if _, ok := domain(n, j.Together); !ok {
		return "together"
	}
	for _, kind := range []affinity.Kind{affinity.Resource, affinity.Instance} {
		for _, t := range []affinity.Type{affinity.Required, affinity.RequiredAnti, affinity.Preferred, affinity.PreferredAnti} {
			hard := t == affinity.Required || t == affinity.RequiredAnti || j.PreferredAntiOtherLabels
			_, _, satisfied := w.group(j, n, kind, t)
			if hard && !satisfied {
				return fmt.Sprint(kind, " ", t)
			}
		}
	}
	itself := func(match affinity.Selector) int {
		if poolMatches(labels(j), match) {
			return 1
		}
		return 0
	}
	for _, l := range j.Limits {
		match := matchOrOwn(l.Match, j)
		if count, ok := w.count(n, l.Per, match); !ok || count < l.Min || l.Max != nil && count+itself(match) > *l.Max {
			return "a limit"
		}
	}
	for _, s := range j.Spread {
		if s.MaxSkew == 0 {
			continue
		}
		match := matchOrOwn(s.Match, j)
		here, ok := w.count(n, s.Over, match)
		for i := 0; ok && here+itself(match) > s.MaxSkew && i < len(w.Nodes); i++ {
			there, counts := w.count(&w.Nodes[i], s.Over, match)
			if counts && w.isEligible(j, &w.Nodes[i]) {
				ok = here+itself(match)-there <= s.MaxSkew
			}
		}
		if !ok {
			return "a hard spread"
		}
	}
	if w.isGuarded(j, n) {
		return "a mutual rule"
	}
	if !ahead && w.isKeptOut(j, n) {
		return "a reservation"
	}
	return ""
}

func (w *World) isGuarded(j *job.Job, n *fleet.Node) bool {
	for _, owner := range w.Running {
		shares := func(scope string) bool {
			here, ok := domain(n, scope)
			there, has := domain(w.Node(owner.Node), scope)
			return ok && has && here == there && !owner.Lost
		}
		for _, r := range owner.Job.Affinities {
			if r.Mutual && poolMatches(labels(j), r.Selector) && shares(r.Scope) {
				return true
			}
		}
		for _, l := range owner.Job.Limits {
			match := matchOrOwn(l.Match, owner.Job)
			if l.Mutual && poolMatches(labels(j), match) && shares(l.Per) {
				count, _ := w.count(n, l.Per, match)
				if count >= *l.Max {
					return true
				}
			}
		}
	}
	return false
}

func sharePort(a, b *job.Job) bool {
	for _, first := range a.Ports {
		for _, second := range b.Ports {
			if first == second && first != 0 {
				return true
			}
		}
	}
	return false
}
