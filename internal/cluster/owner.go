package cluster

import (
	"hash/fnv"
	"slices"

	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// owner is someone who has jobs, under the name of their tokens.
type owner struct {
	OwnerRecord
	// asked is what their live instances ask for.
	asked job.Resources
	// growing has their jobs with missing instances, which are not in asked yet.
	growing map[*jobState]struct{}
	usage   usageLog
}

func (o *owner) listGrowing(j *jobState, sign int) {
	switch {
	case j.Missing == 0:
	case sign < 0:
		delete(o.growing, j)
	case o.growing == nil:
		o.growing = map[*jobState]struct{}{j: {}}
	default:
		o.growing[j] = struct{}{}
	}
}

// committed is how much of a resource their instances ask for, launched or not.
func (o *owner) committed(resource string) int64 {
	sum := o.asked.Get(resource)
	for j := range o.growing {
		sum += int64(j.Missing) * j.current().spec.Request().Get(resource)
	}
	return sum
}

// committed is the part of that which a new version or count of the job takes the place of.
func (j *jobState) committed(resource string) int64 {
	sum := int64(j.Missing) * j.current().spec.Request().Get(resource)
	if j.isDismissing() {
		return sum
	}
	for _, v := range j.versions {
		sum += int64(v.serving) * v.spec.Request().Get(resource)
	}
	return sum
}

func (l *ledger) ownerNamed(name string) *owner {
	o := l.owners[name]
	if o == nil {
		o = &owner{OwnerRecord: OwnerRecord{Name: name}}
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
	change()
	if !l.journal.InTrial() && !slices.Contains(l.changed.owners, &o.OwnerRecord) {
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

func (o *owner) add(spec *job.Job, count int64) { addRequests(&o.asked, spec, count) }

// addRequests adds what count instances ask for to a sum.
func addRequests(sum *job.Resources, spec *job.Job, count int64) {
	need := spec.Request()
	sum.CPU += count * need.CPU
	sum.Memory += count * need.Memory
	sum.GPU += count * need.GPU
	if len(need.Named) == 0 {
		return
	}
	if sum.Named == nil {
		sum.Named = map[string]int64{}
	}
	for name, units := range need.Named {
		sum.Named[name] += count * units
		if sum.Named[name] == 0 {
			delete(sum.Named, name)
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
