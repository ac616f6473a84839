package stored

import (
	"fmt"
	"slices"
	"strings"
	"unique"

	"google.golang.org/protobuf/proto"

	berthv1 "github.com/berth/berth/api/berth/v1"
	storedv1 "github.com/berth/berth/internal/api/berth/stored/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/report"
)

// Decoder gathers stored records. The zero Decoder has none.
type Decoder struct {
	Records cluster.Records
	specs   specDecoder
	// Nearly all records are of these kinds, whose messages are far larger than they are.
	job      storedv1.Job
	instance storedv1.Instance
	event    berthv1.Event
}

// Add takes one record. They may come in any order.
func (d *Decoder) Add(key string, value []byte) (err error) {
	into := &d.Records
	read := func(m proto.Message) bool {
		err = proto.Unmarshal(value, m)
		return err == nil
	}
	switch is := func(prefix string) bool { return strings.HasPrefix(key, prefix) }; {
	case is(instanceKey):
		if m := &d.instance; read(m) {
			into.Instances = appendMany(into.Instances, decodeInstance(m))
		}
	case is(jobKey):
		if m := &d.job; read(m) {
			into.Jobs = appendMany(into.Jobs, decodeJob(m))
		}
	case is(specKey):
		var r cluster.SpecRecord
		r, err = d.specs.decode(value)
		into.Specs = appendMany(into.Specs, r)
	case is(eventKey):
		if m := &d.event; read(m) {
			into.Events = appendMany(into.Events, decodeEvent(m))
		}
	case is(nodeKey):
		if m := (&storedv1.Node{}); read(m) {
			into.Nodes = append(into.Nodes, decodeNode(m))
		}
	case is(nodeEditKey):
		if m := (&storedv1.NodeEdit{}); read(m) {
			into.NodeEdits = append(into.NodeEdits, decodeNodeEdit(m))
		}
	case is(attributeKey):
		if m := (&storedv1.AttributeSet{}); read(m) {
			into.Attributes = append(into.Attributes, decodeAttributes(m))
		}
	case is(ownerKey):
		if m := (&storedv1.Owner{}); read(m) {
			into.Owners = append(into.Owners, decodeOwner(m))
		}
	case is(teamKey):
		if m := (&storedv1.Team{}); read(m) {
			into.Teams = append(into.Teams, &cluster.TeamRecord{Name: m.Name, Share: int(m.Share)})
		}
	case is(usageKey):
		if m := (&storedv1.Usage{}); read(m) {
			into.Usage = append(into.Usage, decodeUsage(m))
		}
	case is(countersKey):
		if m := (&storedv1.Counters{}); read(m) {
			into.Counters = decodeCounters(m)
			into.Reservations = append(into.Reservations, decodeFormat1Reservation(m)...)
		}
	case is(reservedKey):
		if m := (&storedv1.Reservation{}); read(m) {
			into.Reservations = append(into.Reservations, decodeReservation(m))
		}
	case is(mixKey):
		if m := (&berthv1.Mix{}); read(m) {
			mix, fault := wire.DecodeMix(m)
			into.Mix, err = &mix, fault
		}
	case is(demandKey):
		if m := (&storedv1.Demand{}); read(m) {
			r := cluster.DemandRecord{ID: m.Id}
			r.Demand, err = wire.DecodeDemand(m.Demand)
			into.Demands = append(into.Demands, r)
		}
	case is(pricesKey):
		if m := (&storedv1.Prices{}); read(m) {
			into.Prices = m.Prices
		}
	default:
		err = fmt.Errorf("no record has such a key")
	}
	if err != nil {
		return fmt.Errorf("reading the stored record %q: %w", key, err)
	}
	return nil
}

// appendMany doubles a full list. append grows a long one by a quarter, and so would copy it five times over.
func appendMany[T any](list []T, item T) []T {
	if len(list) == cap(list) {
		list = slices.Grow(list, len(list))
	}
	return append(list, item)
}

func decodeEvent(m *berthv1.Event) report.Event {
	event := wire.DecodeEvent(m)
	event.Actor, event.Action = unique.Make(event.Actor).Value(), unique.Make(event.Action).Value()
	return event
}
