package placement

import (
	"fmt"
	"strings"

	"github.com/berth/berth/internal/sched/compact"
	"github.com/berth/berth/job"
)

// Why says what made a node win for j, from how it stood when it was chosen, and what share of it the instance got.
func Why(j *compact.Job, s Standing, share NodeShare) []string {
	var byGroup [groups][]*rule
	for _, r := range j.Affinities {
		byGroup[groupOf(&r)] = append(byGroup[groupOf(&r)], &rule{Rule: r})
	}
	why := []string{}
	for g, rules := range byGroup {
		first := -1
		if g < len(s.Rules) && int(s.Rules[g]) <= len(rules) {
			first = int(s.Rules[g]) - 1
		}
		switch {
		case len(rules) == 0:
		case g == groupNotOn || g == groupNotWith || g < groupPreferOn && first < 0:
			why = append(why, "met "+rulesText(rules))
		case isAnti(g) && first < 0:
			why = append(why, "met "+strings.ReplaceAll(rulesText(rules), " or prefer-", " and prefer-"))
		case isAnti(g):
			why = append(why, "could not meet "+rulesText(rules[first:first+1])+": no feasible node ranked better")
		case first < 0:
			why = append(why, "could not meet "+rulesText(rules)+": no feasible node ranked better")
		case len(rules) > 1:
			why = append(why, fmt.Sprintf("met %s, choice %d of %d", rulesText(rules[first:first+1]), first+1, len(rules)))
		default:
			why = append(why, "met "+rulesText(rules))
		}
	}
	for _, spread := range j.Spread {
		why = append(why, "of the nodes as good, its "+scopeName(spread.Over)+" had the fewest instances")
	}
	for _, scope := range j.Pack {
		why = append(why, "of the nodes as good, its "+scopeName(scope)+" had the most instances, or else the most room for them")
	}
	if s.SparedGPUs {
		why = append(why, "of the nodes as good, it had no GPUs; work that needs none keeps off GPU nodes while others fit")
	}
	if s.AvoidedCrowding {
		why = append(why, "of the nodes as good, it had enough CPU and memory free beside its GPUs")
	}
	tieBreak := "had the lowest id"
	if s.HeldImage {
		tieBreak = "had the image already"
	}
	why = append(why, "of the nodes as good, "+strategyReasons[j.EffectiveStrategy()]+", or tied and "+tieBreak)
	if share != (NodeShare{}) {
		why = append(why, "the job states no CPU or memory, so its GPUs come with a share of the node: "+share.Resources().String()+", which is not a limit")
	}
	return why
}

var strategyReasons = map[job.Strategy]string{
	job.StrategySpread:  "it had the most CPU and memory free (strategy spread)",
	job.StrategyPack:    "it had the least free, in GPUs and then in CPU and memory (strategy pack)",
	job.StrategyThrifty: "it stranded the least for the usual work (strategy thrifty)",
}
