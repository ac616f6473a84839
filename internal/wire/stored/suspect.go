package stored

import (
	storedv1 "github.com/berth/berth/internal/api/berth/stored/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/sched/placement"
	"github.com/berth/berth/internal/wire"
)

func encodeSuspect(s cluster.Suspect) *storedv1.Suspect {
	return &storedv1.Suspect{
		Node: s.Spot.Node, Resource: s.Spot.Device.Resource, Device: s.Spot.Device.Name,
		Failures: int64(s.Failures), Rounds: int64(s.Rounds), Until: int64(s.Until), CheckAt: int64(s.CheckAt), Confirmed: s.Confirmed,
	}
}

func decodeSuspect(m *storedv1.Suspect) cluster.Suspect {
	return cluster.Suspect{
		Spot:     placement.Spot{Node: m.Node, Device: placement.Device{Resource: m.Resource, Name: m.Device}},
		Failures: int(m.Failures), Rounds: int(m.Rounds), Until: cluster.Instant(m.Until), CheckAt: cluster.Instant(m.CheckAt), Confirmed: m.Confirmed,
	}
}

func encodeSuspicion(s cluster.Suspicion) *storedv1.Suspicion {
	reports := wire.Each(s.Reports, func(r cluster.FailureReport) *storedv1.Suspicion_Report {
		return &storedv1.Suspicion_Report{Owner: r.Owner, Job: r.Job, At: int64(r.At)}
	})
	return &storedv1.Suspicion{Resource: s.Device.Resource, Device: s.Device.Name, Reports: reports, Until: int64(s.Until)}
}

func decodeSuspicion(m *storedv1.Suspicion) cluster.Suspicion {
	reports := wire.Each(m.Reports, func(r *storedv1.Suspicion_Report) cluster.FailureReport {
		return cluster.FailureReport{Owner: r.Owner, Job: r.Job, At: cluster.Instant(r.At)}
	})
	return cluster.Suspicion{Device: placement.Device{Resource: m.Resource, Name: m.Device}, Reports: reports, Until: cluster.Instant(m.Until)}
}
