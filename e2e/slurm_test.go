package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

var quotedCommand = regexp.MustCompile("`(berth [^`]+)`")

// TestSlurmPage gives its scenario the commands in the page's tables.
func TestSlurmPage(t *testing.T) {
	page, err := os.ReadFile("../docs/reference/slurm.md")
	if err != nil {
		t.Fatal(err)
	}
	scripts := map[string]string{}
	for line := range strings.Lines(string(page)) {
		if !strings.HasPrefix(line, "|") {
			continue
		}
		for _, match := range quotedCommand.FindAllStringSubmatch(line, -1) {
			command := match[1]
			switch {
			case strings.Contains(command, " -it "):
				scripts["terminal.sh"] += command + "\n"
			case strings.HasPrefix(command, "berth run "):
				scripts["starting.sh"] += command + "\n"
			default:
				scripts["rest.sh"] += command + "\n"
			}
		}
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/slurm",
		RequireExplicitExec: true,
		Cmds:                commands,
		Setup: func(env *testscript.Env) error {
			for name, script := range scripts {
				if err := os.WriteFile(filepath.Join(env.WorkDir, name), []byte(script), 0o644); err != nil {
					return err
				}
			}
			return setup(env)
		},
	})
}
