package wire

import (
	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/report"
)

// EncodeType converts an attribute's type.
func EncodeType(t fleet.Type) berthv1.Attribute_Type { return encodeWord[berthv1.Attribute_Type](t) }

// DecodeType undoes EncodeType.
func DecodeType(t berthv1.Attribute_Type) fleet.Type { return decodeWord[fleet.Type](t) }

// EncodeTypes converts types by name.
func EncodeTypes(types map[string]fleet.Type) map[string]berthv1.Attribute_Type {
	return eachValue(types, EncodeType)
}

// DecodeTypes undoes EncodeTypes.
func DecodeTypes(m map[string]berthv1.Attribute_Type) map[string]fleet.Type {
	return eachValue(m, DecodeType)
}

// EncodeAttribute converts an attribute.
func EncodeAttribute(a fleet.Attribute) *berthv1.Attribute {
	return &berthv1.Attribute{Name: a.Name, Value: a.Value, Type: EncodeType(a.Type), Owner: string(a.Owner)}
}

// DecodeAttribute undoes EncodeAttribute.
func DecodeAttribute(m *berthv1.Attribute) fleet.Attribute {
	return fleet.Attribute{Name: m.GetName(), Value: m.GetValue(), Type: DecodeType(m.GetType()), Owner: fleet.Owner(m.GetOwner())}
}

// EncodeChange converts a change of attributes.
func EncodeChange(c fleet.Change) *berthv1.Change {
	return &berthv1.Change{
		Operation: string(c.Operation),
		Nodes: Each(c.Nodes, func(n fleet.NodeAttributes) *berthv1.NodeAttributes {
			return &berthv1.NodeAttributes{Node: n.Node, Where: n.Where, Attributes: Each(n.Attributes, EncodeAttribute)}
		}),
		FailOnUnknownNodes: c.FailOnUnknownNodes,
	}
}

// DecodeChange undoes EncodeChange.
func DecodeChange(m *berthv1.Change) fleet.Change {
	return fleet.Change{
		Operation: fleet.Operation(m.GetOperation()),
		Nodes: Each(m.GetNodes(), func(n *berthv1.NodeAttributes) fleet.NodeAttributes {
			return fleet.NodeAttributes{Node: n.GetNode(), Where: n.GetWhere(), Attributes: Each(n.GetAttributes(), DecodeAttribute)}
		}),
		FailOnUnknownNodes: m.GetFailOnUnknownNodes(),
	}
}

// EncodeHolder converts a holder of attributes.
func EncodeHolder(h report.Holder) *berthv1.Holder {
	return &berthv1.Holder{Node: h.Node, Known: h.Known, Attributes: Each(h.Attributes, EncodeAttribute)}
}

// DecodeHolder undoes EncodeHolder.
func DecodeHolder(m *berthv1.Holder) report.Holder {
	return report.Holder{Node: m.GetNode(), Known: m.GetKnown(), Attributes: listed(Each(m.GetAttributes(), DecodeAttribute))}
}

// EncodeEvent converts an event.
func EncodeEvent(e report.Event) *berthv1.Event {
	return &berthv1.Event{
		Seq: e.Seq, Time: EncodeTime(e.Time), Actor: e.Actor, Action: e.Action, Node: e.Node, Job: e.Job, Detail: e.Detail,
		Changes: Each(e.Changes, func(c report.AttributeChange) *berthv1.AttributeChange {
			return &berthv1.AttributeChange{Name: c.Name, Owner: string(c.Owner), Type: EncodeType(c.Type), Old: c.Old, New: c.New, Reported: c.Reported}
		}),
	}
}

// DecodeEvent undoes EncodeEvent.
func DecodeEvent(m *berthv1.Event) report.Event {
	return report.Event{
		Seq: m.GetSeq(), Time: DecodeTime(m.GetTime()), Actor: m.GetActor(), Action: m.GetAction(),
		Node: m.GetNode(), Job: m.GetJob(), Detail: m.GetDetail(),
		Changes: listed(Each(m.GetChanges(), func(c *berthv1.AttributeChange) report.AttributeChange {
			return report.AttributeChange{Name: c.Name, Owner: fleet.Owner(c.Owner), Type: DecodeType(c.Type), Old: c.Old, New: c.New, Reported: c.Reported}
		})),
	}
}
