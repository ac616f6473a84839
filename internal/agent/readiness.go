package agent

import (
	"cmp"
	"context"

	"github.com/berth/berth/internal/agent/driver/supervisor"
	"github.com/berth/berth/internal/agent/probe"
	"github.com/berth/berth/job"
)

// Verdict says what an instance's probe has shown.
func (l *ledger) Verdict(id string) probe.Verdict { return l.probes.Verdict(id) }

// resumeProbes checks the instances that an earlier run of the agent started.
func (a *agent) resumeProbes() {
	for id := range a.ledger.table.All() {
		a.startProbe(id)
	}
}

// startProbe checks a live instance, if its job has a probe. It reads that from the instance's
// record, as the server sends a task only once, and the agent may have restarted since.
func (a *agent) startProbe(id string) {
	process := a.ledger.table.Get(id)
	if process == nil || process.Status().Outcome != nil {
		return
	}
	claim := claimOf(process.Spec())
	asked, err := job.ParseProbe(claim.GetReady())
	if err != nil {
		return // it has none, as the server takes no probe that cannot be read
	}
	port := probe.Port{Number: int(claim.GetPorts()[asked.Port]), Address: cmp.Or(a.advertised, a.facts.Node().Host)}
	var check probe.Check
	switch asked.Kind {
	case job.ProbeHTTP:
		check = probe.HTTP(port, asked.Path)
	case job.ProbeTCP:
		check = probe.TCP(port)
	case job.ProbeExec:
		call := func(ctx context.Context, request supervisor.Request) (*supervisor.Call, error) {
			return a.ledger.driver.Call(ctx, id, request)
		}
		check = probe.Exec(call, []string{"sh", "-c", asked.Command})
	}
	a.ledger.probes.Watch(id, process, check)
}
