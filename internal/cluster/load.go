package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/report"
)

// Load makes the cluster that records describe, and uses them up. Instances on
// silent nodes get fresh grace from now.
func Load(config Config, records Records, now time.Time) (*Cluster, error) {
	c := New(config)
	c.now = Instant(now.UnixNano())
	unfinished := dropOpenBatch(&records)
	if err := c.load(records); err != nil {
		return nil, err
	}
	c.counters.OpenBatch = 0
	c.changed.gone.Jobs, c.changed.gone.Specs, c.changed.gone.Instances = unfinished.Jobs, unfinished.Specs, unfinished.Instances
	return c, nil
}

func (c *Cluster) load(records Records) error {
	c.loading = true
	c.sched.SetTime(int64(c.now))
	if records.Counters != nil {
		c.counters = *records.Counters
	}
	if err := c.loadMix(records); err != nil {
		return fmt.Errorf("the stored mix is inconsistent: %w; restore a backup", err)
	}
	for _, set := range records.Attributes {
		c.attributes.Put(set)
	}
	c.loadNodes(records.Nodes)
	for _, record := range records.Teams {
		c.teamNamed(record.Name).set(*record)
	}
	slices.SortFunc(records.Owners, func(a, b *OwnerRecord) int { return cmp.Compare(a.Name, b.Name) })
	for _, record := range records.Owners {
		o := c.ownerNamed(record.Name)
		o.OwnerRecord, c.unixIDs[record.UnixID] = *record, true
		c.tellScheduler(o, false)
		if o.Stop.Last != 0 {
			c.stopJobsLater(o)
		}
	}
	if err := c.loadWork(records); err != nil {
		return fmt.Errorf("the stored state is inconsistent: %w; restore a backup", err)
	}
	slices.SortFunc(records.Events, func(a, b report.Event) int { return cmp.Compare(a.Seq, b.Seq) })
	for _, event := range records.Events {
		c.history.addEvent(event)
		c.history.logOf(&event).stored = event.Seq
	}
	c.Flush()
	c.loading = false
	c.storedReservations = records.Reservations
	c.loadUsage(records.Usage)
	c.migrateOwners()
	c.loadEdits(records.NodeEdits)
	for j := range c.jobs.after(0) {
		if j.PlacingFrom != 0 {
			c.storeUnplaced(j)
		}
		if j.Peers == nil && j.active > 0 {
			c.namePeers(j.current()) // format 1 did not keep them
		}
		if j.isAdjusting() || j.gateIsDue() {
			c.adjustLater(adjustment{job: j})
		}
	}
	c.loadClaims()
	c.loadParents()
	c.retryRollouts()
	c.proceed()
	return nil
}

// loadNodes is addNode for a whole fleet, when nothing waits and nothing runs yet.
func (l *ledger) loadNodes(records []*NodeRecord) {
	slices.SortFunc(records, func(a, b *NodeRecord) int { return strings.Compare(a.ID, b.ID) })
	l.nodes = make(map[string]*node, len(records))
	l.hosts = make(map[string][]*node, len(records))
	l.engine.ExpectNodes(len(records))
	holders := 0
	for _, record := range records {
		l.meter.Checkpoint()
		n := &node{NodeRecord: *record}
		l.nodes[n.ID] = n
		l.indexNode(n, 1)
		spec := l.describeNode(n)
		l.engine.SetNode(spec)
		l.engine.TagNode(n.ID, n)
		if spec.Attributes != nil {
			holders++
		}
	}
	if holders == l.attributes.Len() {
		return
	}
	for holder := range l.attributes.Holders() {
		l.noteHolder(holder)
	}
}

// migrateOwners brings the jobs of format 1, whose owners have no record, up to
// date. It stores again the specs that loadWork found to be admins'.
func (l *ledger) migrateOwners() {
	var old []*jobState
	for j := range l.jobs.after(0) {
		if j.owner.UnixID == 0 {
			old = append(old, j)
		}
	}
	for _, j := range old {
		l.giveUnixID(j.owner)
		l.migrateReadiness(j)
		for _, v := range j.versions {
			if v.admin {
				note(l, &l.changed.specs, v, &v.mark, altered)
			}
		}
	}
}

func (l *ledger) loadWork(records Records) error {
	if err := l.loadJobs(records); err != nil {
		return err
	}
	var err error
	l.engine.RestoreMany(func() { err = l.loadInstances(records.Instances) })
	if err != nil {
		return err
	}
	for j := range l.jobs.after(0) {
		if !j.isLive() && j.instances.len() == 0 {
			l.history.bare = append(l.history.bare, j)
		}
		if j.isLive() {
			l.updateAvoidance(j.current())
		}
	}
	slices.SortStableFunc(l.history.finished, func(a, b *instance) int { return cmp.Compare(a.Ended, b.Ended) })
	l.linkGroups(l.jobs.after(0))
	l.loadQueue(records.Reservations)
	return nil
}

// loadJobs takes each job together with its specs, while it is in the processor's cache.
func (l *ledger) loadJobs(records Records) error {
	slices.SortFunc(records.Jobs, func(a, b *JobRecord) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(records.Specs, func(a, b SpecRecord) int { return cmp.Or(cmp.Compare(a.Job, b.Job), a.Version-b.Version) })
	l.jobs.reserve(len(records.Jobs))
	l.names.latest.reserve(len(records.Jobs))
	specs := records.Specs
	for i, record := range records.Jobs {
		records.Jobs[i] = nil // or every job would be in memory twice by the end
		if len(specs) > 0 && specs[0].Job < record.ID {
			break
		}
		if len(specs) > 0 && specs[0].Spec.Name == record.Name {
			record.Name = specs[0].Spec.Name // so that there is one copy
		}
		j := l.addJob(*record)
		for ; len(specs) > 0 && specs[0].Job == j.ID; specs = specs[1:] {
			if j.owner.UnixID == 0 && records.IsAdmin != nil {
				specs[0].Admin = records.IsAdmin(j.Owner)
			}
			l.addVersion(j, specs[0])
		}
		if j.version(j.Version) == nil {
			return fmt.Errorf("job %s lacks its spec", j.Name)
		}
		if j.current().number() != j.Version {
			j.versions = j.withPresentLast() // it has been rolled back
		}
	}
	if len(specs) > 0 {
		return fmt.Errorf("a spec belongs to job %d, which is missing", specs[0].Job)
	}
	return nil
}

func (l *ledger) loadInstances(records []*InstanceRecord) error {
	slices.SortFunc(records, func(a, b *InstanceRecord) int { return cmp.Compare(a.ID, b.ID) })
	l.instances.reserve(len(records))
	for i, record := range records {
		records[i] = nil // or every instance would be in memory twice by the end
		j, n := l.jobs.get(record.Job), l.nodes[record.Node]
		if j == nil || j.version(record.Version) == nil || record.holdsNode() && n == nil {
			return fmt.Errorf("instance %d lacks its job or its node", record.ID)
		}
		if n != nil {
			record.Node = n.ID // so that there is one copy
		}
		record.PlacedAt = cmp.Or(record.PlacedAt, record.Started) // format 1 did not keep it
		if j.isPlacing(record) && (record.isActive() || record.waitsFor(ForVictims)) {
			l.spares.editInstance(record, record.unplace)
		}
		record.ReadinessSince = l.now
		if record.SilentSince != 0 {
			record.SilentSince = l.now
		}
		if record.waitsFor(ForAdmission) {
			record.Wait = l.nextWait(j, record)
		}
		l.restoreAllocation(l.addInstance(j.version(record.Version), *record))
	}
	return nil
}
