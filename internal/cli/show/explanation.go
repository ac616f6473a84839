package show

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/terminal"
	"github.com/berth/berth/report"
)

// nodesShown is how many nodes fit a screen beside the rest of an explanation.
const nodesShown = 6

var verdictColours = map[report.Verdict]func(string) terminal.Text{
	report.VerdictPlaced:     terminal.Green,
	report.VerdictPlaceable:  terminal.Green,
	report.VerdictWaiting:    terminal.Yellow,
	report.VerdictImpossible: terminal.Red,
}

// Explanation prints an explanation. The cause and the fixes come first, for a reader who stops early.
func Explanation(sess *session.Session, x report.Explanation, everyNode bool) {
	out, paint := sess.Stdout, terminal.Bold
	colour := verdictColours[x.Verdict]
	if colour != nil {
		paint = colour
	}
	out.Linef("%s %s", paint(string(x.Verdict)+":"), x.Summary)
	printSection(sess, "Why "+x.Node+":", x.Why)
	var stops []string
	for _, s := range x.Stops {
		stops = append(stops, Instance(s.Job, s.Index)+" on "+s.Node)
	}
	printSection(sess, "These give way:", stops)
	var fixes []string
	for _, fix := range x.Mends {
		fixes = append(fixes, fixText(fix))
	}
	if len(fixes) == 1 {
		printSection(sess, "This is enough:", fixes)
	} else {
		printSection(sess, "Any one of these is enough:", fixes)
	}
	inSummary := func(note string) bool { return strings.Contains(x.Summary, note) }
	printSection(sess, "Note:", slices.DeleteFunc(slices.Clone(x.Notes), inSummary))
	printFunnel(sess, x)
	printNodeVerdicts(sess, x, everyNode)
}

func fixText(fix report.Mend) string {
	switch {
	case fix.Fits > 1:
		return fmt.Sprintf("%s: %d nodes then fit, and %s is chosen", fix.Text, fix.Fits, fix.Node)
	case fix.Node != "" && !slices.Contains(strings.Fields(fix.Text), fix.Node):
		return fmt.Sprintf("%s: %s then fits", fix.Text, fix.Node)
	}
	return fix.Text
}

func printSection(sess *session.Session, title string, lines []string) {
	if len(lines) > 0 {
		sess.Stdout.Linef("\n%s", terminal.Bold(title))
	}
	for _, line := range lines {
		sess.Stdout.Linef("  - %s", line)
	}
}

func printFunnel(sess *session.Session, x report.Explanation) {
	if len(x.Funnel) == 0 {
		return
	}
	sess.Stdout.Linef("")
	t := sess.Stdout.Table("FAILING", "REMOVED", "LEFT", "CONDITION")
	t.Row("", "", x.Total, "all nodes")
	for _, step := range x.Funnel {
		t.Row(step.Failing, step.Removed, step.Remaining, step.Condition)
	}
	t.Print()
}

func printNodeVerdicts(sess *session.Session, x report.Explanation, everyNode bool) {
	if len(x.Nodes) == 0 {
		return
	}
	shown := x.Nodes
	if !everyNode {
		shown = representativeNodes(x.Nodes)
	}
	sess.Stdout.Linef("")
	t := sess.Stdout.Table("NODE", "RANK", "VERDICT")
	for _, n := range shown {
		if n.Feasible {
			t.Row(n.Node, n.AffinityRank, terminal.Green("fits"))
		} else {
			t.Row(n.Node, "", strings.Join(n.Failures, "; "))
		}
	}
	t.Print()
	more := x.Omitted + len(x.Nodes) - len(shown)
	if more > 0 && !everyNode {
		sess.Stdout.Linef("%s", terminal.Faint("and "+terminal.Plural(more, "more node")+": --all lists them, and --node ID any one"))
	}
}

// representativeNodes picks a few nodes, in their order. It takes one for each distinct
// verdict first, and fills any room that is left with the others.
func representativeNodes(nodes []report.NodeVerdict) (few []report.NodeVerdict) {
	keep := make([]bool, len(nodes))
	room := nodesShown
	seen := map[string]bool{}
	for i, n := range nodes {
		verdict := fmt.Sprint(n.AffinityRank, n.Failures)
		if room > 0 && !seen[verdict] {
			keep[i], seen[verdict] = true, true
			room--
		}
	}
	for i, n := range nodes {
		if !keep[i] && room > 0 {
			keep[i] = true
			room--
		}
		if keep[i] {
			few = append(few, n)
		}
	}
	return few
}
