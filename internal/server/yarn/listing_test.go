package yarn

import (
	"strings"
	"testing"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/report"
)

func list(t *testing.T, g Grammar, line string, holders ...report.Holder) (string, []string) {
	t.Helper()
	command, err := g.Parse(strings.Fields(line))
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	warnings, err := command.Listing.Write(&out, holders)
	if err != nil {
		t.Fatal(err)
	}
	return out.String(), warnings
}

var gpu = fleet.Attribute{Name: "gpu", Value: "a100", Type: fleet.String, Owner: fleet.OwnerAdmin}

func TestListingsHaveHadoopsBytes(t *testing.T) {
	for line, want := range map[string]string{
		"-list":                              "                               Attribute\t           Type\n                          rm.yarn.io/gpu\t         STRING\n\n",
		"-nodestoattributes":                 "                               Attribute\t      Type\t               Value\nh1:\n                          rm.yarn.io/gpu\t    STRING\t                a100\n\n",
		"-attributestonodes -attributes gpu": "                                Hostname\tAttribute-value\nrm.yarn.io/gpu :\n                                      h1\t           a100\n\n",
	} {
		for _, g := range []Grammar{Design, Hadoop} {
			if got, _ := list(t, g, line, report.Holder{Node: "h1", Attributes: []fleet.Attribute{gpu}}); got != want {
				t.Errorf("%s %s\ngot  %q\nwant %q", g, line, got, want)
			}
		}
	}
}

func TestListingsSortAndFilter(t *testing.T) {
	holders := []report.Holder{
		{Node: "h2", Attributes: []fleet.Attribute{gpu, {Name: "os", Value: "6", Type: fleet.Version, Owner: fleet.OwnerNode}}},
		{Node: "h1", Attributes: []fleet.Attribute{gpu, {Name: "a.io/b", Value: "x", Type: fleet.String, Owner: fleet.OwnerAdmin}}},
	}
	for line, want := range map[string]string{
		"-list":                                "nm.yarn.io/os VERSION rm.yarn.io/a.io/b STRING rm.yarn.io/gpu STRING",
		"-nodestoattributes":                   "h1: rm.yarn.io/a.io/b STRING x rm.yarn.io/gpu STRING a100 h2: nm.yarn.io/os VERSION 6 rm.yarn.io/gpu STRING a100",
		"-nodestoattributes -nodes H2:8041 h9": `h2: nm.yarn.io/os VERSION 6 rm.yarn.io/gpu STRING a100 no node "h9" has attributes`,
		"-attributestonodes":                   "nm.yarn.io/os : h2 6 rm.yarn.io/a.io/b : h1 x rm.yarn.io/gpu : h1 a100 h2 a100",
		"-attributestonodes -attributes nm.yarn.io/os,a.io/b": "nm.yarn.io/os : h2 6 rm.yarn.io/a.io/b : h1 x",
		"-attributestonodes -attributes os":                   "no node has rm.yarn.io/os; -list shows each name with its prefix",
	} {
		out, warnings := list(t, Hadoop, line, holders...)
		_, rows, _ := strings.Cut(out, "\n")
		if got := strings.Join(append(strings.Fields(rows), warnings...), " "); got != want {
			t.Errorf("%s\ngot  %s\nwant %s", line, got, want)
		}
	}
}
