package container

import (
	"errors"
	"slices"
	"time"

	"github.com/berth/berth/internal/agent/driver/supervisor"
)

// HoldFiles keeps an instance's image, if it has one, while its files are read. If the image
// has left the cache, only those that the instance wrote are there.
func (d *Driver) HoldFiles(id string) (release func(), imageGone bool) {
	p := d.table.Get(id)
	if p == nil {
		return func() {}, false
	}
	r, ok := requestOf(p)
	if !ok {
		return func() {}, false
	}
	hold := d.cache.Hold(r.Key)
	return hold.Release, p.Status().Started && hold.Cached() == nil
}

// TrimWritten keeps what ended containers wrote within a budget, which may depend on how much there is.
// The newest have the first claim, but one that does not fit takes no smaller ones with it.
// It spares those that ended after a time, whose results may yet be fetched.
func (d *Driver) TrimWritten(spareAfter time.Time, budget func(taken int64) int64) (err error) {
	var ended []*supervisor.Process
	var taken int64
	for _, p := range d.table.All() {
		size := p.WrittenSize()
		if size > 0 {
			ended = append(ended, p)
			taken += size
		}
	}
	endOf := func(p *supervisor.Process) time.Time { return p.Status().Outcome.Ended }
	slices.SortFunc(ended, func(a, b *supervisor.Process) int { return endOf(b).Compare(endOf(a)) })
	room := budget(taken)
	for _, p := range ended {
		switch {
		case endOf(p).After(spareAfter):
		case p.WrittenSize() <= room:
			room -= p.WrittenSize()
		default:
			err = errors.Join(err, p.RemoveWritten())
		}
	}
	return err
}

// IsWrittenRemoved reports whether TrimWritten has left an instance only its mounts and its upload.
func (d *Driver) IsWrittenRemoved(id string) bool {
	p := d.table.Get(id)
	return p != nil && p.IsWrittenRemoved()
}
