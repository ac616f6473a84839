package cli

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/cli/session"
)

// parseLine parses a command line as Main would, and runs nothing.
func parseLine(args ...string) (cmd *cobra.Command, said string, err error) {
	var out strings.Builder
	cmd, rest, err := Commands(&out).Find(args)
	if err == nil {
		err = cmd.ParseFlags(rest)
	}
	return cmd, out.String(), err
}

func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, child := range cmd.Commands() {
		eachCommand(child, visit)
	}
}

// twoValues finds values that the flag takes, each on its own. A flag that takes one of some words has them in its help.
func twoValues(t *testing.T, path []string, flag *pflag.Flag) (values []string) {
	words := regexp.MustCompile(`[a-z]+`).FindAllString(flag.Usage, -1)
	for _, text := range append(strings.Fields("17 23 17s 23s 17Gi 23Gi a=17 b=23 true false viewer node admin"), words...) {
		if _, _, err := parseLine(append(slices.Clone(path), "--"+flag.Name+"="+text)...); err == nil && !slices.Contains(values, text) {
			values = append(values, text)
		}
		if len(values) == 2 {
			return values
		}
	}
	t.Fatalf("%s --%s takes no two of the values here; add some that it takes", path, flag.Name)
	return nil
}

func TestNoFlagDropsAnEarlierValueInSilence(t *testing.T) {
	eachCommand(Commands(io.Discard), func(command *cobra.Command) {
		if command.DisableFlagParsing {
			return // see TestYarnCommandsRefuseARepeatedOption
		}
		path := strings.Fields(command.CommandPath())[1:]
		check := func(flag *pflag.Flag) {
			values := twoValues(t, path, flag)
			cmd, said, err := parseLine(append(slices.Clone(path), "--"+flag.Name+"="+values[0], "--"+flag.Name+"="+values[1])...)
			kept := cmd.Flags().Lookup(flag.Name).Value.String()
			switch {
			case err != nil && strings.Contains(err.Error(), "given twice"):
			case err == nil && strings.Contains(said, "takes the place of "+values[0]):
			case err == nil && strings.Contains(kept, values[0]) && strings.Contains(kept, values[1]):
			default:
				t.Errorf("%s with --%s %s keeps %q, and gives %v", command.CommandPath(), flag.Name, values, kept, err)
			}
		}
		command.LocalFlags().VisitAll(check)
		command.InheritedFlags().VisitAll(check)
	})
}

func TestRepeats(t *testing.T) {
	for line, want := range map[string]string{
		"plan --cluster a.csv --cluster b.csv":            "--cluster: it is given twice",
		"--token secret1 ps --token secret2":              "--token: it is given twice",
		"ps -o json --output text":                        "--output: it is given twice",
		"restore --data-dir a --data-dir b":               "--data-dir: it is given twice",
		"run --env A=secret1 --env A=secret2":             "--env: A is given twice",
		"run --resource fpga=1,board=1 --resource fpga=2": "--resource: fpga is given twice",
		"run --max-per rack=1 --max-per rack=2":           "--max-per: rack is given twice",
		"plan --set a=1 --set a=2":                        "--set: a is given twice",
		"plan --cluster a.csv --cluster a.csv":            "",
		"run --env A=1,B=2 --env B=3 --env B=3":           "",
		"run --on a=1 --on a=2 -f a -f b -d -d":           "",
	} {
		cmd, _, err := parseLine(strings.Fields(line)...)
		got := ""
		if err != nil {
			got = flagError(cmd, err).Error()
		}
		if !strings.HasPrefix(got, want) || want == "" && got != "" || strings.Contains(got, "secret") {
			t.Errorf("%s gives %q; want %q", line, got, want)
		}
	}
}

func TestAResourceIsNotGivenByTwoFlags(t *testing.T) {
	var out strings.Builder
	status := Main(strings.Fields("plan --cpu 1 --resource cpu=2"), nil, &out, &out)
	if status != session.StatusUsage || !strings.Contains(out.String(), "cpu is given twice, here and as --cpu") {
		t.Errorf("it exits %d with %q", status, &out)
	}
}

func TestYarnCommandsRefuseARepeatedOption(t *testing.T) {
	eachCommand(Commands(io.Discard), func(command *cobra.Command) {
		if !command.DisableFlagParsing {
			return
		}
		for _, line := range []string{"NAME -replace a -replace b", "NAME -nodestoattributes -nodes a --nodes=b", "--token a NAME -list -token b"} {
			var out strings.Builder
			args := strings.Fields(strings.Replace(line, "NAME", command.Name(), 1))
			status := Main(args, nil, &out, &out)
			if status == 0 || !strings.Contains(out.String(), "given twice") {
				t.Errorf("%s exits %d with %q", args, status, &out)
			}
		}
	})
}

func TestBerthFlagsOverrideWhatAUnitGives(t *testing.T) {
	units, err := filepath.Glob("../../packaging/systemd/*.service")
	if err != nil || len(units) == 0 {
		t.Fatalf("the units are %v, %v", units, err)
	}
	for _, unit := range units {
		text, err := os.ReadFile(unit)
		if err != nil {
			t.Fatal(err)
		}
		args := strings.Fields(string(regexp.MustCompile(`(?m)^ExecStart=\S+ (.*) \$BERTH_FLAGS$`).FindSubmatch(text)[1]))
		for _, arg := range args {
			name, isFlag := strings.CutPrefix(arg, "--")
			if !isFlag || name == "master" { // which is what makes the unit a server's
				continue
			}
			cmd, said, err := parseLine(append(slices.Clone(args), arg+"=false")...)
			if err != nil || cmd.Flags().Lookup(name).Value.String() != "false" || !strings.Contains(said, "false takes the place of") {
				t.Errorf("%s: a second %s gives %q, %v", unit, arg, said, err)
			}
		}
	}
}
