package change

import (
	"strings"

	"github.com/berth/berth/internal/cli/session"
)

// PrintResult reports a change to nodes or attributes. The sentence says what was done. A dry run
// prints it too, to show what a selector or a file covers.
func PrintResult(sess *session.Session, p *Preview, sentence string, warnings []string) error {
	if p.DryRun {
		sess.Notef("would have %s", strings.ToLower(sentence[:1])+sentence[1:])
		return PrintPreview(sess, p)
	}
	sess.Warn(warnings...)
	if p.Format.IsJSON() {
		return sess.Stdout.JSON(map[string]any{"summary": sentence, "warnings": append([]string{}, warnings...)})
	}
	sess.Stdout.Linef("%s.", sentence)
	return nil
}
