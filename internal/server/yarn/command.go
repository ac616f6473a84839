package yarn

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/input/spelling"
)

// Command is what a command line asks for: help, a change or a listing.
type Command struct {
	Help    bool
	Change  *fleet.Change
	Listing *Listing

	// Berth's own flags are read here too, since no flag library takes one dash
	// before a word.
	Addr, Token, CAFile string
	DryRun              bool
}

var (
	listingVerbs = []string{"list", "nodestoattributes", "attributestonodes"}
	switches     = slices.Concat(listingVerbs, []string{failOnUnknownNodes, "dry-run", "help", "h"})
	options      = slices.Concat([]string{"add", "update", "replace", "remove", "nodes", "attributes", "addr", "token", "ca-file"}, switches)
)

// Usage is the help text, without the name of the binary.
func (g Grammar) Usage() string {
	example := `'n1=java:17:VERSION,ssd n2=owner:"Lab 4"'`
	if g == Hadoop {
		example = `'n1:java(VERSION)=17,ssd n2:owner="Lab 4"'`
	}
	return fmt.Sprintf(`Usage:
  %[1]s -%[2]s|-replace|-remove "%[3]s NODE..." [-failOnUnknownNodes] [-dry-run]
  %[1]s -list
  %[1]s -nodestoattributes [-nodes a,b]
  %[1]s -attributestonodes [-attributes [prefix/]name,...]

Spaces or newlines separate nodes, and double quotes protect a value. The types
are STRING, NUMBER and VERSION. With -remove, the node * is every node.
Options take one dash or two; -addr, -token and -ca-file name the server.

Example:
  %[1]s -%[2]s %[4]s
`, g, g.verb(fleet.Update), g.form(), example)
}

// Parse reads the arguments that follow the command's name.
func (g Grammar) Parse(args []string) (Command, error) {
	given, err := readOptions(args)
	if err != nil {
		return Command{}, err
	}
	has := func(name string) bool { _, ok := given[name]; return ok }
	if has("help") || has("h") {
		return Command{Help: true}, nil
	}
	verbs := slices.DeleteFunc(slices.Concat([]string{"add", "update", "replace", "remove"}, listingVerbs), func(verb string) bool { return !has(verb) })
	if len(verbs) == 0 {
		return Command{}, fmt.Errorf("say what to do: -%s, -replace, -remove, -%s", g.verb(fleet.Update), strings.Join(listingVerbs, ", -"))
	}
	if len(verbs) > 1 {
		return Command{}, fmt.Errorf("-%s and -%s cannot go together; run them one after the other", verbs[0], verbs[1])
	}
	verb := verbs[0]
	operation, changes := operationNames[verb]
	for _, option := range []struct {
		name string
		fits bool
	}{{failOnUnknownNodes, changes}, {"dry-run", changes}, {"nodes", verb == "nodestoattributes"}, {"attributes", verb == "attributestonodes"}} {
		if has(option.name) && !option.fits {
			return Command{}, fmt.Errorf("-%s does not go with -%s; drop it", option.name, verb)
		}
	}
	command := Command{Addr: given["addr"], Token: given["token"], CAFile: given["ca-file"], DryRun: has("dry-run")}
	if !changes {
		command.Listing, err = newListing(verb, cmp.Or(given["nodes"], given["attributes"]), has("nodes") || has("attributes"))
		return command, err
	}
	if verb != g.verb(operation) {
		return Command{}, fmt.Errorf("-%s is for %s; here, write -%s \"%s\"", verb, g.other(), g.verb(operation), g.form())
	}
	nodes, err := g.parseMapping(operation, given[verb])
	if err != nil {
		return Command{}, err
	}
	command.Change = &fleet.Change{Operation: operation, Nodes: nodes, FailOnUnknownNodes: has(failOnUnknownNodes)}
	return command, nil
}

// readOptions also takes a verb's mapping after a switch, as in
// -update -failOnUnknownNodes "n1=a", and, as Hadoop does, a filter in several
// arguments.
func readOptions(args []string) (map[string]string, error) {
	given := map[string]string{}
	var waiting []string // options that still lack their argument
	last := ""
	for _, arg := range args {
		name, isOption := strings.CutPrefix(arg, "-")
		if !isOption && len(waiting) == 0 && (last == "nodes" || last == "attributes") {
			given[last] += "," + arg
			continue
		}
		if !isOption && len(waiting) == 0 {
			return nil, strayArgument(arg, len(given) == 0)
		}
		if !isOption {
			given[waiting[len(waiting)-1]], waiting = arg, waiting[:len(waiting)-1]
			continue
		}
		name, value, joined := strings.Cut(strings.TrimPrefix(name, "-"), "=")
		_, twice := given[name]
		isSwitch := slices.Contains(switches, name)
		switch {
		case !slices.Contains(options, name):
			return nil, fmt.Errorf("no option %.80q%s", "-"+name, cmp.Or(spelling.Hint("-"+name, dashed(options)...), "; see -help"))
		case twice:
			return nil, fmt.Errorf("-%s is given twice; put everything in one argument", name)
		case isSwitch && joined:
			return nil, fmt.Errorf("-%s takes no value; give it alone, or leave it out", name)
		case !isSwitch && !joined:
			waiting = append(waiting, name)
		}
		given[name], last = value, name
	}
	_, help := given["help"]
	if len(waiting) > 0 && !help {
		return nil, fmt.Errorf("-%s needs an argument; see -help", waiting[0])
	}
	return given, nil
}

func strayArgument(arg string, first bool) error {
	if first {
		return errors.New("a verb such as -replace or -list comes first; see -help")
	}
	return fmt.Errorf("%.200q is an extra argument; put the whole mapping in one pair of quotes", arg)
}

func dashed(names []string) []string {
	list := make([]string, len(names))
	for i, name := range names {
		list[i] = "-" + name
	}
	return list
}
