package cluster

import (
	"cmp"
	"maps"

	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/report"
)

// Service is the job whose endpoints somebody has asked for.
type Service struct {
	// Ref is its id, as [ByID] gives it.
	Ref, Name, Owner string
	Count            int
}

// FindService looks for a job among those of owner. A name is free once its job has ended, and whoever takes it must not
// get its traffic. So with no owner, a name that is not the caller's own is refused if several owners have had it.
func (c *Cluster) FindService(by Caller, owner, ref string) (Service, error) {
	j, err := c.findJob(&Caller{Name: cmp.Or(owner, by.Name)}, ref)
	if err != nil {
		return Service{}, err
	}
	if owner != "" && j.Owner != owner {
		return Service{}, refusal.New(refusal.NotFound, "%.80q has no job %q; the one of that name belongs to %s", owner, j.Name, j.Owner)
	}
	if owner == "" && j.Owner != by.Name && ref == j.Name {
		if other := c.earlierOwner(j); other != "" {
			return Service{}, refusal.New(refusal.Conflict, "the name %s has passed from %s to %s; say whose job you mean, as with --owner %[2]s", j.Name, other, j.Owner)
		}
	}
	return Service{Ref: ByID(formatID(j.ID)), Name: j.Name, Owner: j.Owner, Count: j.Count}, nil
}

// earlierOwner is another whose job of the same name is still in the history, or "".
func (l *ledger) earlierOwner(j *jobState) (other string) {
	l.meter.Spend(scanEffort * len(l.owners))
	for name := range l.owners {
		if name != j.Owner && l.names.earlier[ownedName{name, j.Name}] != nil {
			other = max(other, name)
		}
	}
	return other
}

// Endpoints lists the ready instances of a job, oldest first. With no ref it lists those of all jobs that have ports.
// A page may be empty and not the last.
func (c *Cluster) Endpoints(by Caller, ref string, page Page) (list []report.Endpoint, next string, err error) {
	source := &c.instances
	if ref != "" {
		j, err := c.findJob(&by, ref)
		if err != nil {
			return nil, "", err
		}
		source = &j.instances
	}
	slice := c.NewSlice()
	for in := range source.after(parseID(page.After)) {
		c.meter.Spend(scanEffort)
		if c.isReady(in) && (ref != "" || len(in.version.spec.Ports) > 0) {
			list = append(list, c.viewEndpoint(in))
		}
		if page.isFull(len(list), slice) || page.Limit > 0 && slice.Over() {
			return list, formatID(in.ID), nil
		}
	}
	return list, "", nil
}

func (l *ledger) viewEndpoint(in *instance) report.Endpoint {
	ports := map[string]int{}
	maps.Copy(ports, in.heldPorts())
	return report.Endpoint{
		Index: in.Index, Node: in.Node, Address: l.nodes[in.Node].address(), Ports: ports,
		Job: in.job().Name, Owner: in.job().Owner, Instance: formatID(in.ID),
	}
}
