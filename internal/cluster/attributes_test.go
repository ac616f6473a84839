package cluster_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

var (
	attrAdmin = cluster.Caller{Name: "ada", Admin: true}
	attrNow   = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	attrRoom  = job.Resources{CPU: 8000, Memory: 8 << 30}
)

func attrList(words ...string) (list []fleet.Attribute) {
	for _, word := range words {
		key, value, _ := strings.Cut(word, "=")
		name, typ, _ := strings.Cut(key, ":")
		list = append(list, fleet.Attribute{Name: name, Type: fleet.Type(typ), Value: value})
	}
	return list
}

// attrChange reads "update n1 a=1; ?rack=r1 b=2", where ? starts a selector and
// a ! after the verb is failOnUnknownNodes.
func attrChange(text string) fleet.Change {
	verb, rest, _ := strings.Cut(text, " ")
	verb, strict := strings.CutSuffix(verb, "!")
	change := fleet.Change{Operation: fleet.Operation(verb), FailOnUnknownNodes: strict}
	for part := range strings.SplitSeq(rest, ";") {
		if words := strings.Fields(part); len(words) > 0 {
			entry := fleet.NodeAttributes{Node: strings.Trim(words[0], `"`), Attributes: attrList(words[1:]...)}
			if where, ok := strings.CutPrefix(entry.Node, "?"); ok {
				entry.Node, entry.Where = "", where
			}
			change.Nodes = append(change.Nodes, entry)
		}
	}
	return change
}

func attrDo(t *testing.T, c *cluster.Cluster, steps ...string) (warnings []string) {
	t.Helper()
	for _, text := range steps {
		var err error
		if warnings, err = c.ChangeAttributes(attrAdmin, attrChange(text)); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
	}
	return warnings
}

func attrJoin(t *testing.T, c *cluster.Cluster, id, host, address string, attributes ...string) {
	t.Helper()
	r := cluster.NodeReport{ID: id, AgentID: id, Host: host, Addresses: strings.Fields(address), Resources: attrRoom, Attributes: attrList(attributes...)}
	if err := c.Join(r); err != nil {
		t.Fatal(err)
	}
}

// attrFleet has n1 and n2 on one host, and n3, which is down.
func attrFleet(t *testing.T) *cluster.Cluster {
	t.Helper()
	c := cluster.New(cluster.Config{})
	c.Advance(attrNow)
	attrJoin(t, c, "n1", "Box.lab.example", "192.0.2.1", "os=linux")
	attrJoin(t, c, "n2", "Box.lab.example", "192.0.2.1", "os=bsd")
	attrJoin(t, c, "n3", "n1", "2001:db8::3")
	c.MarkDown([]string{"n3"})
	return c
}

// attrState writes the admin's attributes, with ? after a name that no node has.
func attrState(c *cluster.Cluster) string {
	var parts []string
	holders, _ := c.Holders(cluster.Page{})
	for _, h := range holders {
		own := ""
		for _, a := range h.Attributes {
			if a.Owner == fleet.OwnerAdmin {
				own += " " + a.Name + "=" + a.Value
			}
		}
		if !h.Known {
			h.Node += "?"
		}
		if own != "" {
			parts = append(parts, h.Node+own)
		}
	}
	return strings.Join(parts, "; ")
}

func attrMatching(t *testing.T, c *cluster.Cluster, selector string) string {
	t.Helper()
	nodes, _, err := c.Nodes(selector, cluster.Page{})
	if err != nil {
		t.Fatal(err)
	}
	var ids []string
	for _, n := range nodes {
		ids = append(ids, n.ID)
	}
	return strings.Join(ids, " ")
}

