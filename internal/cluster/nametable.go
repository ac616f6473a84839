package cluster

import (
	"hash/maphash"
	"math/bits"
)

// nameTable has at most one job for each name. Its zero value is empty.
//
// Every job is looked up as it comes, as it ends and as it is forgotten, among a history that no processor's
// cache can hold. A map then waits for memory three or four times in a row, which was an eighth of a
// job's whole cost. This is one list with linear probing, at most half full, so a lookup waits once.
type nameTable struct {
	slots []nameSlot // a power of two of them
	count int
}

type nameSlot struct {
	hash uint64
	job  *jobState // nil if it is free
}

// nameSeed is random, so that nobody can choose names that collide. No answer depends on it, as the table is never listed.
var nameSeed = maphash.MakeSeed()

// reserve makes room for so many jobs in all.
func (t *nameTable) reserve(count int) {
	if 2*count < len(t.slots) {
		return
	}
	old := t.slots
	t.slots = make([]nameSlot, 1<<bits.Len(uint(2*count)))
	for _, slot := range old {
		if slot.job == nil {
			continue
		}
		at := t.wrap(slot.hash)
		for t.slots[at].job != nil {
			at = t.wrap(at + 1)
		}
		t.slots[at] = slot
	}
}

func (t *nameTable) wrap(at uint64) uint64 { return at & uint64(len(t.slots)-1) }

// search finds the slot that has a name, or else the one where it would go.
func (t *nameTable) search(name string) (at, hash uint64) {
	hash = maphash.String(nameSeed, name)
	for at = t.wrap(hash); ; at = t.wrap(at + 1) {
		slot := &t.slots[at]
		if slot.job == nil || slot.hash == hash && slot.job.Name == name {
			return at, hash
		}
	}
}

// get returns the job of a name, or nil.
func (t *nameTable) get(name string) *jobState {
	if t.count == 0 {
		return nil
	}
	at, _ := t.search(name)
	return t.slots[at].job
}

// put adds a job, in the place of any other of its name.
func (t *nameTable) put(j *jobState) {
	t.reserve(t.count + 1)
	at, hash := t.search(j.Name)
	if t.slots[at].job == nil {
		t.count++
	}
	t.slots[at] = nameSlot{hash, j}
}

// remove does nothing unless j is the one of its name.
func (t *nameTable) remove(j *jobState) {
	if t.count == 0 {
		return
	}
	hole, _ := t.search(j.Name)
	if t.slots[hole].job != j {
		return
	}
	// A search stops at a free slot, so each that has passed over this one moves back.
	for at := t.wrap(hole + 1); t.slots[at].job != nil; at = t.wrap(at + 1) {
		if t.wrap(at-t.slots[at].hash) >= t.wrap(at-hole) {
			t.slots[hole], hole = t.slots[at], at
		}
	}
	t.slots[hole] = nameSlot{}
	t.count--
}
