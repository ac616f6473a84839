package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// Below diskFloor nothing is written, because etcd ends the process when a write fails.
	diskFloor = 32 << 20
	// Below diskReserve, or past three quarters of the quota, Room returns an error.
	diskReserve = 96 << 20

	measureEvery   = 2 * time.Second
	reclaimTimeout = 2 * time.Minute
)

// Room returns an ErrFull when the store is nearly full. Commit still works, and
// what is left is meant for the changes that end work or free space.
func (w *Writer) Room() error {
	if err := w.nearlyFull.Load(); err != nil {
		return *err
	}
	return nil
}

// maintain keeps the log short and etcd small, for the length of the term.
func (w *Writer) maintain() {
	ticker := time.NewTicker(measureEvery)
	defer ticker.Stop()
	for {
		select {
		case <-w.term.Done():
			return
		case <-w.wake:
		case <-ticker.C:
		}
		w.measure()
		if !w.mergeDue() && w.Room() == nil {
			continue
		}
		w.awaitLull()
		if err := w.merge(w.term); err != nil && w.term.Err() == nil {
			w.store.log.Warn("cannot merge the store's log", "error", err)
			pause(w.term, measureEvery)
		}
		w.compactAndShrink()
	}
}

// compactAndShrink drops etcd's history where it may, and gives the disk back if most of the embedded database is unused.
func (w *Writer) compactAndShrink() {
	s := w.store
	_, err := s.compact(w.term)
	if err == nil && s.etcd != nil {
		db := s.etcd.Server.Backend()
		if db.Size() > 2*db.SizeInUse()+min(64<<20, s.config.Quota/4) && s.checkDisk(diskFloor+db.SizeInUse()) == nil {
			err = s.etcd.Server.Defragment()
		}
	}
	_, shared := errors.AsType[sharedError](err)
	if err != nil && !shared && w.term.Err() == nil {
		s.log.Warn("cannot compact the store", "error", err)
	}
	w.measure()
}

func (w *Writer) measure() {
	s := w.store
	err := s.checkDisk(diskReserve)
	used, quota := s.usage(w.term)
	if err == nil && used > quota/4*3 {
		err = fmt.Errorf("%w: %s holds %d MiB of its quota of %d MiB, and keeps the rest for running work; stop jobs or remove nodes, or %s",
			ErrFull, s.place(), used>>20, quota>>20, s.quotaAdvice())
	}
	was := w.nearlyFull.Swap(&err)
	if err != nil && (was == nil || *was == nil) {
		s.log.Warn("refusing new work", "error", err)
	}
}

// usage returns zeros if no member answers.
func (s *Store) usage(ctx context.Context) (used, quota int64) {
	if s.etcd != nil {
		return s.etcd.Server.Backend().SizeInUse(), s.config.Quota
	}
	if s.client.ActiveConnection() == nil { // a simulated etcd has no quota
		return 0, 0
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	status, err := etcdserverpb.NewMaintenanceClient(s.client.ActiveConnection()).Status(ctx, &etcdserverpb.StatusRequest{})
	if err != nil || status.DbSizeQuota <= 0 { // before 3.6, etcd does not tell its quota
		return 0, 0
	}
	return status.DbSizeInUse, status.DbSizeQuota
}

func (s *Store) checkDisk(want int64) error {
	if len(s.config.Endpoints) > 0 {
		return nil
	}
	// A disk that cannot be measured is taken to have room.
	if free, err := s.freeDisk(); err == nil && free < want {
		return fmt.Errorf("%w: the disk of %s has %d MiB free and needs %d; free some space, and Berth goes on by itself",
			ErrFull, s.place(), free>>20, want>>20)
	}
	return nil
}

func (s *Store) errOverQuota() error {
	return fmt.Errorf("%w: %s has reached its quota; running work goes on; %s", ErrFull, s.place(), s.quotaAdvice())
}

// quotaAdvice tells an admin what to do about a quota that is running out.
func (s *Store) quotaAdvice() string {
	if len(s.config.Endpoints) == 0 {
		return "raise the quota with --store-quota"
	}
	why := s.sharing.Load()
	if why != nil && *why != "" {
		return fmt.Sprintf("make room with etcdctl's 'compact', 'defrag' and 'alarm disarm', which Berth leaves undone because %s; from then on, %s", *why, why.fix())
	}
	return "raise the quota with etcd's --quota-backend-bytes"
}

// compact drops etcd's history, or returns a sharedError that says why it may not.
func (s *Store) compact(ctx context.Context) (revision int64, err error) {
	s.compacting.Lock()
	defer s.compacting.Unlock()
	ctx, cancel := context.WithTimeout(ctx, reclaimTimeout)
	defer cancel()
	defer func() { s.noteSharing(err) }()
	if revision, err = s.compactable(ctx); err != nil {
		return 0, err
	}
	_, err = s.client.Compact(ctx, revision, clientv3.WithCompactPhysical())
	switch {
	case errors.Is(err, rpctypes.ErrCompacted):
		return revision, nil
	case errors.Is(err, rpctypes.ErrPermissionDenied):
		return 0, errNotPermitted
	}
	return revision, err
}

// reclaim is the way back from etcd's alarm: drop history, shrink the file, disarm.
// It touches no record, so any server may do it.
func (s *Store) reclaim(ctx context.Context) error {
	s.reclaiming.Lock()
	defer s.reclaiming.Unlock()
	ctx, cancel := context.WithTimeout(ctx, reclaimTimeout)
	defer cancel()
	revision, err := s.compact(ctx)
	if _, ok := errors.AsType[sharedError](err); ok {
		return s.errOverQuota()
	}
	if err == nil {
		// Even a file that could not be shrunk may be within a quota that has been raised.
		err = cmp.Or(s.shrink(ctx, revision), s.disarm(ctx))
	}
	if err != nil {
		return fmt.Errorf("%w (making room failed: %w)", s.errOverQuota(), err)
	}
	return nil
}

// shrink rewrites etcd's whole file, so a store that stays full does not repeat it until something has changed.
func (s *Store) shrink(ctx context.Context, revision int64) error {
	if revision == s.shrunk {
		return nil
	}
	if err := s.defragment(ctx); err != nil {
		return err
	}
	s.shrunk = revision
	return nil
}

func (s *Store) defragment(ctx context.Context) error {
	if s.etcd != nil {
		if err := s.checkDisk(diskFloor + s.etcd.Server.Backend().SizeInUse()); err != nil {
			return err
		}
		return s.etcd.Server.Defragment() // the in-process client's would panic
	}
	var errs []error
	for _, endpoint := range s.config.Endpoints {
		// A member that is down would hold up the others.
		askCtx, cancel := context.WithTimeout(ctx, askTimeout)
		_, err := s.client.Status(askCtx, endpoint)
		cancel()
		if err == nil {
			_, err = s.client.Defragment(ctx, endpoint)
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// disarm leaves alone any alarm that is not about space.
func (s *Store) disarm(ctx context.Context) error {
	list, err := s.client.AlarmList(ctx)
	if err != nil {
		return err
	}
	for _, alarm := range list.Alarms {
		if alarm.Alarm == etcdserverpb.AlarmType_NOSPACE {
			if _, err := s.client.AlarmDisarm(ctx, (*clientv3.AlarmMember)(alarm)); err != nil {
				return err
			}
		}
	}
	return nil
}
