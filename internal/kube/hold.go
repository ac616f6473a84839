package kube

import "strings"

// Hold is what keeps Kubernetes from placing a pod, whatever room there is. A held pod takes no room.
type Hold struct{ Reason, Mend string }

// Hold returns what holds p back, or nil if the scheduler would try it.
func (p *Pod) Hold() *Hold {
	gates := p.Spec.Gates
	switch {
	case p.Spec.Suspended:
		return &Hold{"it is suspended, so it has no pod", "set suspend to false"}
	case len(gates) == 1:
		return &Hold{"it is held by the scheduling gate " + gates[0], "remove the scheduling gate " + gates[0]}
	case len(gates) > 1:
		list := strings.Join(gates, ", ")
		return &Hold{"it is held by the scheduling gates " + list, "remove the scheduling gates " + list}
	}
	return nil
}
