// Package stored converts a cluster's records to and from the keys and values
// that the store keeps.
package stored

import (
	"fmt"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	storedv1 "github.com/berth/berth/internal/api/berth/stored/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/wire"
)

// A key is one of these and the record's id.
const (
	countersKey  = "c/c/"
	mixKey       = "c/m/"
	demandKey    = "c/d/"
	pricesKey    = "c/p/"
	nodeKey      = "c/n/"
	nodeEditKey  = "c/f/"
	attributeKey = "c/a/"
	ownerKey     = "c/o/"
	teamKey      = "c/t/"
	usageKey     = "c/u/"
	jobKey       = "c/j/"
	specKey      = "c/s/"
	instanceKey  = "c/i/"
	eventKey     = "c/e/"
	reservedKey  = "c/r/"
)

func numbered(prefix string, id uint64) string {
	return string(strconv.AppendUint(append(make([]byte, 0, 24), prefix...), id, 36))
}

func keyOfSpec(r cluster.SpecRecord) string {
	return numbered(specKey, r.Job) + "/" + strconv.Itoa(r.Version)
}

func keyOfReservation(r cluster.ReservationRecord) string {
	return numbered(reservedKey, r.Job) + "/" + strconv.Itoa(r.Version)
}

func keyOfUsage(r *cluster.UsageRecord) string {
	return numbered(usageKey, uint64(r.Start/cluster.Instant(time.Hour))) + "/" + r.Owner + "/" + r.Team
}

// Encode calls put for each record of d. A nil value deletes its key. put must copy a value to keep it.
func Encode(d cluster.Delta, put func(key string, value []byte)) (err error) {
	value := []byte{}
	write := func(key string, m proto.Message) {
		var fault error
		value, fault = proto.MarshalOptions{}.MarshalAppend(value[:0], m)
		if fault != nil && err == nil {
			err = fmt.Errorf("encoding the record %s: %w", key, fault)
		}
		put(key, value)
	}
	// These come first, as one that is staged and dropped between two flushes is in both lists.
	for _, e := range d.NodeEdits {
		write(numbered(nodeEditKey, e.Number), encodeNodeEdit(e))
	}
	for _, number := range d.Gone.NodeEdits {
		put(numbered(nodeEditKey, number), nil)
	}
	for _, r := range d.Reservations {
		write(keyOfReservation(r), encodeReservation(r))
	}
	for _, r := range d.Gone.Reservations {
		put(keyOfReservation(r), nil)
	}
	for _, id := range d.Gone.Nodes {
		put(nodeKey+id, nil)
	}
	for _, r := range d.Gone.Specs {
		put(keyOfSpec(r), nil)
	}
	for _, r := range d.Gone.Usage {
		put(keyOfUsage(r), nil)
	}
	for prefix, ids := range map[string][]uint64{jobKey: d.Gone.Jobs, instanceKey: d.Gone.Instances, eventKey: d.Gone.Events, demandKey: d.Gone.Demands} {
		for _, id := range ids {
			put(numbered(prefix, id), nil)
		}
	}
	if d.Counters != nil {
		write(countersKey, encodeCounters(d.Counters))
	}
	if d.Mix != nil {
		write(mixKey, wire.EncodeMix(*d.Mix))
	}
	for _, r := range d.Demands {
		write(numbered(demandKey, r.ID), &storedv1.Demand{Id: r.ID, Demand: wire.EncodeDemand(r.Demand)})
	}
	if d.Prices != nil {
		write(pricesKey, &storedv1.Prices{Prices: d.Prices})
	}
	for _, r := range d.Nodes {
		write(nodeKey+r.ID, encodeNode(r))
	}
	for _, set := range d.Attributes {
		if len(set.Attributes) == 0 {
			put(attributeKey+set.Holder, nil)
		} else {
			write(attributeKey+set.Holder, encodeAttributes(set))
		}
	}
	for _, r := range d.Owners {
		write(ownerKey+r.Name, encodeOwner(r))
	}
	for _, r := range d.Teams {
		write(teamKey+r.Name, &storedv1.Team{Name: r.Name, Share: int64(r.Share)})
	}
	for _, r := range d.Usage {
		write(keyOfUsage(r), encodeUsage(r))
	}
	for _, r := range d.Jobs {
		write(numbered(jobKey, r.ID), encodeJob(r))
	}
	for _, r := range d.Specs {
		write(keyOfSpec(r), encodeSpec(r))
	}
	for _, r := range d.Instances {
		value = appendInstance(value[:0], r)
		put(numbered(instanceKey, r.ID), value)
	}
	for _, event := range d.Events {
		write(numbered(eventKey, event.Seq), wire.EncodeEvent(event))
	}
	return err
}
