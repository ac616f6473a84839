package facts

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/input/scalar"
)

func TestScriptOutputAsYARNReadsIt(t *testing.T) {
	var cases []struct {
		What   string
		Input  struct{ Stdout string }
		Expect struct {
			Attributes map[string]string
			Error      string
		}
	}
	data, err := os.ReadFile("testdata/script.json")
	if err != nil || json.Unmarshal(data, &cases) != nil || len(cases) == 0 {
		t.Fatal("no cases:", err)
	}
	messages := map[string]string{"field_count": "line 2: \"b,STRING,2,3\" has 4 fields", "duplicate_attribute": "line 2: os is given twice"}
	for _, c := range cases {
		t.Run(c.What, func(t *testing.T) {
			set, err := parseScriptOutput(c.Input.Stdout)
			if c.Expect.Error != "" {
				if want, known := messages[c.Expect.Error]; !known || err == nil || !strings.Contains(err.Error(), want) || set != nil {
					t.Fatalf("got %v, %v; want %s", set, err, c.Expect.Error)
				}
				return
			}
			got := map[string]string{}
			for _, a := range set {
				got[a.Owner.Prefix()+a.Name] = a.Value
			}
			if diff := cmp.Diff(c.Expect.Attributes, got); err != nil || diff != "" {
				t.Errorf("%v\n%s", err, diff)
			}
		})
	}
}

var scriptOutputs = map[string]string{
	"\ufeffNODE_ATTRIBUTE: cafe\u0301 , version , 3.10 \r\n": "café:VERSION=3.10",
	"NODE_ATTRIBUTE:nm.yarn.io/ssd,STRING,\n":                "ssd:STRING=",
	"\xff\nNODE_ATTRIBUTE:n,NUMBER,4Gi":                      "n:NUMBER=4Gi",
	"NODE_ATTRIBUTE:n,NUMBER,fast":                           `line 1: n: "fast" is not a NUMBER`,
	"NODE_ATTRIBUTE:n,INT,1":                                 `line 1: "INT" is not a type`,
	"NODE_ATTRIBUTE:NODE_ID,STRING,x":                        "line 1: NODE_ID is always",
	"NODE_ATTRIBUTE:rm.yarn.io/a,STRING,x":                   "line 1: rm.yarn.io/a belongs to the admin",
	"NODE_ATTRIBUTE:a,STRING,\x1b[1m":                        "line 1: a: the value",
	"NODE_ATTRIBUTE:nm.yarn.io/nm.yarn.io/a,STRING,x":        "line 1: nm.yarn.io/a has a prefix",
}

func TestScriptRecords(t *testing.T) {
	for output, want := range scriptOutputs {
		if got := describe(parseScriptOutput(output)); !strings.HasPrefix(got, want) {
			t.Errorf("%q gave %s, want %s", output, got, want)
		}
	}
}

// FuzzScriptOutput checks that whatever is accepted is whole, valid, and reads the same when printed again.
func FuzzScriptOutput(f *testing.F) {
	for output := range scriptOutputs {
		f.Add(output)
	}
	f.Fuzz(func(t *testing.T, output string) {
		set, err := parseScriptOutput(output)
		if err != nil {
			return
		}
		var printed strings.Builder
		for _, a := range set {
			if scalar.CheckName(a.Name) != nil || scalar.CheckValue(a.Value) != nil || a.Type == "" {
				t.Fatalf("accepted %+v", a)
			}
			fmt.Fprintf(&printed, "NODE_ATTRIBUTE:%s,%s,%s\n", a.Name, a.Type, a.Value)
		}
		if marked := strings.Count("\n"+output, "\nNODE_ATTRIBUTE:"); len(set) < marked {
			t.Fatalf("%d records gave %d attributes", marked, len(set))
		}
		if again, err := parseScriptOutput(printed.String()); err != nil || !slices.Equal(set, again) {
			t.Fatalf("%v became %v, %v", set, again, err)
		}
	})
}
