package terminal

import (
	"io"
	"sync"
)

// Status is a line that stays at the foot of a terminal while whole lines scroll past above it.
type Status struct {
	out     io.Writer // nil if it is no terminal
	screens []*Screen

	mu   sync.Mutex
	line string
}

// NewStatus begins a status line on s, which other may share a terminal with.
func (s *Screen) NewStatus(other *Screen) *Status {
	status := &Status{}
	if !s.IsTerminal() || isDumb() {
		return status
	}
	status.out, status.screens = s.out, []*Screen{s}
	if other.IsTerminal() {
		status.screens = append(status.screens, other)
	}
	for _, screen := range status.screens {
		screen.status.Store(status)
	}
	return status
}

// IsShown reports whether there is a terminal for the line.
func (s *Status) IsShown() bool { return s.out != nil }

// Show sets the line, which must have no control characters.
func (s *Status) Show(line string) {
	if s.out != nil {
		s.lift()
		s.line = line
		s.putBack()
	}
}

// Close erases the line.
func (s *Status) Close() {
	s.Show("")
	for _, screen := range s.screens {
		screen.status.Store(nil)
	}
}

// lift erases the line, and keeps others from drawing it until putBack.
func (s *Status) lift() {
	s.mu.Lock()
	if s.line != "" {
		_, _ = io.WriteString(s.out, "\r\x1b[K")
	}
}

// putBack draws the line with wrapping off, as only its last row could be erased.
func (s *Status) putBack() {
	if s.line != "" {
		_, _ = io.WriteString(s.out, "\x1b[?7l"+s.line+"\x1b[?7h")
	}
	s.mu.Unlock()
}
