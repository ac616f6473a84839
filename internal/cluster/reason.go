package cluster

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/report"
)

const (
	// explainedPerCall bounds the different reasons that one listing works out in full.
	explainedPerCall = 500
	// cycleBudget bounds the search for cycles, which reads the whole queue for
	// each reason. Past it, only Explain names them.
	cycleBudget = 5000
)

// reasons says in a line why instances are as they are, working each cause out once.
type reasons struct {
	cluster *Cluster
	known   map[lineKey]string
}

func (c *Cluster) newReasons() *reasons { return &reasons{cluster: c} }

func (r *reasons) of(in *instance) string {
	c := r.cluster
	switch {
	case in.Lingering && !in.mustStop():
		return in.Reason + "; it has been found running since, and holds its room until it ends or 'berth stop' stops it"
	case in.State.Final() || in.Stop != NotStopped:
		return in.Reason
	case in.Paused && in.job().Revoked:
		return revokedReason(in.job())
	case in.Paused:
		return "paused by a restore, as it may have run since the backup; 'berth resume' lets it start"
	case in.State == report.Unknown:
		return "its node is silent"
	case in.State != report.Pending:
		return ""
	case in.Gated:
		return "it starts once the job's stopping instances have ended"
	case in.BackingOff && !isRestartable(in.version.spec):
		return "it starts again shortly, as its last node could not start it"
	case in.BackingOff:
		return fmt.Sprintf("restart %d in %s", in.Failures, time.Duration(in.Queued-c.now).Round(100*time.Millisecond))
	}
	return r.ofWaiting(in.version)
}

func revokedReason(j *jobState) string {
	return fmt.Sprintf("paused, as the last token of %s was revoked; nothing starts until they submit it again, or an admin runs 'berth resume %s'", j.Owner, ByID(formatID(j.ID)))
}

func (r *reasons) ofWaiting(v *version) string {
	c := r.cluster
	// Those in one line mostly wait for one reason, but a job's own rules can add to it.
	key := lineKey{owner: v}
	if v.line != nil && len(r.known) >= explainedPerCall {
		key = v.line.key
	}
	reason, known := r.known[key]
	if !known {
		q := c.question(v)
		if c.counts.Waiting*(len(r.known)+1) > cycleBudget {
			q.Waiting = nil
		}
		if reason = c.engine.Reason(q); r.known == nil {
			r.known = map[lineKey]string{}
		}
		r.known[key] = reason
	}
	if v.job.ID == c.counters.ReservedFor {
		reason += "; " + c.reservationNote()
	}
	return reason
}

func (c *Cluster) reservationNote() string {
	nodes := slices.Compact(slices.Sorted(slices.Values(c.counters.Reserved)))
	if len(nodes) > 3 {
		return "room is reserved for it on " + count(len(nodes), "node")
	}
	return "room is reserved for it on " + strings.Join(nodes, ", ")
}

func (r *reasons) ofJob(j *jobState) string {
	switch v, stuck := j.firstWaiting(), j.stuckInstance(); {
	case !j.isLive():
		return j.Result.Reason
	case j.Stopped:
		return "stopping"
	case j.Revoked:
		return revokedReason(j)
	case j.current().recovered:
		return "it was found running, and the server had no record of it"
	case j.Halted != "":
		return j.Halted
	case v != nil:
		return r.ofWaiting(v)
	case stuck != nil:
		return r.cluster.whyStuck(stuck)
	case j.Count == 0:
		return "scaled to 0"
	case j.waiting > 0:
		for in := range j.live() {
			if in.State == report.Pending {
				return r.of(in)
			}
		}
	}
	return ""
}