func TestAttributesReachTheNodesThatAreNamed(t *testing.T) {
	for _, c := range []struct{ statement, steps, want string }{
		{"an id comes before a host name", "update n1 a=1", "n1 a=1"},
		{"a host name, in any case, is every node there", "update BOX.lab.example a=1", "n1 a=1; n2 a=1"},
		{"so is an address", "update 192.0.2.1 a=1", "n1 a=1; n2 a=1"},
		{"a port is ignored", "update n2:8041 a=1 | update 192.0.2.1:0 b=2", "n1 b=2; n2 a=1 b=2"},
		{"IPv6 takes brackets, in any spelling", "update [2001:DB8:0::3]:8041 a=1 | update [2001:db8::3] b=2", "n3 a=1 b=2"},
		{"a node that is down is known", "update! n3 a=1", "n3 a=1"},
		{"a selector picks nodes", "update ?os=bsd a=1", "n2 a=1"},
		{"* on remove is every holder, unknown ones too", "update n1 a=1 b=2; n2 b=2; n9 a=1 | remove! * a", "n1 b=2; n2 b=2"},
		{"a remove by selector passes over those that lack it", "update n1 a=1; n3 a=1 | remove ?os a", "n3 a=1"},
		{"an unknown node's are kept, under one spelling", "update Gpu9 a=1 | update gpu9:1 b=2", "Gpu9? a=1 b=2"},
		{"and can be taken back", "update n9 a=1 | remove n9 a", ""},
	} {
		fleet := attrFleet(t)
		attrDo(t, fleet, strings.Split(c.steps, " | ")...)
		if got := attrState(fleet); got != c.want {
			t.Errorf("%s: got %q, want %q", c.statement, got, c.want)
		}
	}
}

func TestARefusedAttributeChangeLeavesNoTrace(t *testing.T) {
	for text, want := range map[string]string{
		"add n1 b=1":                        `"add" is not an operation`,
		"replace":                           "no node is named",
		`remove "" a`:                       "a node needs an id",
		"update n1 b=1; n$ b=1":             "a node needs an id",
		"update fe80::1%\a b=1":             "a node needs an id",
		"update n1:http b=1":                "a node needs an id",
		"update * b=1":                      "* is for remove only",
		"replace *":                         "* is for remove only",
		"remove *":                          "no attribute to remove",
		"remove * rack os":                  `"os" on none of these nodes`,
		"remove * rak":                      `did you mean "rack"?`,
		"remove n1 rack; n2 rack":           `n2: it has no attribute "rack"`,
		"remove box rack":                   `there is no node "box", so nothing can be removed from it; nothing was changed; did you mean "n1"?`,
		"update n1 b=1; n1 c=1":             "n1: the node is given twice",
		"update n1 b=1; 192.0.2.1 c=1":      `n1: the node is given twice, as "n1" and as "192.0.2.1"`,
		"update n9 b=1; N9 c=1":             "n9: the node is given twice",
		"update! n1 b=1; far b=1; away b=1": "unknown nodes: far, away;",
		"update ?os=plan9 b=1":              "no node matches 'os=plan9'",
		"update ?os=( b=1":                  "os=(",
		"update n9 b=1; n1 rack:NUMBER=1":   `"rack" is a STRING`,
	} {
		c := attrFleet(t)
		attrDo(t, c, "update n1 rack=r1")
		c.Flush()
		if _, err := c.ChangeAttributes(attrAdmin, attrChange(text)); refusal.ClassOf(err) == 0 || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want a refusal with %q", text, err, want)
		}
		if delta := c.Flush(); !delta.Empty() || attrState(c) != "n1 rack=r1" {
			t.Errorf("%s left %q and %+v", text, attrState(c), delta)
		}
	}
}

func TestAnUnknownNodeIsWarnedOf(t *testing.T) {
	for steps, want := range map[string]string{
		"update n1 a=1":                "",
		"update box a=1":               `there is no node "box" yet, so its attributes are kept until one joins; did you mean "n1"?`,
		"update n2.lab.example a=1":    `there is no node "n2.lab.example" yet, so its attributes are kept until one joins; did you mean "n2"?`,
		"replace box":                  `there is no node "box", so there was nothing to clear; did you mean "n1"?`,
		"update far a=1 | replace far": "",
	} {
		if got := strings.Join(attrDo(t, attrFleet(t), strings.Split(steps, " | ")...), "\n"); got != want {
			t.Errorf("%s: got %q, want %q", steps, got, want)
		}
	}
	text := "update "
	for i := range 25 {
		text += fmt.Sprintf("far%d a=1;", i)
	}
	if got := attrDo(t, attrFleet(t), text); len(got) != 11 || !strings.HasPrefix(got[10], "15 more nodes") {
		t.Errorf("got %q", got)
	}
}

