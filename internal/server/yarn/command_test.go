package yarn

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/fleet"
)

// brief spells a change on one line: "update! n1[a=1 b:NUMBER=2]", where ! is failOnUnknownNodes.
func brief(c fleet.Change) string {
	text := string(c.Operation)
	if c.FailOnUnknownNodes {
		text += "!"
	}
	for _, n := range c.Nodes {
		var attributes []string
		for _, a := range n.Attributes {
			attributes = append(attributes, strings.TrimSuffix(a.Name+":"+string(a.Type), ":")+"="+a.Value)
		}
		text += fmt.Sprintf(" %s%s", n.Node, attributes)
	}
	return text
}

func TestHadoopCases(t *testing.T) {
	data, err := os.ReadFile("testdata/parse.json")
	if err != nil {
		t.Fatal(err)
	}
	var cases []struct {
		What, Op, Error string
		Argv            []string
		Strict          bool `json:"fail_on_unknown"`
		Nodes           map[string][][2]string
	}
	if err := json.Unmarshal(data, &cases); err != nil || len(cases) == 0 {
		t.Fatal("no cases: ", err)
	}
	messages := map[string]string{
		"empty_attribute_list": "no attribute to add", "invalid_mapping": "is not NODE:name", "empty_host": "node's name is empty",
		"malformed_attribute": "is malformed", "unknown_type": "is not a type", "no_mappings": "names no node",
		"invalid_value": "stray '='", "duplicate_attribute": "a is given twice",
	}
	for _, c := range cases {
		t.Run(c.What, func(t *testing.T) {
			command, err := Hadoop.Parse(c.Argv)
			if c.Error != "" {
				if want := messages[c.Error]; want == "" || err == nil || !strings.Contains(err.Error(), want) {
					t.Fatalf("got %v; want %s", err, c.Error)
				}
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			nodes := map[string][][2]string{}
			for _, n := range command.Change.Nodes {
				nodes[n.Node] = [][2]string{}
				for _, a := range n.Attributes {
					nodes[n.Node] = append(nodes[n.Node], [2]string{a.Name, a.Value})
				}
			}
			if got := command.Change; !strings.EqualFold(Hadoop.verb(got.Operation), c.Op) || got.FailOnUnknownNodes != c.Strict ||
				len(got.Nodes) != len(c.Nodes) || !cmp.Equal(nodes, c.Nodes) {
				t.Errorf("got %s; want %+v", brief(*got), c)
			}
		})
	}
}

// argv splits at |, and gives the grammar that the first word names.
func argv(line string) (Grammar, []string) {
	words := strings.Split(line, "|")
	return map[string]Grammar{"design": Design, "hadoop": Hadoop}[words[0]], words[1:]
}

func TestChanges(t *testing.T) {
	for line, want := range map[string]string{
		"design|-update|n1=a:1:number,b:x,c n2=d::STRING":        "update n1[a:NUMBER=1 b=x c=] n2[d:STRING=]",
		"design|--replace|n1=|--failOnUnknownNodes":              "replace! n1[]",
		"design|-remove|-failOnUnknownNodes|*=a":                 "remove! *[a=]",
		"design|--update=n1=a, b:1\r\n\tn2=c":                    "update n1[a= b=1] n2[c=]",
		`design|-update|n1=a:"x, y:z=\"q\" \\":string,b:""`:      `update n1[a:STRING=x, y:z="q" \ b=]`,
		"design|-update|h:8041=a [::1]=b [::2]:80=k8s.io/c:3.10": "update h:8041[a=] [::1][b=] [::2]:80[k8s.io/c=3.10]",
		"design|-update|n1=a n1=b":                               "update n1[a=] n1[b=]",
		"hadoop|-add|n1:a(Number)=1,b=x(y), c":                   "update n1[a:NUMBER=1 b=x(y) c=]",
		`hadoop|-add|n1:url="http://a/b?c=d e"`:                  "update n1[url=http://a/b?c=d e]",
		"hadoop|-add|h:8041:a [::1]:b [::2]:80:c":                "update h:8041[a=] [::1][b=] [::2]:80[c=]",
		"hadoop|-add|n1:a,b,":                                    "update n1[a= b=]",
		"hadoop|-add|h:1:a x:b h:2:c":                            "update h:2[c=] x[b=]",
		"hadoop|-add|#old:a, n1:b":                               "update n1[b=]",
	} {
		g, args := argv(line)
		if command, err := g.Parse(args); err != nil {
			t.Errorf("%s: %v", line, err)
		} else if got := brief(*command.Change); got != want {
			t.Errorf("%s\ngot  %s\nwant %s", line, got, want)
		}
	}
}

func TestNothingIsDroppedSilently(t *testing.T) {
	for line, want := range map[string]string{
		"design":                                        "say what to do: -update",
		"design|n1=a":                                   "a verb",
		"design|-update":                                "-update needs an argument",
		"design|-update|n1=a|n2=b":                      `"n2=b" is an extra argument`,
		"design|-update|n1=a|-update|n2=b":              "-update is given twice",
		"design|-update|n1=a|-remove|n2=b":              "cannot go together",
		"design|-update|n1=a|-failOnUnknownNode":        `did you mean "-failOnUnknownNodes"?`,
		"design|-update|n1=a|-failOnUnknownNodes=false": "takes no value",
		"design|-update|n1=a=b":                         `has '='`,
		"design|-update|n1=a:b=c":                       "stray '='",
		"design|-update|n1=a:b:STRING:d":                "stray colon",
		"design|-update|n1=a:b:c":                       "double quotes round a value that has a colon",
		"design|-update|n1=a:b:":                        "is not a type",
		"design|-update|n1=a,,b":                        "a comma has no attribute",
		"design|-update|n1=a, n2=b":                     `has '='`,
		"design|-update|n1=a:two words":                 `"words": this is not a mapping`,
		`design|-update|n1=a:"x`:                        "never closed",
		`design|-update|n1=a:"x"y`:                      `stray '"'`,
		"design|-update|n1=":                            "no attribute to update",
		"design|-remove|=a":                             "* for every node",
		"design|-update|n1:a=1":                         "that form is for nodeattributes -add",
		"design|-add|n1=a":                              "-add is for nodeattributes",
		"hadoop|-add|n1=a:1":                            "that form is for node-attributes -update",
		"hadoop|-update|n1:a":                           "-update is for node-attributes",
		"hadoop|-replace|n1:a=b:c":                      "stray ':'",
		"hadoop|-replace|n1:8041":                       "8041 looks like a port",
		"hadoop|-replace|n1:,":                          "a comma has no attribute",
		"hadoop|-replace|n1:a, n2:b":                    `has ':'`,
		"hadoop|-replace|n1:a:b":                        `has ':'`,
		"hadoop|-replace|n1:a(STRING)x=1":               "is malformed",
		"hadoop|-list|-failOnUnknownNodes":              "does not go with -list",
		"hadoop|-replace|n1:|-nodes|n2":                 "does not go with -replace",
		"hadoop|-nodestoattributes|-nodes|,":            "is empty",
		"hadoop|-attributestonodes|-attributes|a/b/c":   "is not [prefix/]name",
	} {
		g, args := argv(line)
		if _, err := g.Parse(args); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot  %v\nwant %s", line, err, want)
		}
	}
}

