package placement

import "github.com/berth/berth/internal/sched/placement/nodeset"

// changeLog names the nodes whose descriptions have lately changed, so that what
// was worked out from the descriptions can be corrected for those nodes alone.
type changeLog struct {
	// epoch grows by one with each change. Its first value is above 0, which stands for never.
	epoch uint64
	// recent has the node number of each of the last changes.
	recent []int
}

// note records a change to one node.
func (l *changeLog) note(number int) {
	const kept = 256
	if len(l.recent) == 2*kept {
		l.recent = append(l.recent[:0], l.recent[kept:]...)
	}
	l.epoch++
	l.recent = append(l.recent, number)
}

// noteAll records a change that may affect any node.
func (l *changeLog) noteAll() {
	l.epoch++
	l.recent = l.recent[:0]
}

// since lists the nodes that have changed after an epoch, if the log reaches back so far.
func (l *changeLog) since(epoch uint64) (numbers []int, ok bool) {
	count := l.epoch - epoch
	if count > uint64(len(l.recent)) {
		return nil, false
	}
	return l.recent[len(l.recent)-int(count):], true
}

// cachedSet is a set that depends on the nodes' descriptions alone, as they were at an epoch.
type cachedSet struct {
	nodes nodeset.Dense
	epoch uint64
}

// refresh brings c up to date: by asking admits about each node that has changed,
// or, if those are many, by having narrow cut down the whole fleet.
func (ix *index) refresh(c *cachedSet, narrow func(nodeset.Dense), admits func(*node) bool) {
	changed, ok := ix.changes.since(c.epoch)
	// A question may be abandoned below, and must then leave no half-made set in use.
	c.epoch = 0
	if ok && len(changed) <= 8+len(ix.all)/16 {
		for _, number := range changed {
			n := ix.nodes[number]
			c.nodes.Put(number, n != nil && admits(n))
		}
	} else {
		if len(c.nodes) != len(ix.all) {
			c.nodes = ix.anySet()
		}
		copy(c.nodes, ix.all)
		narrow(c.nodes)
	}
	c.epoch = ix.changes.epoch
}

func (ix *index) dropCachedSet(c *cachedSet) {
	if len(c.nodes) == len(ix.all) {
		keepSpareSet(&ix.stale, c.nodes)
	}
	*c = cachedSet{}
}