func TestWaitingAttributesPassToTheFirstNodeThatJoinsUnderTheName(t *testing.T) {
	c := attrFleet(t)
	attrDo(t, c, "update GPU7 a=upper", "update gpu7 b=id; NEW.lab.example b=host c=host; 192.0.2.7 d=address")
	attrJoin(t, c, "gpu7", "new.lab.example", "192.0.2.7")
	attrJoin(t, c, "gpu8", "new.lab.example", "192.0.2.7")
	if got, want := attrState(c), "gpu7 a=upper b=id c=host d=address"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := attrMatching(t, c, "d=address"); got != "gpu7" {
		t.Errorf("rules see them on %q", got)
	}
}

func TestWaitingAttributesPassToAnExternalNodeThatIsGivenTheHost(t *testing.T) {
	c := attrFleet(t)
	attrDo(t, c, "update far a=1")
	for _, host := range []string{"", "far"} {
		if err := c.AddNodes(attrAdmin, nil, []fleet.Node{{ID: "x", Host: host, Resources: attrRoom}}); err != nil {
			t.Fatal(err)
		}
	}
	if got := attrState(c); got != "x a=1" {
		t.Errorf("got %q", got)
	}
}

func TestAnotherSpellingOfAJoinedNodesIDStaysUnknown(t *testing.T) {
	c := attrFleet(t)
	attrDo(t, c, "update n2 a=1; N2 a=2 b=2")
	attrJoin(t, c, "n2", "Box.lab.example", "192.0.2.1", "os=bsd")
	if got, want := attrState(c), "N2? a=2 b=2; n2 a=1"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestANewNameInAnotherCaseIsWarnedOf(t *testing.T) {
	for steps, want := range map[string]string{
		"update n1 OS=x":                   `"OS" is a new name, which rules tell apart from "os"`,
		"update n1 rack=x; n2 Rack=y":      `"rack" is a new name, which rules tell apart from "Rack"`,
		"update n1 OS=x | update n2 OS=x":  "",
		"update n1 os=x rack=y; n2 rack=y": "",
	} {
		got, _, _ := strings.Cut(strings.Join(attrDo(t, attrFleet(t), strings.Split(steps, " | ")...), "\n"), ";")
		if got != want {
			t.Errorf("%s: got %q, want %q", steps, got, want)
		}
	}
}

func TestAddingNodesLosesNothingSilently(t *testing.T) {
	c := attrFleet(t)
	for _, host := range []string{"far", ""} {
		if err := c.AddNodes(attrAdmin, nil, []fleet.Node{{ID: "x", Host: host, Resources: attrRoom}}); err != nil {
			t.Fatal(err)
		}
	}
	if n, err := c.Node("x"); err != nil || n.Host != "far" {
		t.Errorf("a file with no host left %q, %v", n.Host, err)
	}
	list := []fleet.Attribute{{Name: "a"}, {Name: fleet.NodeID, Value: "y", Owner: fleet.OwnerNode}}
	if err := c.AddNodes(attrAdmin, nil, []fleet.Node{{ID: "x", Attributes: list}}); refusal.ClassOf(err) != refusal.Invalid || attrState(c) != "" {
		t.Errorf("an attribute that cannot be kept gave %v, and left %q", err, attrState(c))
	}
}

func TestUnknownNodesCountOnceTowardTheirLimit(t *testing.T) {
	c := attrFleet(t)
	change := func(from, to int) error {
		change := fleet.Change{Operation: fleet.Update}
		for i := from; i < to; i++ {
			change.Nodes = append(change.Nodes, fleet.NodeAttributes{Node: fmt.Sprint("far", i), Attributes: []fleet.Attribute{{Name: "a"}}})
		}
		_, err := c.ChangeAttributes(attrAdmin, change)
		return err
	}
	if err := change(0, 100_000); err != nil {
		t.Fatal(err)
	}
	if err := change(0, 1); err != nil {
		t.Errorf("a name that waits already: %v", err)
	}
	if err := change(100_000, 100_001); refusal.ClassOf(err) != refusal.TooLarge {
		t.Errorf("one name too many: %v", err)
	}
}

func TestRulesSeeTheMergedAttributesOrOneOwners(t *testing.T) {
	c := attrFleet(t)
	attrDo(t, c, "update n1 os=bsd cores:NUMBER=8")
	attrJoin(t, c, "n4", "n4", "", "cores=many")
	for selector, want := range map[string]string{
		"os=bsd": "n1 n2", "os=linux": "", "nm.yarn.io/os=linux": "n1", "rm.yarn.io/os": "n1", "NODE_ID=n2": "n2",
		"cores>=1": "n1", "cores<1": "", "cores=8.0": "n1", "cores=many": "n4",
	} {
		if got := attrMatching(t, c, selector); got != want {
			t.Errorf("%s: got %q, want %q", selector, got, want)
		}
	}
	if n, _ := c.Node("n4"); len(n.Warnings) != 1 {
		t.Errorf("the unreadable value gives the warnings %q", n.Warnings)
	}
}

func TestRetypeChangesHowAttributesCompare(t *testing.T) {
	c := attrFleet(t)
	attrDo(t, c, "update n1 py=3.9; n2 py=3.10")
	for _, step := range [][2]string{{"NUMBER", "n1"}, {"version", "n1 n2"}} {
		if err := c.Retype(attrAdmin, " py", fleet.Type(step[0])); err != nil {
			t.Fatal(err)
		}
		if got := attrMatching(t, c, "py>=3.9"); got != step[1] {
			t.Errorf("as a %s: got %q, want %q", step[0], got, step[1])
		}
	}
	if got, want := c.Events(cluster.EventQuery{Limit: 1, Newest: true})[0].Detail, "py: NUMBER -> VERSION on 2 nodes"; got != want {
		t.Errorf("the event says %q, want %q", got, want)
	}
}

func TestEveryAttributeChangeIsAnEvent(t *testing.T) {
	c := attrFleet(t)
	attrDo(t, c, "update n1 a=1")
	seen := c.Events(cluster.EventQuery{Limit: 1, Newest: true})[0].Seq
	c.Advance(attrNow.Add(time.Minute))
	attrDo(t, c, "update n1 a=2", "update n1 a=2")
	attrJoin(t, c, "n2", "Box.lab.example", "192.0.2.1", "os=linux")
	var got []string
	for _, e := range c.Events(cluster.EventQuery{After: seen}) {
		got = append(got, fmt.Sprintln(e.Time.Format(time.TimeOnly), e.Actor, e.Node, e.Changes[0].Name, *e.Changes[0].Old, *e.Changes[0].New))
	}
	if want := []string{"03:05:05 ada n1 a 1 2\n", "03:05:05 node:n2 n2 os bsd linux\n"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnAttributeChangeStartsWaitingWorkAndNeverEvicts(t *testing.T) {
	c := attrFleet(t)
	selector, err := affinity.ParseSelector(affinity.Resource, "disk=ssd")
	if err != nil {
		t.Fatal(err)
	}
	db := job.Job{Name: "db", Hold: true, Affinities: []affinity.Rule{{Kind: affinity.Resource, Type: affinity.Required, Selector: selector}}}
	if _, err := c.Submit(attrAdmin, []job.Job{db}, false); err != nil {
		t.Fatal(err)
	}
	instance := func() report.Instance {
		list, _, _ := c.Instances(admin, cluster.InstanceQuery{Job: "db"}, cluster.Page{})
		return list[len(list)-1]
	}
	c.Flush()
	plan, err := c.Preview(func() error { attrDo(t, c, "update n2 disk:STRING=ssd; far disk=ssd"); return nil })
	if delta := c.Flush(); err != nil || len(plan.Placements) != 1 || len(plan.Warnings) != 1 || !delta.Empty() || attrState(c) != "" || instance().State != report.Pending {
		t.Fatalf("a dry run gave %+v, %v, and left %q", plan, err, attrState(c))
	}
	attrDo(t, c, "update n2 disk=ssd")
	placed := instance()
	attrDo(t, c, "update n2 disk=hdd; n1 disk=ssd")
	if now := instance(); placed.Node != "n2" || now.ID != placed.ID || now.State != report.Running || len(now.Drift) != 1 {
		t.Errorf("it was %+v, and is %+v", placed, now)
	}
}

func TestBothOwnersAttributesSurviveARestart(t *testing.T) {
	c := attrFleet(t)
	attrDo(t, c, "update n3 a:NUMBER=1; far a=2")
	c, err := cluster.Load(cluster.Config{}, c.Flush().Records, attrNow)
	if err != nil {
		t.Fatal(err)
	}
	attrJoin(t, c, "n4", "FAR", "")
	if got := attrState(c) + " / " + attrMatching(t, c, "os"); got != "n3 a=1; n4 a=2 / n1 n2" {
		t.Errorf("got %q", got)
	}
	if _, err := c.ChangeAttributes(attrAdmin, attrChange("update n1 a=x")); err == nil {
		t.Error("the type was forgotten")
	}
}
