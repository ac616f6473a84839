package nodes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/report"
)

// suspectState is the word that a node's state gains from suspicions of it as a whole, if any.
func suspectState(n report.Node) string {
	at := slices.IndexFunc(n.Suspicions, func(s report.Suspicion) bool { return s.Device == "" })
	switch {
	case at < 0:
		return ""
	case n.Suspicions[at].AvoidedUntil.IsZero():
		return "suspect"
	}
	return "avoided"
}

func suspicionText(s report.Suspicion) string {
	text := fmt.Sprintf("%s kept failing on %s, but not elsewhere", strings.Join(s.Jobs, ", "), cmp.Or(s.Device, "it"))
	if s.AvoidedUntil.IsZero() {
		return text + "; other jobs still use it"
	}
	return text + "; all jobs avoid it until " + s.AvoidedUntil.Local().Format(time.TimeOnly)
}

// noteSuspicions tells of the first few.
func noteSuspicions(sess *session.Session, nodes []report.Node) {
	const most = 5
	var notes []string
	for _, n := range nodes {
		for _, s := range n.Suspicions {
			notes = append(notes, n.ID+": "+suspicionText(s))
		}
	}
	for _, note := range notes[:min(len(notes), most)] {
		sess.Notef("%s", note)
	}
	if len(notes) > most {
		sess.Notef("%d more are suspect; 'berth nodes -o json' lists all", len(notes)-most)
	}
}
