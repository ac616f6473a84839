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
	"unicode"
	"unicode/utf8"

	"golang.org/x/sys/unix"
)

// Screen is standard output or error. It is safe for concurrent use, and keeps
// the first failed write for the end of the command, so callers need not check each.
type Screen struct {
	colour bool

	mu  sync.Mutex
	out io.Writer
	err error
}

func NewScreen(w io.Writer) *Screen {
	return &Screen{out: w, colour: IsTerminal(w) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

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
	n, err := s.out.Write(p)
	s.err = cmp.Or(s.err, err)
	return n, err
}

func (s *Screen) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// Linef prints a line. Whatever the arguments hold, it cannot steer the terminal or begin another line.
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
	fmt.Fprintf(s, format+"\n", shown...)
}

func (s *Screen) Render(value any) string {
	text := harmless(fmt.Sprint(value))
	if p, ok := value.(Text); ok && s.colour && p.code != "" {
		return "\x1b[" + p.code + "m" + text + "\x1b[0m"
	}
	return text
}

func (s *Screen) JSON(value any) error {
	encoder := json.NewEncoder(s)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// harmless spells out what a terminal would obey and not show.
func harmless(text string) string {
	steers := func(r rune) bool {
		return r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control)
	}
	if !strings.ContainsFunc(text, steers) {
		return text
	}
	var b strings.Builder
	for _, r := range text {
		if steers(r) {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Text is text that has a colour where the screen shows any.
type Text struct{ code, Plain string }

func (p Text) String() string { return p.Plain }

func Bold(text string) Text { return Text{"1", text} }

func Faint(text string) Text { return Text{"2", text} }

func Red(text string) Text { return Text{"31", text} }

func Green(text string) Text { return Text{"32", text} }

func Yellow(text string) Text { return Text{"33", text} }
