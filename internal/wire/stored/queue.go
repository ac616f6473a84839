package stored

import (
	"time"

	storedv1 "github.com/berth/berth/internal/api/berth/stored/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/sched"
	"github.com/berth/berth/internal/wire"
)

func encodeReservation(r cluster.ReservationRecord) *storedv1.Reservation {
	return &storedv1.Reservation{Job: r.Job, Version: int64(r.Version), Nodes: r.Nodes, Made: r.Made, Until: r.Until, Sure: r.Sure, Firm: r.Firm}
}

func decodeReservations(m *storedv1.Counters) []cluster.ReservationRecord {
	if m.ReservedFor != 0 {
		return []cluster.ReservationRecord{{Job: m.ReservedFor, Reservation: sched.Reservation{Nodes: m.Reserved}}}
	}
	return wire.Each(m.Reservations, func(r *storedv1.Reservation) cluster.ReservationRecord {
		reservation := sched.Reservation{Nodes: r.Nodes, Made: r.Made, Until: r.Until, Sure: r.Sure, Firm: r.Firm}
		return cluster.ReservationRecord{Job: r.Job, Version: int(r.Version), Reservation: reservation}
	})
}

func encodeAccount(r sched.Record) *storedv1.Account {
	return &storedv1.Account{Used: r.Used, At: r.At, Runs: wire.Each(r.Runs, func(run sched.Run) *storedv1.Account_Run {
		return &storedv1.Account_Run{Program: run.Program, Size: run.Size, Limit: int64(run.Limit), Took: int64(run.Took)}
	})}
}

func decodeAccount(m *storedv1.Account) sched.Record {
	return sched.Record{Used: m.GetUsed(), At: m.GetAt(), Runs: wire.Each(m.GetRuns(), func(run *storedv1.Account_Run) sched.Run {
		return sched.Run{Program: run.Program, Size: run.Size, Limit: time.Duration(run.Limit), Took: time.Duration(run.Took)}
	})}
}
