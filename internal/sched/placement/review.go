package placement

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/input/spelling"
	"github.com/berth/berth/job"
)

// warning is something in a job that, on this fleet, probably does not mean what
// its author thinks.
type warning struct {
	text string
	// respell, if it has a text, corrects a near miss.
	respell edit
	// refusal is set if the job should not be accepted as it is.
	refusal bool
	// rule is the position, among the job's affinities, of the rule that a refusal is for.
	rule int
}

// ruleError is a fault in a rule. Its text quotes the operator, and so leaves out the field.
type ruleError struct{ field *job.FieldError }

func (e ruleError) Error() string { return e.field.Err.Error() }
func (e ruleError) Unwrap() error { return e.field }

func texts(warnings []warning) []string {
	list := []string{}
	for _, w := range warnings {
		list = append(list, w.text)
	}
	return distinct(list)
}

// reviewer looks for warnings.
type reviewer struct{ *index }

// Review looks at a job as it is submitted. The error is for a comparison that
// could be read two ways, or none.
func (e *Engine) Review(j *job.Job) ([]string, error) {
	warnings := reviewer{&e.index}.warnings(j, nil, false)
	for _, r := range j.Affinities {
		for _, o := range r.Selector {
			if i := slices.IndexFunc(o.Values, func(v string) bool { return strings.Contains(v, ",") }); i >= 0 {
				warnings = append(warnings, warning{text: fmt.Sprintf("%s: %q is one value, comma and all; list values apart to match either", o.Key, brief(o.Values[i]))})
			}
		}
		if r.Kind == affinity.Instance && r.Type == affinity.RequiredAnti && matchesNothing(r.Selector) {
			warnings = append(warnings, warning{text: fmt.Sprintf("'%s' matches an empty node, and so rules it out; to keep away from instances that match, use limits with max: 0", brief(r.String()))})
		}
	}
	if len(warnings) == 0 {
		return nil, nil
	}
	for _, d := range warnings {
		if d.refusal {
			return nil, ruleError{&job.FieldError{Field: fmt.Sprintf("affinities[%d]", d.rule), Err: errors.New(d.text)}}
		}
	}
	return texts(warnings), nil
}

// CheckComparisons refuses a node selector as Review would a rule.
func (e *Engine) CheckComparisons(selector affinity.Selector) error {
	_, err := e.Review(&job.Job{Affinities: []affinity.Rule{{Kind: affinity.Resource, Type: affinity.Required, Selector: selector}}})
	return err
}

// warnings looks for near misses, and for keys and scopes that no node has. With
// hardOnly it looks only at what can keep an instance from being placed.
func (rv reviewer) warnings(j *job.Job, phrases *Phrases, hardOnly bool) (list []warning) {
	const mostWarnings = 8
	for i := range j.Affinities {
		r := &j.Affinities[i]
		if hardOnly && r.Type != affinity.Required && !j.PreferredAntiOtherLabels || len(list) >= mostWarnings || phrases.ofRule(i).Text != "" {
			continue
		}
		for k, o := range r.Selector {
			rv.step(50 + 10*len(o.Values))
			if r.Kind == affinity.Resource {
				list = rv.checkAttribute(list, r, o, site{i, k})
			} else {
				list = rv.checkLabel(list, j, o, site{i, k})
			}
		}
	}
	for i := range j.Affinities {
		scope := j.Affinities[i].Scope
		if rv.lacksScope(scope) {
			list = append(list, rv.checkScope(scope, func(m *Mend) *string { return &m.Job.Affinities[i].Scope }))
		}
	}
	for i, l := range j.Limits {
		if rv.lacksScope(l.Per) {
			list = append(list, rv.checkScope(l.Per, func(m *Mend) *string { return &m.Job.Limits[i].Per }))
		}
	}
	for i, s := range j.Spread {
		if (!hardOnly || s.MaxSkew > 0) && rv.lacksScope(s.Over) {
			list = append(list, rv.checkScope(s.Over, func(m *Mend) *string { return &m.Job.Spread[i].Over }))
		}
	}
	for i, scope := range j.Pack {
		if !hardOnly && rv.lacksScope(scope) {
			list = append(list, rv.checkScope(scope, func(m *Mend) *string { return &m.Job.Pack[i] }))
		}
	}
	if rv.lacksScope(j.Together) {
		list = append(list, rv.checkScope(j.Together, func(m *Mend) *string { return &m.Job.Together }))
	}
	if len(j.Resources.Named) > 0 {
		list = rv.checkResources(list, j)
	}
	return list
}

func (rv reviewer) lacksScope(scope string) bool {
	if scopeKey(scope) == fleet.NodeID {
		return false
	}
	c := rv.column(scope)
	return c == nil || c.holders == 0
}

func (rv reviewer) checkScope(scope string, field func(*Mend) *string) warning {
	text, near := rv.missingKey(scope)
	if near == "" {
		return warning{text: text + ", so that scope has no domains; give nodes that attribute"}
	}
	return warning{text: text, respell: edit{writeFor(near, scope), func(m *Mend) { *field(m) = near }}}
}

