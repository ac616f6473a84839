package replay

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
)

// account is what is left on a node. It shares no code with the engine, which it checks.
type account struct {
	*node
	cpu, memory int64
	gpus        []int64
}

func (t *Trace) accounts() []account {
	accounts := make([]account, len(t.nodes))
	for i := range accounts {
		n := &t.nodes[i]
		gpus := slices.Repeat([]int64{wholeGPU}, int(n.capacity.GPU/wholeGPU))
		accounts[i] = account{node: n, cpu: n.capacity.CPU, memory: n.capacity.Memory, gpus: gpus}
	}
	return accounts
}

// devices says how many GPUs p takes, and how much of each.
func (p *pod) devices() (count int, each int64) {
	return int((p.need.GPU + wholeGPU - 1) / wholeGPU), min(p.need.GPU, wholeGPU)
}

func (a *account) suits(p *pod) bool {
	return len(p.models) == 0 || slices.Contains(p.models, a.model)
}

func (a *account) couldTake(p *pod) bool {
	if a.cpu < p.need.CPU || a.memory < p.need.Memory {
		return false
	}
	wanted, each := p.devices()
	for _, left := range a.gpus {
		if left >= each {
			wanted--
		}
	}
	return wanted <= 0 && a.suits(p)
}

func (a *account) charge(p *pod, gpus []string) error {
	wanted, each := p.devices()
	a.cpu -= p.need.CPU
	a.memory -= p.need.Memory
	switch {
	case !a.suits(p):
		return fmt.Errorf("its model %q is not among %q", a.model, p.models)
	case a.cpu < 0:
		return errors.New("its CPU is overcommitted")
	case a.memory < 0:
		return errors.New("its memory is overcommitted")
	case len(gpus) != wanted:
		return fmt.Errorf("it gave %d GPUs for %d", len(gpus), wanted)
	}
	for _, name := range gpus {
		i, err := strconv.Atoi(name)
		if err != nil || i < 0 || i >= len(a.gpus) {
			return fmt.Errorf("it has no GPU %q", name)
		}
		a.gpus[i] -= each
		if a.gpus[i] < 0 {
			return fmt.Errorf("its GPU %d is overcommitted", i)
		}
	}
	return nil
}

// audit fails if a placement broke a rule or overcommitted anything, or if a pod
// was dropped that some node could have taken.
func (t *Trace) audit(outcomes []outcome) error {
	accounts := t.accounts()
	byID := map[string]*account{}
	for i := range accounts {
		byID[accounts[i].id] = &accounts[i]
	}
	for _, o := range outcomes {
		a := byID[o.node]
		switch {
		case o.node == "":
			fit := firstFit(o.pod, accounts)
			if fit != nil {
				return fmt.Errorf("%s was dropped, and %s had room for it", o.pod.name, fit.id)
			}
		case a == nil:
			return fmt.Errorf("%s went to %s, which is not a node", o.pod.name, o.node)
		default:
			if err := a.charge(o.pod, o.gpus); err != nil {
				return fmt.Errorf("%s went to %s, and %w", o.pod.name, o.node, err)
			}
		}
	}
	return nil
}

func firstFit(p *pod, accounts []account) *account {
	for i := range accounts {
		if accounts[i].couldTake(p) {
			return &accounts[i]
		}
	}
	return nil
}

// misfits names the pods that no node could take even if it were empty.
func (t *Trace) misfits() []string {
	names := []string{}
	empty := t.accounts()
	for _, p := range t.inOrder() {
		if firstFit(p, empty) == nil {
			names = append(names, p.name)
		}
	}
	return names
}
