package agent

import (
	"slices"
	"time"

	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
)

// startDelay is the longest that the news of a start waits for other news.
const startDelay = 10 * time.Millisecond

// outbox holds the facts of one stream until they are worth a commit.
//
// An end frees room, so it goes at once. A start waits a moment. A short task's start
// and end then share a commit, and the next task does not wait behind two of them.
type outbox struct {
	facts []*agentv1.Fact
	// due fires when the facts must be taken, and is nil while there are none.
	due <-chan time.Time
}

// add returns the facts to send now, in the order in which they came.
func (o *outbox) add(facts []*agentv1.Fact) []*agentv1.Fact {
	o.facts = append(o.facts, facts...)
	isEnd := func(f *agentv1.Fact) bool { return f.GetState() != agentv1.State_RUNNING }
	if slices.ContainsFunc(facts, isEnd) {
		return o.take()
	}
	if len(o.facts) > 0 && o.due == nil {
		o.due = time.After(startDelay)
	}
	return nil
}

func (o *outbox) take() []*agentv1.Fact {
	facts := o.facts
	*o = outbox{}
	return facts
}
