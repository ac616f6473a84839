package cluster

import (
	"hash/fnv"
	"maps"
	"slices"

	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/internal/sched"
	"github.com/berth/berth/report"
)

// owner is someone who has jobs, under the name of their tokens.
type owner struct {
	OwnerRecord
	account *sched.Account[*instance]
	// waiting counts their instances that have no node, launched or not.
	waiting int
	usage   usageLog
	// lastRights is for their next version to share.
	lastRights *rights
}

func (l *ledger) ownerNamed(name string) *owner {
	o := l.owners[name]
	if o == nil {
		o = &owner{OwnerRecord: OwnerRecord{Name: name}, account: l.sched.NewAccount(name)}
		l.owners[name] = o
	}
	return o
}

// editOwner changes an owner's record.
func (l *ledger) editOwner(o *owner, change func()) {
	if l.journal.Recording() {
		before := o.OwnerRecord
		l.journal.OnUndo(func() { o.OwnerRecord = before })
	}
	caps := o.Caps.Resources
	change()
	l.tellScheduler(o, !maps.Equal(caps, o.Caps.Resources))
	l.noteOwner(o)
}

// noteOwner has an owner's record stored by the next Flush.
func (l *ledger) noteOwner(o *owner) {
	if !slices.Contains(l.changed.owners, &o.OwnerRecord) {
		l.changed.owners = append(l.changed.owners, &o.OwnerRecord)
	}
}

// giveUnixID gives an owner the id that their jobs run under, for good.
//
// It starts from a hash of the name, and not from a counter. A counter would
// fall back with a restored backup, and then give a newcomer the id, and so the
// files, of someone who came after the backup was taken.
func (l *ledger) giveUnixID(o *owner) {
	if o.UnixID != 0 || l.journal.InTrial() || l.offline {
		return
	}
	hash := fnv.New64a()
	hash.Write([]byte(o.Name))
	for n := hash.Sum64(); o.UnixID == 0; n++ {
		id := scalar.FirstOwnerID + uint32(n%scalar.OwnerIDs)
		if !l.unixIDs[id] {
			l.unixIDs[id] = true
			l.editOwner(o, func() { o.UnixID = id })
		}
	}
}

func (l *ledger) liveJobsOf(name string) (jobs []*jobState) {
	for j := range l.jobs.after(0) {
		if j.isLive() && j.Owner == name {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

// RevokeOwner follows the loss of an owner's last token. What runs goes on, but
// nothing of theirs starts. A new token does not undo that by itself: the jobs
// may be the work of whoever stole the old one.
func (c *Cluster) RevokeOwner(actor, name string) {
	if c.batch != nil && c.batch.by.Name == name {
		c.batch.revoked = true
	}
	jobs := c.liveJobsOf(name)
	for _, j := range jobs {
		c.pause(j, func() { j.Revoked = true })
	}
	if len(jobs) > 0 {
		c.record(report.Event{Actor: actor, Action: "owner.revoke", Detail: name + " has no token left, which pauses " + count(len(jobs), "job")})
	}
	c.proceed()
}

// RecordRotation notes a step in replacing the certificate authority, which is kept outside the cluster.
func (c *Cluster) RecordRotation(actor, action, detail string) {
	c.record(report.Event{Actor: actor, Action: action, Detail: detail})
}
