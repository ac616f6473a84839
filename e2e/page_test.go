package e2e

import (
	"fmt"
	"regexp"
	"strings"
)

// A step is something that a page tells its reader to type. It comes from a code block:
//
//   - A block of sh is one step.
//   - In a block of console, each line that begins with "$ " is one, and the lines below it are some of its output.
//   - Any other block is a file to write, whose first line is "# NAME".
//
// A first line such as "# on a" or "# on a and b" says where to type, until another does.
type step struct {
	// machines has only "" on a page that names none.
	machines []string
	command  string
	shown    []string
}

var (
	codeBlock    = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	machinesLine = regexp.MustCompile(`\A# on (.+)\n`)
	fileLine     = regexp.MustCompile(`\A# (\S+\.\w+)\n`)
	shellComment = regexp.MustCompile(`(^|\s+)#.*`)
)

func parsePage(page string) (steps []step, _ error) {
	machines := []string{""}
	for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
		language, body := block[1], block[2]
		where := machinesLine.FindStringSubmatch(body)
		if where != nil {
			machines = strings.Split(where[1], " and ")
			body = strings.TrimPrefix(body, where[0])
		}
		file := fileLine.FindStringSubmatch(body)
		switch {
		case language == "sh":
			steps = append(steps, step{machines: machines, command: withoutProved(body)})
		case language == "console" && strings.HasPrefix(body, "$ "):
			steps = append(steps, parseTranscript(body, machines)...)
		case file != nil:
			steps = append(steps, step{machines: machines, command: fmt.Sprintf("cat > %s <<'THE END'\n%sTHE END\n", file[1], body)})
		default:
			return nil, fmt.Errorf("this block would not be tested; make it sh, console, or a file with its name in a first comment:\n%s", body)
		}
	}
	return steps, nil
}

func withoutProved(script string) string {
	var kept strings.Builder
	for line := range strings.Lines(script) {
		command := shellComment.ReplaceAllString(strings.TrimSpace(line), "")
		if provedElsewhere[command] == "" {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

func parseTranscript(body string, machines []string) (steps []step) {
	for line := range strings.Lines(body) {
		line = strings.TrimSuffix(line, "\n")
		command, isCommand := strings.CutPrefix(line, "$ ")
		if isCommand {
			steps = append(steps, step{machines: machines, command: command})
			continue
		}
		last := &steps[len(steps)-1]
		if strings.HasSuffix(last.command, `\`) {
			last.command += "\n" + line
		} else if line != "" && line != "..." {
			last.shown = append(last.shown, line)
		}
	}
	return steps
}
