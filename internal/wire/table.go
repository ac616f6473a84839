package wire

import (
	"slices"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/report"
)

// EncodeNodeTable writes nodes by column. It leaves much out, so nothing decodes it.
func EncodeNodeTable(nodes []report.Node) *berthv1.NodeTable {
	t := &berthv1.NodeTable{Cpu: &berthv1.NodeTable_Usage{}, Memory: &berthv1.NodeTable_Usage{}, Gpu: &berthv1.NodeTable_Usage{}}
	type column struct {
		*berthv1.NodeTable_Column
		positions map[string]int32
	}
	columns := map[string]column{}
	for row, n := range nodes {
		t.Ids, t.Flags, t.Instances = append(t.Ids, n.ID), append(t.Flags, nodeFlags(n)), append(t.Instances, EncodeInt(n.Instances))
		appendUsage(t.Cpu, n.Capacity.CPU, n.Used.CPU, 1000)
		appendUsage(t.Memory, n.Capacity.Memory, n.Used.Memory, 1)
		appendUsage(t.Gpu, n.Capacity.GPU, n.Used.GPU, 1000)
		for i, a := range n.Owned {
			if i > 0 && n.Owned[i-1].Name == a.Name {
				continue // the other owner's
			}
			c, ok := columns[a.Name]
			if !ok {
				c = column{&berthv1.NodeTable_Column{Name: a.Name, Type: encodeWord[berthv1.Attribute_Type](a.Type)}, map[string]int32{}}
				columns[a.Name], t.Attributes = c, append(t.Attributes, c.NodeTable_Column)
			}
			value := n.Attributes[a.Name]
			cell, ok := c.positions[value]
			if !ok {
				cell = EncodeInt(len(c.Values))
				c.positions[value], c.Values = cell, append(c.Values, value)
			}
			c.Rows, c.Cells = append(c.Rows, EncodeInt(row)), append(c.Cells, cell)
		}
	}
	return t
}

func nodeFlags(n report.Node) (flags int32) {
	isAvoided := slices.ContainsFunc(n.Suspicions, func(s report.Suspicion) bool { return !s.AvoidedUntil.IsZero() })
	for bit, set := range []bool{n.State == report.Down, n.Cordoned, n.Draining, n.External, len(n.Warnings) > 0, n.Fault != "", len(n.CordonedDevices) > 0, isAvoided} {
		if set {
			flags |= 1 << bit
		}
	}
	return flags
}

func appendUsage(u *berthv1.NodeTable_Usage, capacity, used int64, unit float64) {
	u.Capacity, u.Used = append(u.Capacity, float64(capacity)/unit), append(u.Used, float64(used)/unit)
}
