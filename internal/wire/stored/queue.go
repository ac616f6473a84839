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

func decodeReservation(m *storedv1.Reservation) cluster.ReservationRecord {
	reservation := sched.Reservation{Nodes: m.Nodes, Made: m.Made, Until: m.Until, Sure: m.Sure, Firm: m.Firm}
	return cluster.ReservationRecord{Job: m.Job, Version: int(m.Version), Reservation: reservation}
}

// decodeFormat1Reservation gives the one that was kept with the counters, or none.
func decodeFormat1Reservation(m *storedv1.Counters) []cluster.ReservationRecord {
	if m.ReservedFor == 0 {
		return nil
	}
	return []cluster.ReservationRecord{{Job: m.ReservedFor, Reservation: sched.Reservation{Nodes: m.Reserved}}}
}

func encodeAccount(r sched.Record) *storedv1.Account {
	runs := wire.Each(r.Runs, func(run sched.Run) *storedv1.Account_Run {
		return &storedv1.Account_Run{Program: run.Program, Script: uint32(run.Script), Size: run.Size, Limit: int64(run.Limit), Took: int64(run.Took)}
	})
	return &storedv1.Account{Used: r.Used, At: r.At, Runs: runs, CapsJob: r.CapsJob, CapsVersion: int64(r.CapsVersion)}
}

func decodeAccount(m *storedv1.Account) sched.Record {
	runs := wire.Each(m.GetRuns(), func(run *storedv1.Account_Run) sched.Run {
		return sched.Run{Program: run.Program, Script: uint8(run.Script), Size: run.Size, Limit: time.Duration(run.Limit), Took: time.Duration(run.Took)}
	})
	return sched.Record{Used: m.GetUsed(), At: m.GetAt(), Runs: runs, CapsJob: m.GetCapsJob(), CapsVersion: int(m.GetCapsVersion())}
}
