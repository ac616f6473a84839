package document

import (
	"regexp"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/berth/berth/internal/files"
)

var (
	yamlError      = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)
	commonMistakes = []struct {
		pattern *regexp.Regexp
		advice  string
	}{
		{regexp.MustCompile(`^ *\t`), "YAML is indented with spaces; replace the tab"},
		{regexp.MustCompile("\u00a0"), noBreakSpace},
		{regexp.MustCompile(`[\x01-\x08\x0b-\x1f\x7f]`), "there is a control character, such as a terminal's colour code; remove it"},
		{regexp.MustCompile(`[:\[{,] *![\w./-]+ *[\]},]`), "YAML reads an unquoted ! as a tag; put the whole text in quotes"},
		{regexp.MustCompile(`^[ -]*[\w-]+: +[^'"\[{|>&#][^#]*: `), `put quotes around text that has ": " in it`},
		{regexp.MustCompile("(?:: |- |[\\[,]) *[@`%]"), "put quotes around text that starts with @, % or `"},
	}
)

// explainYAML names the mistake behind a parser's message. The parser gives the
// line where the enclosing block starts, or none, so the true line is found as
// the shortest start of the file that fails in the same way.
func explainYAML(f *files.File, err error) error {
	match := yamlError.FindStringSubmatch(err.Error())
	if match == nil {
		return f.Errorf(0, "this is not YAML: %v", err)
	}
	lines := strings.SplitAfter(f.Text, "\n")
	line, _ := strconv.Atoi(match[1])
	line = min(max(line, 1), len(lines))
	if len(f.Text) < 1<<20 {
		line += firstFailing(lines, line, err.Error())
	}
	for _, mistake := range commonMistakes {
		for at := line; at >= max(line-1, 1); at-- {
			if mistake.pattern.MatchString(lines[at-1]) {
				return f.Errorf(at, "%s", mistake.advice)
			}
		}
	}
	return f.Errorf(line, "this is not YAML: %s; check the indentation, quotes and brackets", match[2])
}

// firstFailing returns how many lines after the first `from` it takes to get the message.
func firstFailing(lines []string, from int, message string) int {
	return sort.Search(len(lines)-from, func(more int) bool {
		decoder := yaml.NewDecoder(strings.NewReader(strings.Join(lines[:from+more], "")))
		for {
			if err := decoder.Decode(new(yaml.Node)); err != nil {
				return err.Error() == message
			}
		}
	})
}