func (rv reviewer) checkAttribute(list []warning, r *affinity.Rule, o affinity.Operator, at site) []warning {
	c := rv.column(o.Key)
	switch {
	case c == nil || c.holders == 0:
		text, near := rv.missingKey(o.Key)
		if near != "" {
			return append(list, warning{text: text, respell: edit{writeFor(near, o.Key), func(m *Mend) { at.in(m).Key = near }}})
		}
		if !isNegative(o.Op) && !isAnti(groupOf(r)) && len(rv.byID) > 0 {
			return append(list, warning{text: text})
		}
	case isComparison(o.Op):
		return rv.checkComparison(list, c, o, at)
	case c.typ == fleet.String:
		for i, text := range o.Values[:min(len(o.Values), 8)] {
			if c.values[text] != nil {
				continue
			}
			near, ok := rv.searchOnce(slip{affinity.Resource, o.Key, text}, len(c.values), func() (string, bool) {
				if near, ok := nearValue(text, c.values); ok {
					return near, true
				}
				return fullValue(text, c)
			})
			if ok {
				list = append(list, warning{
					text:    fmt.Sprintf("no node has %s=%q; %s %q", o.Key, text, have(c.values[near].nodes.Count()), near),
					respell: respellValue(i, text, near, at),
				})
			}
		}
	}
	return list
}

func (rv reviewer) checkComparison(list []warning, c *column, o affinity.Operator, at site) []warning {
	operand := o.Values[0]
	read := reading{text: operand}
	as := read.comparedAs(c.typ)
	isReadable := read.is(as)
	rv.step(read.effort(as))
	if as == "" {
		return append(list, warning{
			text: fmt.Sprintf("%s: %q is a STRING, so %s could be a number or a version; write v%s for a version, or give it a type with 'berth attr retype %s NUMBER' (or VERSION)",
				o, o.Key, operand, operand, o.Key),
			respell: respellValue(0, operand, "v"+operand, at), refusal: true, rule: at.rule,
		})
	}
	if !isReadable {
		return append(list, warning{text: fmt.Sprintf("%s: %q is a %s, and %q is not; write one, or change the type with 'berth attr retype'", o, o.Key, as, operand), refusal: true, rule: at.rule})
	}
	index := c.ordered(as, &rv.meter)
	if index.unreadableNodes > 0 {
		nodes, example := index.unreadableNodes, index.unreadable[0].text
		list = append(list, warning{text: fmt.Sprintf("%s cannot match %s whose %s is no %s, such as %q", o, plural(nodes, "node"), o.Key, as, brief(example))})
	}
	return list
}

func (rv reviewer) checkLabel(list []warning, j *job.Job, o affinity.Operator, at site) []warning {
	// A job that names its own label has spelt it twice.
	own := func(key, value string) bool {
		return key == job.NameLabel && value == j.Name || slices.ContainsFunc(j.Labels, func(label string) bool {
			k, v := job.SplitLabel(label)
			return k == key && (value == "" || v == value)
		})
	}
	values := rv.labelled(o.Key)
	if values == nil && !own(o.Key, "") {
		near, ok := rv.searchOnce(slip{affinity.Instance, "", o.Key}, len(rv.labels), func() (string, bool) { return nearValue(o.Key, rv.labels) })
		if !ok {
			near, ok = spelling.Nearest(o.Key, slices.Values([]string{job.NameLabel}))
		}
		if ok && near != guardKey && near != portKey {
			return append(list, warning{
				text:    fmt.Sprintf("no instance has the label %q; some have %q", o.Key, near),
				respell: edit{writeFor(near, o.Key), func(m *Mend) { at.in(m).Key = near }},
			})
		}
		c := rv.columns[o.Key]
		if c != nil && c.holders > 0 {
			return append(list, warning{text: fmt.Sprintf("no instance has the label %q, but nodes have such an attribute; on and not-on test those", o.Key)})
		}
	}
	for i, text := range o.Values[:min(len(o.Values), 8)] {
		if values[text] != nil || own(o.Key, text) {
			continue
		}
		near, ok := rv.searchOnce(slip{affinity.Instance, o.Key, text}, len(values), func() (string, bool) { return nearValue(text, values) })
		if ok {
			list = append(list, warning{
				text:    fmt.Sprintf("no instance has the label %s:%s; some have %s:%s", o.Key, text, o.Key, near),
				respell: respellValue(i, text, near, at),
			})
		}
	}
	return list
}

func (rv reviewer) checkResources(list []warning, j *job.Job) []warning {
	for _, name := range slices.Sorted(maps.Keys(j.Resources.Named)) {
		if rv.offering[name] != nil || len(rv.byID) == 0 || j.Resources.Named[name] == 0 {
			continue
		}
		rv.step(500 + 200*len(rv.spare))
		text := fmt.Sprintf("no node has the resource %q", name)
		if near, ok := spelling.Nearest(name, maps.Keys(rv.spare)); ok && near != idleGPU {
			text += fmt.Sprintf("; some have %q", near)
		}
		list = append(list, warning{text: text})
	}
	return list
}
