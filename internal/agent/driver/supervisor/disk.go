package supervisor

import (
	"fmt"
	"math"
	"syscall"
)

// disk is the room on the file system that holds the instances. As it fills,
// those who need it least give way first:
//
//	free space below     what happens
//	crowded              logs stop growing: new output takes the place of old
//	2 * floor            logs get no file but their first
//	floor                the node takes no new work
//	floor / 2            no output is kept; the rest is for the agent's records
//
// So a flood of output alone never closes a node.
type disk struct {
	size, free int64
	noFiles    bool
}

// statDisk gives a disk with no size for a file system that does not count.
func statDisk(dir string) disk {
	const minFreeInodes = 32
	var stat syscall.Statfs_t
	if syscall.Statfs(dir, &stat) != nil {
		return disk{}
	}
	block := int64(stat.Bsize) //nolint:unconvert // its type differs between systems
	return disk{size: int64(stat.Blocks) * block, free: int64(stat.Bavail) * block, noFiles: stat.Files > 0 && stat.Ffree < minFreeInodes}
}

func (d disk) crowded() bool { return d.free < min(256<<20, d.size/4) }

func (d disk) floor() int64 { return min(32<<20, d.size/16) }

// quarter bounds a budget at a quarter of the disk.
func (d disk) quarter(most int64) int64 {
	if d.size == 0 {
		return most
	}
	return min(most, d.size/4)
}

// CheckDisk says why the table's disk has no room for another instance, if it has none.
func (t *Table) CheckDisk() error {
	d := statDisk(t.dir)
	switch {
	case d.free < d.floor():
		return fmt.Errorf("the disk that holds %s is full; free %d MiB there", t.dir, max(1, 2*d.floor()>>20))
	case d.noFiles:
		return fmt.Errorf("the disk that holds %s has no inodes left; remove files there", t.dir)
	}
	return nil
}

// EndedLogBudget is the most that the logs of ended instances should take together.
func (t *Table) EndedLogBudget() int64 { return statDisk(t.dir).quarter(2 << 30) }

// UploadBudget is the most that cached uploads should take together, and so should ended instances' copies of them.
func (t *Table) UploadBudget() int64 { return statDisk(t.dir).quarter(16<<30) / 2 }

// WrittenBudget is the most that what ended containers wrote should take together, given what it takes now.
func (t *Table) WrittenBudget(taken int64) int64 { return statDisk(t.dir).writtenBudget(taken) }

// writtenBudget yields to a short disk, where pulls would fail. It keeps a little even so, as to remove small results would gain nothing.
func (d disk) writtenBudget(taken int64) int64 {
	if d.size == 0 {
		return math.MaxInt64
	}
	wantFree := d.quarter(2 << 30)
	return max(wantFree/8, min(d.size/4, taken+d.free-wantFree))
}

// The bounds on one live log, and on all of a node's together.
const (
	maxLog, minLog = 64 << 20, 1 << 20
	maxLiveLogs    = 16 << 30
)

// logShare is the largest power of two that each of so many live logs can have.
func logShare(budget int64, live int) int64 {
	share := int64(maxLog)
	for share > minLog && share*int64(live) > budget {
		share /= 2
	}
	return share
}

// shareLogs divides the node's budget among the live instances. The lock is held.
func (t *Table) shareLogs() {
	share := logShare(t.logBudget, len(t.live))
	// Shares grow only with some room to spare, so that one instance coming and going does not have all told each time.
	if share > t.logShare {
		share = max(t.logShare, logShare(t.logBudget, len(t.live)+len(t.live)/4))
	}
	if share == t.logShare {
		return
	}
	t.logShare = share
	for p, supervised := range t.live {
		if supervised {
			p.limitLog(share)
		}
	}
}
