package attribute_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/cluster/attribute"
	"github.com/berth/berth/internal/input/refusal"
)

// set reads "n1 a=1 b:NUMBER=2", and checks nothing.
func set(text string) attribute.Set {
	words := strings.Fields(text)
	s := attribute.Set{Holder: words[0]}
	for _, word := range words[1:] {
		key, value, _ := strings.Cut(word, "=")
		name, typ, _ := strings.Cut(key, ":")
		s.Attributes = append(s.Attributes, fleet.Attribute{Name: name, Type: fleet.Type(typ), Value: value})
	}
	return s
}

// step carries out "update n1 a=1; n2 b=2", "report n1 a=1" or "retype a NUMBER".
func step(s *attribute.Store, text string) (err error) {
	verb, rest, _ := strings.Cut(text, " ")
	var sets []attribute.Set
	switch verb {
	case "report":
		planned, _ := s.PlanReport(set(rest))
		sets = append(sets, planned)
	case "retype":
		name, typ, _ := strings.Cut(rest, " ")
		sets, err = s.PlanRetype(name, fleet.Type(typ))
	default:
		for part := range strings.SplitSeq(rest, ";") {
			sets = append(sets, set(part))
		}
		sets, err = s.Plan(fleet.Operation(verb), sets)
	}
	for _, planned := range sets {
		s.Put(planned)
	}
	return err
}

// state writes a store as steps are written, with ^ before what a node reports and no :STRING.
func state(s *attribute.Store) string {
	var holders []string
	for _, holder := range slices.Sorted(s.Holders()) {
		for _, a := range s.Of(holder) {
			mark := map[fleet.Owner]string{fleet.OwnerNode: "^", fleet.OwnerAdmin: ""}[a.Owner]
			holder += " " + mark + strings.TrimSuffix(a.Name+":"+string(a.Type), ":STRING") + "=" + a.Value
		}
		holders = append(holders, holder)
	}
	return strings.Join(holders, "; ")
}

func after(t *testing.T, steps ...string) *attribute.Store {
	t.Helper()
	s := attribute.NewStore()
	for _, text := range steps {
		if err := step(s, text); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
	}
	return s
}

