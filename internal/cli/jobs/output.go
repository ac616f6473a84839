package jobs

import (
	"bytes"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/cli/session"
	"github.com/berth/berth/internal/cli/show"
	"github.com/berth/berth/internal/cli/terminal"
	"github.com/berth/berth/report"
)

// longestLine bounds what is held back for want of a line's end.
const longestLine = 64 << 10

// output copies instances' standard output and standard error to ours. A single instance's bytes pass
// unchanged. With several, output is held back until a line is complete, and each line gets a prefix,
// so that lines never mix.
type output struct {
	session *session.Session
	job     string
	// prefixed puts the instance's index before each line, and named adds the job's name to it.
	prefixed, named bool
	// skip has the ids of instances to leave out.
	skip map[string]bool
	// pacer, if any, is told of each piece.
	pacer *pacer
	// incomplete is set once some output could not be had.
	incomplete bool
	// unfinished has the last line of each stream, its prefix included, until it ends.
	unfinished map[source][]byte
	// last is the latest piece.
	last []byte
}

type source struct {
	instance string
	stderr   bool
}

func newOutput(sess *session.Session, j report.Job, prefixed, named bool) *output {
	return &output{session: sess, job: j.Name, prefixed: prefixed, named: named, unfinished: map[source][]byte{}}
}

func (o *output) copy(pieces iter.Seq2[client.Output, error]) error {
	defer o.flush()
	for piece, err := range pieces {
		if err != nil {
			return err
		}
		if o.skip[piece.Instance] {
			continue
		}
		name := show.Instance(o.job, piece.Index)
		if piece.Problem != "" {
			o.incomplete = o.incomplete || !piece.Retrying
			o.session.Notef("%s: %s", name, piece.Problem)
		} else if piece.Dropped > 0 {
			o.session.Notef("%s: %d bytes of output from before this point are lost, as its node had no room for them", name, piece.Dropped)
		}
		o.last = piece.Data
		o.pacer.observe(piece)
		if _, err := o.screen(piece.Stderr).Write(o.lines(piece)); err != nil {
			return fmt.Errorf("cannot pass on the output: %w", err)
		}
	}
	return nil
}

// endsWith reports whether the output's last line ends with text.
func (o *output) endsWith(text string) bool { return bytes.HasSuffix(o.last, []byte(text+"\n")) }

func (o *output) screen(stderr bool) *terminal.Screen {
	if stderr {
		return o.session.Stderr
	}
	return o.session.Stdout
}

// lines gives what can be shown now that the piece has come.
func (o *output) lines(piece client.Output) (ready []byte) {
	if !o.prefixed {
		return piece.Data
	}
	label := strconv.Itoa(piece.Index)
	if o.named {
		label = show.Instance(o.job, piece.Index)
	}
	prefix := o.screen(piece.Stderr).Render(terminal.Faint("["+label+"]")) + " "
	from := source{piece.Instance, piece.Stderr}
	line := o.unfinished[from]
	for part := range bytes.Lines(piece.Data) {
		if len(line) == 0 {
			line = append(line, prefix...)
		}
		line = append(line, part...)
		if len(line) > longestLine && line[len(line)-1] != '\n' {
			line = append(line, '\n')
		}
		if line[len(line)-1] == '\n' {
			ready = append(ready, line...)
			line = line[:0]
		}
	}
	o.unfinished[from] = line
	if len(line) == 0 {
		delete(o.unfinished, from)
	}
	return ready
}

func (o *output) flush() {
	byInstance := func(a, b source) int { return strings.Compare(a.instance, b.instance) }
	for _, from := range slices.SortedFunc(maps.Keys(o.unfinished), byInstance) {
		fmt.Fprintf(o.screen(from.stderr), "%s\n", o.unfinished[from])
	}
}
