package wire

import (
	"google.golang.org/protobuf/types/known/durationpb"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/fleet"
)

// EncodeSnapshot converts a snapshot.
func EncodeSnapshot(s fleet.Snapshot) *berthv1.Snapshot {
	m := &berthv1.Snapshot{
		Types:   EncodeTypes(s.Types),
		Nodes:   Each(s.Nodes, EncodeNodeSpec),
		Jobs:    Each(s.Jobs, EncodeJob),
		Running: Each(s.Running, encodeRunning),
		Mix:     EncodeMix(s.Mix),
		Users:   s.Users,
	}
	for _, r := range s.Reservations {
		m.Reservations = append(m.Reservations, &berthv1.Snapshot_Reservation{Job: r.Job, Nodes: r.Nodes, FreeFor: durationpb.New(r.FreeFor)})
	}
	return m
}

// DecodeSnapshot undoes EncodeSnapshot.
func DecodeSnapshot(m *berthv1.Snapshot) (s fleet.Snapshot, err error) {
	s.Types, s.Users = DecodeTypes(m.GetTypes()), m.GetUsers()
	for _, r := range m.GetReservations() {
		s.Reservations = append(s.Reservations, fleet.Reservation{Job: r.Job, Nodes: r.Nodes, FreeFor: r.FreeFor.AsDuration()})
	}
	if s.Nodes, err = DecodeNodeSpecs(m.GetNodes()); err != nil {
		return s, err
	}
	if s.Jobs, err = DecodeJobs(m.GetJobs()); err != nil {
		return s, err
	}
	if s.Running, err = tryEach("running", m.GetRunning(), decodeRunning); err != nil {
		return s, err
	}
	s.Mix, err = DecodeMix(m.GetMix())
	return s, err
}

func encodeRunning(r fleet.Running) *berthv1.Snapshot_Running {
	m := &berthv1.Snapshot_Running{Node: r.Node, Job: r.Job, Index: EncodeOptional(r.Index), Devices: EncodeDevices(r.Devices), Lost: r.Lost, Stopping: r.Stopping}
	m.NodeShare = encodeNodeShare(r.NodeShare)
	if r.Age != 0 {
		m.Age = durationpb.New(r.Age)
	}
	if r.Spec != nil {
		m.Spec = EncodeJob(*r.Spec)
	}
	return m
}

func decodeRunning(m *berthv1.Snapshot_Running) (fleet.Running, error) {
	r := fleet.Running{Node: m.Node, Job: m.Job, Index: DecodeOptional(m.Index), Devices: DecodeDevices(m.Devices), Lost: m.Lost}
	r.NodeShare = DecodeResources(m.NodeShare)
	r.Age, r.Stopping = m.GetAge().AsDuration(), m.Stopping
	if m.Spec == nil {
		return r, nil
	}
	spec, err := DecodeJob(m.Spec)
	r.Spec = &spec
	return r, err
}

// EncodeMix converts what the thrifty strategy has learned.
func EncodeMix(mix fleet.Mix) *berthv1.Mix {
	return &berthv1.Mix{Seen: mix.Seen, Demands: Each(mix.Demands, EncodeDemand)}
}

// EncodeDemand converts one demand of a mix.
func EncodeDemand(d fleet.Demand) *berthv1.Mix_Demand {
	return &berthv1.Mix_Demand{
		Resources: EncodeResources(d.Resources), Rules: Each(d.Rules, EncodeRule),
		Tolerate: d.Tolerate, Count: d.Count, Price: d.Price,
	}
}

// DecodeDemand undoes EncodeDemand.
func DecodeDemand(d *berthv1.Mix_Demand) (fleet.Demand, error) {
	rules, err := tryEach("rules", d.GetRules(), DecodeRule)
	return fleet.Demand{
		Resources: DecodeResources(d.GetResources()), Rules: rules,
		Tolerate: d.GetTolerate(), Count: d.GetCount(), Price: d.GetPrice(),
	}, err
}

// DecodeMix undoes EncodeMix.
func DecodeMix(m *berthv1.Mix) (fleet.Mix, error) {
	demands, err := tryEach("demands", m.GetDemands(), DecodeDemand)
	return fleet.Mix{Seen: m.GetSeen(), Demands: demands}, err
}
