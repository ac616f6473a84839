package affinity

import (
	"errors"
	"fmt"

	"github.com/berth/berth/internal/input/scalar"
)

// Kind says what a rule looks at.
type Kind string

// The kinds of rule. Neither sees the other's keys.
const (
	Resource Kind = "RESOURCE" // the node's attributes
	Instance Kind = "INSTANCE" // the labels of the instances in the node's domain
)

// Type says how strongly a rule attracts or repels.
type Type string

// The types of rule.
const (
	Required      Type = "REQUIRED"
	RequiredAnti  Type = "REQUIRED_ANTI"
	Preferred     Type = "PREFERRED"
	PreferredAnti Type = "PREFERRED_ANTI"
)

// NodeScope is the default scope, in which each node is a domain.
const NodeScope = "node"

// Rule says where an instance must, should or must not run. Rules of one kind
// and type are ORed.
type Rule struct {
	Kind     Kind     `json:"kind"`
	Type     Type     `json:"type"`
	Selector Selector `json:"operators"`
	// Scope is the attribute, such as rack, whose values are the domains of an
	// instance rule. Empty means NodeScope.
	Scope string `json:"scope,omitempty"`
	// Mutual makes a not-with rule keep later instances away from its owner too.
	Mutual bool `json:"mutual,omitempty"`
}

var words = []struct {
	word string
	kind Kind
	typ  Type
}{
	{"on", Resource, Required},
	{"not-on", Resource, RequiredAnti},
	{"prefer-on", Resource, Preferred},
	{"prefer-not-on", Resource, PreferredAnti},
	{"with", Instance, Required},
	{"not-with", Instance, RequiredAnti},
	{"prefer-with", Instance, Preferred},
	{"prefer-not-with", Instance, PreferredAnti},
}

// Words lists the eight words that name a kind and type in flags and files,
// from "on" to "prefer-not-with".
func Words() []string {
	list := make([]string, len(words))
	for i, w := range words {
		list[i] = w.word
	}
	return list
}

// Word is the one of [Words] for the rule's kind and type, or "" if either is wrong.
func (r Rule) Word() string {
	for _, w := range words {
		if w.kind == r.Kind && w.typ == r.Type {
			return w.word
		}
	}
	return ""
}

// Text is the selector and scope, as [ParseRule] reads them.
func (r Rule) Text() string {
	if r.Scope == "" || r.Scope == NodeScope {
		return r.Selector.String()
	}
	return r.Selector.String() + " @" + r.Scope
}

// String is the word and the text: "not-with app=db @rack".
func (r Rule) String() string { return r.Word() + " " + r.Text() }

// Check says what is wrong with the rule, if anything.
func (r Rule) Check() error {
	switch {
	case r.Kind != Resource && r.Kind != Instance:
		return fmt.Errorf("%q is not a kind; use RESOURCE or INSTANCE", r.Kind)
	case r.Word() == "":
		return fmt.Errorf("%q is not a type; use REQUIRED, REQUIRED_ANTI, PREFERRED or PREFERRED_ANTI", r.Type)
	case r.Kind == Resource && r.Scope != "":
		return fmt.Errorf("%q looks at one node's attributes, so it has no scope; drop the scope, or use a with rule", r.Word())
	case r.Mutual && (r.Kind != Instance || r.Type != RequiredAnti):
		return errors.New("only a not-with rule can be mutual; drop mutual")
	}
	if r.Scope != "" {
		if err := scalar.CheckName(r.Scope); err != nil {
			return fmt.Errorf("scope: %w", err)
		}
	}
	return r.Selector.Check(r.Kind)
}
