package simulation

import "github.com/berth/berth/internal/agent/probe"

func (n *node) Verdict(string) probe.Verdict { return probe.Verdict{} }
