package terminal

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"golang.org/x/sys/unix"
)

// Screen is standard output or error. It is safe for concurrent use, and keeps
// the first failed write for the end of the command, so callers need not check each.
type Screen struct {
	colour bool
	// raw is set while the terminal does not return to the margin by itself.
	raw atomic.Bool
	// status is the line that each write must go above, or nil.
	status atomic.Pointer[Status]

	mu  sync.Mutex
	out io.Writer
	err error
}

// NewScreen wraps w. It uses colour only if w is a terminal and the environment allows it.
func NewScreen(w io.Writer) *Screen {
	return &Screen{out: w, colour: IsTerminal(w) && os.Getenv("NO_COLOR") == "" && !isDumb()}
}

func isDumb() bool { return os.Getenv("TERM") == "dumb" }

// IsTerminal reports whether a person is reading, and not a file or a program.
func (s *Screen) IsTerminal() bool { return IsTerminal(s.out) }

// IsTerminal reports whether a reader or a writer is a terminal.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	if !ok {
		return false
	}
	_, err := unix.IoctlGetWinsize(int(file.Fd()), unix.TIOCGWINSZ)
	return err == nil
}

// Write passes bytes on as they are.
func (s *Screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if status := s.status.Load(); status != nil && len(p) > 0 {
		status.lift()
		defer status.putBack()
	}
	n, err := s.out.Write(p)
	s.err = cmp.Or(s.err, err)
	return n, err
}

// Err returns the error of the first write that failed.
func (s *Screen) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// Linef prints a line. Whatever the arguments hold, they cannot control the terminal or begin another line.
func (s *Screen) Linef(format string, args ...any) {
	shown := make([]any, len(args))
	for i, arg := range args {
		switch arg.(type) {
		case int, int64, uint64, float64:
			shown[i] = arg
		default:
			shown[i] = s.Render(arg)
		}
	}
	if s.raw.Load() {
		format = "\r\n" + format + "\r"
	}
	fmt.Fprintf(s, format+"\n", shown...)
}

// Render formats a value for this screen, with control characters escaped, and in colour if it is a
// [Text].
func (s *Screen) Render(value any) string {
	text := escapeControls(fmt.Sprint(value))
	if p, ok := value.(Text); ok && s.colour && p.code != "" {
		return "\x1b[" + p.code + "m" + text + "\x1b[0m"
	}
	return text
}

// JSON prints a value as indented JSON.
func (s *Screen) JSON(value any) error {
	encoder := json.NewEncoder(s)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// escapeControls escapes the characters that a terminal would obey instead of showing.
func escapeControls(text string) string {
	isControl := func(r rune) bool {
		return r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control)
	}
	if !strings.ContainsFunc(text, isControl) {
		return text
	}
	var b strings.Builder
	for _, r := range text {
		if isControl(r) {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Text is text that has a colour where the screen shows any.
type Text struct {
	Plain string
	code  string // the parameter of the ANSI sequence, or "" for none
}

func (p Text) String() string { return p.Plain }

// Bold is for headings.
func Bold(text string) Text { return Text{Plain: text, code: "1"} }

// Faint is for what matters less.
func Faint(text string) Text { return Text{Plain: text, code: "2"} }

// Red is for failures.
func Red(text string) Text { return Text{Plain: text, code: "31"} }

// Green is for what is as it should be.
func Green(text string) Text { return Text{Plain: text, code: "32"} }

// Yellow is for what waits or needs attention.
func Yellow(text string) Text { return Text{Plain: text, code: "33"} }
