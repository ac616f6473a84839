package stored

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/wire"
)

// appendInstance writes a storedv1.Instance field by field, by the numbers in stored.proto. A gang
// stores 100,000 in one commit while others wait, and proto.Marshal takes several times as long.
func appendInstance(to []byte, r *cluster.InstanceRecord) []byte {
	var scratch [64]byte
	outcome := message(scratch[:0]).
		varint(1, uint64(wire.EncodeState(r.State()))).
		text(2, r.Reason).
		varint(3, uint64(r.ExitCode)).
		flag(4, r.Exited).
		flag(5, r.Unschedulable)
	m := message(to).
		varint(1, r.ID).
		varint(2, r.Job).
		varint(3, uint64(r.Version)).
		varint(4, uint64(r.Index)).
		bytes(5, outcome).
		text(6, r.Node)
	for _, d := range r.Devices {
		m = m.bytes(7, message(scratch[:0]).text(1, d.Resource).text(2, d.Name))
	}
	m = m.instant(8, r.Created).
		instant(9, r.Started).
		instant(10, r.Ended).
		instant(11, r.Queued).
		instant(12, r.SilentSince).
		varint(13, r.Replaces).
		varint(45, r.Follows).
		varint(46, uint64(r.Declines)).
		text(82, r.ProbeSays).
		varint(14, uint64(r.Failures))
	if len(r.Ports) > 0 {
		for _, name := range slices.Sorted(maps.Keys(r.Ports)) {
			m = m.bytes(90, message(scratch[:0]).text(1, name).varint(2, uint64(r.Ports[name])))
		}
	}
	if r.AvoidDevices != nil {
		m = m.text(63, r.AvoidDevices.Node)
		for _, d := range r.AvoidDevices.Devices {
			m = m.bytes(64, message(scratch[:0]).text(1, d.Resource).text(2, d.Name))
		}
	}
	for _, node := range r.Avoid {
		m = m.text(15, node)
	}
	return m.bytes(16, encodeStanding(scratch[:], r.Standing)).
		varint(17, uint64(r.Stop)).
		flag(18, r.Wait == cluster.ForPredecessors).
		flag(19, r.Wait == cluster.ForBackoff).
		flag(20, r.Wait == cluster.ForResume).
		flag(21, r.Role == cluster.Successor).
		flag(22, r.Role == cluster.Predecessor).
		flag(23, r.Phase == cluster.Abandoned).
		flag(24, r.Kill).
		instant(25, r.KillAt).
		varint(26, uint64(r.LostOutput)).
		instant(27, r.PlacedAt).
		varint(28, uint64(r.PeakMemory)).
		varint(29, uint64(r.CPUTime)).
		flag(60, r.Wait == cluster.ForRelease).
		flag(61, r.Wait == cluster.ForAdmission).
		varint(62, uint64(r.Retried)).
		varint(32, uint64(r.NodeShare.CPU)).
		varint(33, uint64(r.NodeShare.Memory)).
		flag(36, r.Wait == cluster.ForVictims).
		packed(37, r.Awaits).
		varint(80, uint64(r.Readiness)).
		flag(81, r.Role == cluster.Newcomer).
		flag(38, r.Requeued)
}

// message is a protobuf message being written. Each method appends a field, unless its value is zero.
type message []byte

func (m message) varint(field protowire.Number, value uint64) message {
	if value == 0 {
		return m
	}
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), value)
}

func (m message) flag(field protowire.Number, value bool) message {
	return m.varint(field, protowire.EncodeBool(value))
}

func (m message) packed(field protowire.Number, values []uint64) message {
	var list []byte
	for _, value := range values {
		list = protowire.AppendVarint(list, value)
	}
	return m.bytes(field, list)
}

func (m message) instant(field protowire.Number, value cluster.Instant) message {
	if value == 0 {
		return m
	}
	return protowire.AppendFixed64(protowire.AppendTag(m, field, protowire.Fixed64Type), uint64(value))
}

// text mends bytes that are not UTF-8, as such a record could not be read back.
func (m message) text(field protowire.Number, value string) message {
	if value == "" {
		return m
	}
	return protowire.AppendString(protowire.AppendTag(m, field, protowire.BytesType), strings.ToValidUTF8(value, "\uFFFD"))
}

func (m message) bytes(field protowire.Number, value []byte) message {
	if len(value) == 0 {
		return m
	}
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), value)
}
