package terminal

import (
	"os"
	"strings"
	"testing"
)

func TestTableKeepsUsersTextFromSteeringTheTerminal(t *testing.T) {
	var out strings.Builder
	table := NewScreen(&out).Table("NODE", "NOTE", "LAST")
	table.Row("n1", "\x1b[2J\n\u202e\u009b", Red("a\rb"))
	table.Row("节点", "", 7)
	table.Row("e\u0301", "x", "")
	table.Print()
	want := `NODE  NOTE                   LAST
n1    \x1b[2J\n\u202e\u009b  a\rb
节点  -                      7
` + "e\u0301     x\n"
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}

func TestColourIsOnlyForATerminalThatWantsIt(t *testing.T) {
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if err != nil {
		t.Skip("there is no terminal to be had:", err)
	}
	defer terminal.Close()
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer null.Close()
	for _, c := range []struct {
		to                  *os.File
		noColor, term, want string
	}{
		{terminal, "", "xterm", "\x1b[31mno\x1b[0m"},
		{terminal, "1", "xterm", "no"},
		{terminal, "", "dumb", "no"},
		{null, "", "xterm", "no"},
	} {
		t.Setenv("NO_COLOR", c.noColor)
		t.Setenv("TERM", c.term)
		got := NewScreen(c.to).Render(Red("no"))
		if got != c.want {
			t.Errorf("%s with NO_COLOR=%s TERM=%s shows %q, want %q", c.to.Name(), c.noColor, c.term, got, c.want)
		}
	}
}
