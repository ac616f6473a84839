package e2e

import (
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/creack/pty"
	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/term"
)

// window is a real terminal, of which a scenario is the keyboard and a file is the screen.
type window struct {
	keyboard, device *os.File
	modes            *term.State
}

func terminal(ts *testscript.TestScript, args []string) {
	s, c := stageOf(ts), prepareChild(ts, args)
	keyboard, device, err := pty.Open()
	ts.Check(err)
	ts.Check(pty.Setsize(device, &pty.Winsize{Rows: 30, Cols: 100}))
	modes, err := term.GetState(int(device.Fd()))
	ts.Check(err)
	screen, err := os.Create(s.path(args[0] + ".out"))
	ts.Check(err)
	ts.Check(os.WriteFile(s.path(args[0]+".err"), nil, 0o644))
	go func() {
		defer screen.Close()
		_, _ = io.Copy(screen, keyboard) // it ends with an error, once the device is closed
	}()
	ts.Defer(func() {
		device.Close()
		keyboard.Close()
	})
	c.window = &window{keyboard, device, modes}
	c.Stdin, c.Stdout, c.Stderr = device, device, device
	c.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	c.start(ts, args[0])
}

func typeKeys(ts *testscript.TestScript, args []string) {
	keys, err := strconv.Unquote(`"` + strings.ReplaceAll(args[1], `"`, `\"`) + `"`)
	ts.Check(err)
	_, err = named(ts, args[0]).window.keyboard.WriteString(keys)
	ts.Check(err)
}

func resize(ts *testscript.TestScript, args []string) {
	rows, err := strconv.ParseUint(args[1], 10, 16)
	ts.Check(err)
	columns, err := strconv.ParseUint(args[2], 10, 16)
	ts.Check(err)
	ts.Check(pty.Setsize(named(ts, args[0]).window.device, &pty.Winsize{Rows: uint16(rows), Cols: uint16(columns)}))
}

func restored(ts *testscript.TestScript, args []string) {
	w := named(ts, args[0]).window
	modes, err := term.GetState(int(w.device.Fd()))
	ts.Check(err)
	if *modes != *w.modes {
		ts.Fatalf("the terminal's modes are %+v, and were %+v", *modes, *w.modes)
	}
}
