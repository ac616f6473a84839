package fleet

import (
	"fmt"
	"strings"
)

// Type says how an attribute's values compare. One name has one type in a cluster.
type Type string

// The types. The empty Type inherits the name's type, and is String for a new name.
const (
	String  Type = "STRING"
	Number  Type = "NUMBER"
	Version Type = "VERSION"
)

// ParseType reads a type word in any letter case.
func ParseType(word string) (Type, error) {
	switch t := Type(strings.ToUpper(strings.TrimSpace(word))); t {
	case String, Number, Version:
		return t, nil
	default:
		return "", fmt.Errorf("%q is not a type; use STRING, NUMBER or VERSION", word)
	}
}

// Owner says who set an attribute. Where both set a name, the admin's value wins.
type Owner string

// The owners.
const (
	OwnerNode  Owner = "node"
	OwnerAdmin Owner = "admin"
)

// Prefix is what a rule puts before a name to see only this owner's value.
func (o Owner) Prefix() string {
	if o == OwnerNode {
		return "nm.yarn.io/"
	}
	return "rm.yarn.io/"
}

// Attribute is a name and a value on a node.
type Attribute struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	Type  Type   `json:"type"`
	// Owner is set in what Berth reports. In a cluster file, empty means the admin.
	Owner Owner `json:"owner"`
}

// Operation is what a [Change] does to each node's admin attributes.
type Operation string

// The operations.
const (
	Replace Operation = "replace" // they become the given set; a berth.* that it does not name stays
	Update  Operation = "update"  // the given ones are added or overwritten
	Remove  Operation = "remove"  // the named ones go; each must be there
)

// AllNodes is, as the node of a Remove, every node that has the attribute.
const AllNodes = "*"

// Change alters the admin's attributes on some nodes, all or nothing.
type Change struct {
	Operation Operation
	Nodes     []NodeAttributes
	// FailOnUnknownNodes refuses a node that the cluster does not know. Otherwise
	// its attributes are kept until it joins.
	FailOnUnknownNodes bool
}

// NodeAttributes is one node's part of a [Change].
type NodeAttributes struct {
	// Node is an id, or else a host name or IP address, which names every node on that host.
	Node string
	// Where, in place of Node, is the text of a selector that picks nodes.
	Where      string
	Attributes []Attribute
}