func TestBerthsOwnOptions(t *testing.T) {
	command, err := Design.Parse([]string{"--addr", "h:1", "--token=t", "--dry-run", "-update", "n1=a"})
	if err != nil || command.Addr != "h:1" || command.Token != "t" || !command.DryRun || command.Change == nil {
		t.Errorf("got %+v, %v", command, err)
	}
	if command, err := Hadoop.Parse([]string{"-add", "-help"}); err != nil || !command.Help {
		t.Errorf("got %+v, %v", command, err)
	}
}

func TestTheExampleInTheHelpParses(t *testing.T) {
	for _, g := range []Grammar{Design, Hadoop} {
		command, err := g.Parse([]string{"-replace", strings.Split(g.Usage(), "'")[1]})
		if err != nil || brief(*command.Change) != "replace n1[java:VERSION=17 ssd=] n2[owner=Lab 4]" {
			t.Errorf("%s: got %+v, %v", g, command.Change, err)
		}
	}
}

// fuzzGrammar holds that what is accepted means the same with every value in quotes.
func fuzzGrammar(f *testing.F, g Grammar, afterNode string, spell func(name, quoted string, t fleet.Type) string) {
	f.Add("n1=a:1:NUMBER, b\n[::1]:80=c:\"x, \\\"y\" #z n2=")
	f.Add("n1:a(NUMBER)=1, b\n[::1]:80:c=\"x, \\\"y\" #z n2:")
	f.Fuzz(func(t *testing.T, text string) {
		want, err := g.parseMapping(fleet.Replace, text)
		if err != nil {
			return
		}
		var words []string
		for _, n := range want {
			var items []string
			for _, a := range n.Attributes {
				items = append(items, spell(a.Name, `"`+strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(a.Value)+`"`, a.Type))
			}
			words = append(words, n.Node+afterNode+strings.Join(items, ","))
		}
		if got, err := g.parseMapping(fleet.Replace, strings.Join(words, " ")); err != nil || !cmp.Equal(want, got) {
			t.Errorf("%q is %v, but %q is %v, %v", text, want, words, got, err)
		}
	})
}

func FuzzDesignGrammar(f *testing.F) {
	fuzzGrammar(f, Design, "=", func(name, quoted string, t fleet.Type) string {
		return strings.TrimSuffix(name+":"+quoted+":"+string(t), ":")
	})
}

func FuzzHadoopGrammar(f *testing.F) {
	fuzzGrammar(f, Hadoop, ":", func(name, quoted string, t fleet.Type) string {
		return strings.TrimSuffix(name+"("+string(t)+")", "()") + "=" + quoted
	})
}