func TestChanges(t *testing.T) {
	for _, c := range []struct{ statement, steps, want string }{
		{"a value may be empty, and the default type is STRING", "update n1 ssd", "n1 ssd="},
		{"type words are in any case", "update n1 a:number=1 b:Version=1.2 c:string=x", "n1 a:NUMBER=1 b:VERSION=1.2 c=x"},
		{"a Kubernetes key is a name", "update n1 topology.kubernetes.io/zone_a-1=x", "n1 topology.kubernetes.io/zone_a-1=x"},
		{"values keep their spelling", "update n1 a:NUMBER=007 b:VERSION=3.10", "n1 a:NUMBER=007 b:VERSION=3.10"},
		{"names are case-sensitive", "update n1 a=1 A=2", "n1 A=2 a=1"},
		{"replace swaps the set of the named nodes only", "update n1 a=1 b=2; n2 a=1 | replace n1 c=3", "n1 c=3; n2 a=1"},
		{"replace with nothing clears", "update n1 a=1 | replace n1", ""},
		{"replace leaves berth.* alone", "update n1 a=1 berth.dedicated=x berthed=1 | replace n1 c=3", "n1 berth.dedicated=x c=3"},
		{"even with nothing", "update n1 a=1 berth.dedicated=x | replace n1", "n1 berth.dedicated=x"},
		{"unless it names it", "update n1 berth.dedicated=x berth.b=1 | replace n1 rm.yarn.io/berth.dedicated=y", "n1 berth.b=1 berth.dedicated=y"},
		{"remove takes berth.* too", "update n1 berth.dedicated=x | remove n1 berth.dedicated", ""},
		{"a node may change its berth.*", "report n1 berth.dedicated=x | report n1 berth.dedicated=y", "n1 ^berth.dedicated=y"},
		{"one that it drops passes to the admin", "report n1 berth.dedicated=x a=1 | report n1 a=2", "n1 ^a=2 berth.dedicated=x"},
		{"who may remove it for good", "report n1 berth.dedicated=x | report n1 | remove n1 berth.dedicated | report n1", ""},
		{"and whose own value stands", "report n1 berth.dedicated=x | update n1 berth.dedicated=y | report n1", "n1 berth.dedicated=y"},
		{"update adds and overwrites", "update n1 a=1 b=2 | update n1 b=3 c=4", "n1 a=1 b=3 c=4"},
		{"remove ignores values and types", "update n1 a:NUMBER=1 b=2 | remove n1 a:nonsense=x", "n1 b=2"},
		{"the admin's prefix names the admin's attribute", "update n1 rm.yarn.io/a=1 b=2 | remove n1 rm.yarn.io/b", "n1 a=1"},

		{"both owners may hold a name", "report n1 a=1 | update n1 a=2", "n1 a=2 ^a=1"},
		{"a node reports its set whole", "report n1 a=1 b=2 | report n1 b=3", "n1 ^b=3"},
		{"a report leaves the admin's", "update n1 a=2 | report n1 a=1 | report n1", "n1 a=2"},
		{"a replace leaves the node's", "report n1 a=1 | update n1 a=2 | replace n1", "n1 ^a=1"},
		{"a remove uncovers the node's", "report n1 a=1 | update n1 a=2 | remove n1 a", "n1 ^a=1"},
		{"in a report the later one wins", "report n1 a=1 a=2", "n1 ^a=2"},

		{"an omitted type inherits", "update n1 a:NUMBER=1 | update n2 a=2", "n1 a:NUMBER=1; n2 a:NUMBER=2"},
		{"it inherits from a later node of the request", "update n1 a=1; n2 a:NUMBER=2", "n1 a:NUMBER=1; n2 a:NUMBER=2"},
		{"it inherits from a report", "report n1 a:NUMBER=1 | update n2 a=2", "n1 ^a:NUMBER=1; n2 a:NUMBER=2"},
		{"it inherits in a replace of every holder", "update n1 a:NUMBER=1 | replace n1 a=2", "n1 a:NUMBER=2"},
		{"a name is forgotten with its last holder", "update n1 a:NUMBER=1 | remove n1 a | update n1 a=x", "n1 a=x"},
		{"also where that was a node's report", "report n1 a:NUMBER=1 | report n1 | update n1 a=x", "n1 a=x"},
		{"a replace of every holder may change a type", "update n1 a=1; n2 a=2 | replace n1 a:NUMBER=3; n2 | update n3 a=4", "n1 a:NUMBER=3; n3 a:NUMBER=4"},
		{"retype covers both owners", "report n1 a=1.2 | update n1 a=3; n2 a=4 | retype a version | update n3 a=5", "n1 a:VERSION=3 ^a:VERSION=1.2; n2 a:VERSION=4; n3 a:VERSION=5"},
		{"a report does not undo a retype", "report n1 a:STRING=1 | retype a NUMBER | report n1 a:STRING=2", "n1 ^a:NUMBER=2"},
		{"retype takes either owner's prefix", "report n1 a=1 | retype nm.yarn.io/a NUMBER", "n1 ^a:NUMBER=1"},
		{"a report is read as the registered type", "update n1 a:NUMBER=1 | report n2 a:VERSION=fast", "n1 a:NUMBER=1; n2 ^a:NUMBER=fast"},
	} {
		if got := state(after(t, strings.Split(c.steps, " | ")...)); got != c.want {
			t.Errorf("%s: got %q, want %q", c.statement, got, c.want)
		}
	}
}

func TestARefusalNamesItsCauseAndChangesNothing(t *testing.T) {
	for text, want := range map[string]string{
		"update n1 ok=1; n2":                                 "n2: there is no attribute to update",
		"remove n1":                                          "n1: there is no attribute to remove",
		"remove n1 rack; n2 rack":                            `n2: it has no attribute "rack" to remove`,
		"remove n1 rak":                                      `did you mean "rack"?`,
		"remove n1 os":                                       `n1: "os" is reported by the node`,
		"remove n1 nm.yarn.io/os":                            "the node's own",
		"update n1 nm.yarn.io/os=x":                          "the node's own",
		"update n1 NODE_ID=x":                                "NODE_ID is always the node's id",
		"update n1 rm.yarn.io/NODE_ID=x":                     "NODE_ID is always the node's id",
		"update n1 a=1 a=1":                                  `n1: "a" is given twice`,
		"replace n1 a=1 rm.yarn.io/a=2":                      `n1: "a" is given twice`,
		"update n1 =1":                                       "n1: the name is empty",
		"update n1 a$b=1":                                    `has '$'`,
		"update n1 a=x\x1by":                                 "n1: a: the value",
		"update n1 a=\xff":                                   "not UTF-8",
		"update n1 a:int=1":                                  `n1: a: "int" is not a type`,
		"update n1 a:VERSION=new":                            `n1: "new" is not a VERSION, the type that "a" is given`,
		"update n1 a:NUMBER":                                 `"" is not a NUMBER`,
		"update n1 ok=1; n7 cores=fast":                      `n7: "fast" is not a NUMBER, the type that "cores" has on 2 nodes`,
		"update n1 a:NUMBER=1; n2 a:STRING=1":                `n2: "a" is given as STRING here and as NUMBER on n1`,
		"update n1 rack:NUMBER=1":                            `"rack" is a STRING on 1 node, not a NUMBER`,
		"update n1 cores:STRING=1; n2 cores:STRING=1":        "berth attr retype cores STRING",
		"replace n1 cores:STRING=1":                          `"cores" is a NUMBER on 2 nodes`,
		"replace n1 os:NUMBER=1":                             `"os" is a STRING on 1 node`,
		"retype rack NUMBER":                                 `n1: rack="r1" is not a NUMBER`,
		"retype os VERSION":                                  `n1: os="linux" is not a VERSION`,
		"retype rack VERSION":                                "compare the rest as in 'rack>=v2.10'",
		"retype rak NUMBER":                                  `no node has "rak"; did you mean "rack"?`,
		"retype rack int":                                    `"int" is not a type`,
		"retype rack":                                        `"" is not a type`,
		"update n1 " + strings.Repeat("a", 513):              "the limit is 512",
		"update n1 a=" + strings.Repeat("x", 1025):           "the limit is 1024",
		"update n1" + many(1022, ""):                         "n1: it would have 1025 attributes; the limit is 1024",
		"replace n3" + many(1025, ""):                        "the limit is 1024",
		"replace n3" + many(1024, strings.Repeat("x", 1024)): "the limit is 1 MiB",
	} {
		s := after(t, "report n1 os=linux", "update n1 rack=r1 cores:NUMBER=8; n2 cores=4")
		before := state(s)
		if err := step(s, text); refusal.ClassOf(err) == 0 || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want a refusal with %q", text, err, want)
		}
		if got := state(s); got != before {
			t.Errorf("%.60q left %.200q", text, got)
		}
	}
}

