// Package uploads keeps the archives that jobs start in, as files in a server's data directory.
//
// They are not in etcd, which is made for small values and would hold each in memory. The
// cluster has only a digest in each job's spec, so nothing counts references: now and then
// the leader lists what its jobs name, and removes the rest ([Store.Sweep]). An upload comes
// before its job, so one that has been used within the last few minutes always stays.
//
// Each follower mirrors the leader's directory (mirror.go), and an upload is answered only
// once every follower that is in touch has it. A shared file system was rejected, as Berth asks
// for none, and so was leaving uploads to be sent again, as their jobs may wait for days.
package uploads

import (
	"cmp"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/berth/berth/internal/archive"
	"github.com/berth/berth/internal/input/refusal"
)

const (
	// OwnerQuota bounds one owner's uploads together. Each counts for at least leastCharge, which bounds their number.
	OwnerQuota  = 10 << 30
	leastCharge = 1 << 20
	// grace is how long an upload stays after its last use, whether or not a job names it.
	grace = 10 * time.Minute
	// diskReserve is what uploads leave free for the embedded etcd, unless that is over a tenth of the disk.
	diskReserve = 2 << 30
)

// Store is one server's uploads. It is safe for concurrent use.
type Store struct {
	dir string

	mu    sync.Mutex
	items map[archive.Key]item
	// arriving is the charge of the uploads under way, by owner.
	arriving map[string]int64
	mirrors  mirrors
}

type item struct {
	size int64
	used time.Time
}

// Open reads dir, which is made at the first upload.
func Open(dir string) *Store {
	archive.RemoveDrafts(dir)
	s := &Store{dir: dir, items: map[archive.Key]item{}, arriving: map[string]int64{}, mirrors: newMirrors()}
	entries, _ := os.ReadDir(dir) // if it cannot be read, then it cannot be written, and uploads say so
	for _, entry := range entries {
		key := archive.Key(entry.Name())
		if info, err := entry.Info(); err == nil && key.IsValid() {
			s.items[key] = item{info.Size(), info.ModTime()}
		}
	}
	return s
}

func (s *Store) path(key archive.Key) string { return filepath.Join(s.dir, string(key)) }

// Has reports whether an upload is here.
func (s *Store) Has(key archive.Key) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, ok := s.items[key]
	return ok
}

// Use is Has, and also keeps the upload for long enough that a job can be stored with it.
func (s *Store) Use(key archive.Key) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	old, ok := s.items[key]
	if !ok {
		return false
	}
	now := time.Now()
	if os.IsNotExist(os.Chtimes(s.path(key), now, now)) {
		delete(s.items, key) // someone has removed it, so it must be sent again
		return false
	}
	s.items[key] = item{old.size, now}
	return true
}

// Read opens an upload.
func (s *Store) Read(key archive.Key) (*os.File, error) { return os.Open(s.path(key)) }

// Put stores size bytes, after checking before it reads any that they fit. To keep the owner
// within the quota, it removes their least recently used uploads that no live job needs.
func (s *Store) Put(key archive.Key, size int64, from io.Reader, needs func() (Needs, error)) error {
	if size < 0 || size > archive.MaxPacked {
		return refusal.New(refusal.TooLarge, "%w, and this has %d MiB when packed", archive.ErrTooLarge, size>>20)
	}
	if !s.reserve(key.Owner(), size, nil) {
		needed, err := needs()
		if err != nil {
			return err
		}
		if !s.reserve(key.Owner(), size, needed) {
			return refusal.New(refusal.TooLarge, "your live jobs' uploads, with those of the last %d minutes, take up the %d GiB that each owner has; wait, or stop some jobs",
				int(grace.Minutes()), OwnerQuota>>30)
		}
	}
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.arriving[key.Owner()] -= max(size, leastCharge)
	}()
	return s.save(key, size, from)
}

// reserve evicts nothing if needed is nil, or if evicting would not be enough.
func (s *Store) reserve(owner string, size int64, needed Needs) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	excess := s.arriving[owner] + max(size, leastCharge) - OwnerQuota
	var spare []archive.Key
	for key, it := range s.items {
		if key.Owner() != owner {
			continue
		}
		excess += max(it.size, leastCharge)
		if needed != nil && !needed[key] && time.Since(it.used) > grace {
			spare = append(spare, key)
		}
	}
	slices.SortFunc(spare, func(a, b archive.Key) int { return cmp.Or(s.items[a].used.Compare(s.items[b].used), cmp.Compare(a, b)) })
	evicted := 0
	for ; excess > 0 && evicted < len(spare); evicted++ {
		excess -= max(s.items[spare[evicted]].size, leastCharge)
	}
	if excess > 0 {
		return false
	}
	for _, key := range spare[:evicted] {
		s.remove(key)
	}
	s.arriving[owner] += max(size, leastCharge)
	return true
}

func (s *Store) save(key archive.Key, size int64, from io.Reader) error {
	if err := s.checkDisk(size); err != nil {
		return err
	}
	limited := &io.LimitedReader{R: from, N: size}
	if err := archive.Save(s.dir, key, limited); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.items[key] = item{size - limited.N, time.Now()}
	s.mirrors.changed()
	return nil
}

// checkDisk counts all of each upload under way as yet to be written.
func (s *Store) checkDisk(size int64) error {
	var stat syscall.Statfs_t
	if syscall.Statfs(filepath.Dir(s.dir), &stat) != nil || stat.Blocks == 0 {
		return nil //nolint:nilerr // some file systems do not count, and then a write says if there is no room
	}
	s.mu.Lock()
	var arriving int64
	for charge := range maps.Values(s.arriving) {
		arriving += charge
	}
	s.mu.Unlock()
	block := int64(stat.Bsize) //nolint:unconvert // its type differs between systems
	reserve := min(diskReserve, int64(stat.Blocks)*block/10)
	if int64(stat.Bavail)*block-max(size, arriving) < reserve {
		return refusal.New(refusal.TooLarge, "the server's disk has no room for an upload of %d MiB; ask an admin to free some", size>>20)
	}
	return nil
}

// remove needs the lock.
func (s *Store) remove(key archive.Key) {
	if err := os.Remove(s.path(key)); err == nil || os.IsNotExist(err) {
		delete(s.items, key)
		s.mirrors.changed()
	}
}

// Needs has the uploads that kept jobs name, and says of each whether a live job does.
type Needs map[archive.Key]bool

// IsIdle reports whether there is nothing to sweep, here or on a follower.
func (s *Store) IsIdle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.items) == 0 && len(s.mirrors.followers) == 0
}

// Sweep removes what was neither needed nor recently used at the time when the listing of needs began.
func (s *Store) Sweep(needed Needs, listed time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, it := range s.items {
		if _, ok := needed[key]; !ok && listed.Sub(it.used) > grace {
			s.remove(key)
		}
	}
	wasKnown := s.mirrors.needed != nil
	s.mirrors.needed = needed
	if !wasKnown {
		s.mirrors.changed() // followers may have what this server lacks
	}
}
