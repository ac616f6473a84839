package terminal

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Progress keeps one line of a terminal up to date, and writes nothing elsewhere.
type Progress struct {
	screen *Screen // nil if it is no terminal
	shown  string
}

// NewProgress begins a progress line.
func (s *Screen) NewProgress() *Progress {
	if !s.IsTerminal() {
		return &Progress{}
	}
	return &Progress{screen: s}
}

func (p *Progress) show(line string) {
	if p.screen != nil && line != p.shown {
		fmt.Fprintf(p.screen, "\r%s", line)
		p.shown = line
	}
}

// Bar shows that a share, from 0 to 1, of some work is done.
func (p *Progress) Bar(doing string, share float64) {
	const cells = 30
	percent := min(int(share*100), 100)
	full := percent * cells / 100
	p.show(fmt.Sprintf("%s %s%s %3d%%", doing, strings.Repeat("█", full), strings.Repeat("░", cells-full), percent))
}

// Reading shows how much of a file has been read. A total of 0 means that its size is unknown.
func (p *Progress) Reading(read, total int64) {
	if total > 0 {
		p.Bar("reading", float64(read)/float64(total))
	} else {
		p.Count("reading", read)
	}
}

// Count shows how many bytes of an unknown total have been dealt with.
func (p *Progress) Count(doing string, bytes int64) {
	p.show(fmt.Sprintf("%s: %d MiB", doing, bytes>>20))
}

// Wipe erases the line.
func (p *Progress) Wipe() {
	if p.shown != "" {
		fmt.Fprintf(p.screen, "\r%*s\r", utf8.RuneCountInString(p.shown), "")
		p.shown = ""
	}
}