func many(count int, value string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, " k%d=%s", i, value)
	}
	return text.String()
}

func TestTheLimitsThemselvesAreAllowed(t *testing.T) {
	s := after(t, "replace n1"+many(1024, "x"), "report n1 k1=y", "update n2 "+strings.Repeat("a", 512)+"="+strings.Repeat("x", 1024))
	if got := len(s.Of("n1")); got != 1025 {
		t.Errorf("a name that both owners hold counts once, but n1 has %d", got)
	}
}

func TestNamesAndValuesAreTrimmedAndComposed(t *testing.T) {
	s := attribute.NewStore()
	given := attribute.Set{Holder: "n1", Attributes: []fleet.Attribute{{Name: " cafe\u0301\t", Value: "\u00a0Lab  e\u0301 \r\n"}}}
	sets, err := s.Plan(fleet.Update, []attribute.Set{given})
	if err != nil {
		t.Fatal(err)
	}
	s.Put(sets[0])
	reported, _ := s.PlanReport(given)
	s.Put(reported)
	if got, want := state(s), "n1 caf\u00e9=Lab  \u00e9 ^caf\u00e9=Lab  \u00e9"; got != want {
		t.Errorf("got %+q, want %+q", got, want)
	}
	if given.Attributes[0].Name != " cafe\u0301\t" {
		t.Error("the caller's list was altered")
	}
}

func TestAReportIsNeverRefused(t *testing.T) {
	s := after(t, "update n1 cores:NUMBER=8", "report n2 old=1")
	planned, warnings := s.PlanReport(set("n2 cores=fast NODE_ID=x rm.yarn.io/a=1 a$b=1 nm.yarn.io/ok=1"))
	s.Put(planned)
	if got := state(s); got != "n1 cores:NUMBER=8; n2 ^cores:NUMBER=fast ^ok=1" || len(warnings) != 3 {
		t.Errorf("got %q with %q", got, warnings)
	}
	if got := attribute.Warnings(s.Of("n2")); len(got) != 1 || !strings.Contains(got[0], `cores: the node reports "fast", which is not a NUMBER`) {
		t.Errorf("got %q", got)
	}
	planned, warnings = s.PlanReport(set("n2" + many(1025, "")))
	if !slices.Equal(planned.Attributes, s.Of("n2")) || len(warnings) != 1 {
		t.Errorf("a report past the limit gave %d attributes and %q; want the last set and a warning", len(planned.Attributes), warnings)
	}
}

func TestDiffGivesOldAndNewValues(t *testing.T) {
	s := after(t, "report n1 b=own", "update n1 a=1 b=2 same=1 z")
	before := s.Of("n1")
	if err := step(s, "replace n1 b=3 c same=1"); err != nil {
		t.Fatal(err)
	}
	show := func(value *string) string {
		if value == nil {
			return "none"
		}
		return "'" + *value + "'"
	}
	var got []string
	for _, c := range attribute.Diff(before, s.Of("n1")) {
		got = append(got, fmt.Sprint(c.Owner, " ", c.Name, " ", show(c.Old), " ", show(c.New)))
	}
	if want := []string{"admin a '1' none", "admin b '2' '3'", "admin c none ''", "admin z '' none"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAReplaceCannotRetypeWhatItLeaves(t *testing.T) {
	s := after(t, "update n1 berth.tier=x; n2 berth.tier=y")
	if err := step(s, "replace n1 berth.tier:NUMBER=1; n2"); err == nil {
		t.Fatal("one name has two types:", state(s))
	}
}
