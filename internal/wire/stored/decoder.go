package stored

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"unique"

	"google.golang.org/protobuf/proto"

	berthv1 "github.com/berth/berth/api/berth/v1"
	storedv1 "github.com/berth/berth/internal/api/berth/stored/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/grow"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/report"
)

// Decoder gathers stored records. The zero Decoder has none.
type Decoder struct {
	records cluster.Records
	// Nearly all records are of these kinds. They are put by, and then decoded side by side.
	jobs, specs, instances, events []encoded
}

type encoded struct {
	key   string
	value []byte
}

// Add takes one record, and may keep value. They may come in any order.
func (d *Decoder) Add(key string, value []byte) (err error) {
	into := &d.records
	read := func(m proto.Message) bool {
		err = proto.Unmarshal(value, m)
		return err == nil
	}
	switch is := func(prefix string) bool { return strings.HasPrefix(key, prefix) }; {
	case is(instanceKey):
		d.instances = grow.Append(d.instances, encoded{key, value})
	case is(jobKey):
		d.jobs = grow.Append(d.jobs, encoded{key, value})
	case is(specKey):
		d.specs = grow.Append(d.specs, encoded{key, value})
	case is(eventKey):
		d.events = grow.Append(d.events, encoded{key, value})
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
	return errReading(key, err)
}

func errReading(key string, err error) error {
	if err != nil {
		return fmt.Errorf("reading the stored record %q: %w", key, err)
	}
	return nil
}

// Records returns all that has been added, and empties d.
func (d *Decoder) Records() (cluster.Records, error) {
	all := *d
	*d = Decoder{}
	r := &all.records
	var faults [4]error
	var kinds sync.WaitGroup
	kinds.Go(func() { r.Specs, faults[0] = decodeEach(all.specs, new(specDecoder).decode) })
	kinds.Go(func() {
		r.Instances, faults[1] = decodeEach(all.instances, through(&storedv1.Instance{}, decodeInstance))
	})
	kinds.Go(func() { r.Jobs, faults[2] = decodeEach(all.jobs, through(&storedv1.Job{}, decodeJob)) })
	kinds.Go(func() { r.Events, faults[3] = decodeEach(all.events, through(&berthv1.Event{}, decodeEvent)) })
	kinds.Wait()
	return *r, cmp.Or(faults[:]...)
}

// through reads every value into the one message m, which is far larger than most of them.
func through[M proto.Message, T any](m M, convert func(M) T) func([]byte) (T, error) {
	return func(value []byte) (record T, err error) {
		if err := proto.Unmarshal(value, m); err != nil {
			return record, err
		}
		return convert(m), nil
	}
}

// decodeEach uses list up.
func decodeEach[T any](list []encoded, decode func([]byte) (T, error)) (records []T, err error) {
	records = make([]T, len(list))
	for i, e := range list {
		list[i] = encoded{}
		if records[i], err = decode(e.value); err != nil {
			return nil, errReading(e.key, err)
		}
	}
	return records, nil
}

func decodeEvent(m *berthv1.Event) report.Event {
	event := wire.DecodeEvent(m)
	event.Actor, event.Action = unique.Make(event.Actor).Value(), unique.Make(event.Action).Value()
	return event
}
