package probe

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/berth/berth/internal/agent/driver/supervisor"
)

func wantResult(t *testing.T, err error, want string) {
	t.Helper()
	if got := fmt.Sprint(err); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func portOf(l net.Listener) Port {
	return Port{Number: l.Addr().(*net.TCPAddr).Port, Address: "127.0.0.1"}
}

func TestHTTPJudgesByStatusAndFollowsNoRedirect(t *testing.T) {
	var followed atomic.Bool
	mux := http.NewServeMux()
	mux.HandleFunc("/ok", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("/busy", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "secret", http.StatusServiceUnavailable) })
	mux.Handle("/moved", http.RedirectHandler("/elsewhere", http.StatusFound))
	mux.HandleFunc("/elsewhere", func(http.ResponseWriter, *http.Request) { followed.Store(true) })
	mux.HandleFunc("/abort", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	mux.HandleFunc("/endless", func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 4096))
		}
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	port := portOf(server.Listener)
	for path, want := range map[string]string{
		"/ok?deep=1": "<nil>",
		"/moved":     "<nil>",
		"/endless":   "<nil>",
		"/busy":      "GET /busy got status 503",
		"/nothing":   "GET /nothing got status 404",
		"/abort":     fmt.Sprintf("port %d closed the connection without an answer", port.Number),
	} {
		wantResult(t, HTTP(port, path)(t.Context()), want)
	}
	if followed.Load() {
		t.Error("a redirect was followed")
	}
}

func TestPortIsFoundOnTheNodesAddressAndMissedOnceClosed(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.2:0")
	if err != nil {
		t.Skip("this machine has one loopback address:", err)
	}
	port := portOf(listener)
	port.Address = "127.0.0.2"
	wantResult(t, TCP(port)(t.Context()), "<nil>")

	// Nothing accepts, so a request gets no answer.
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	wantResult(t, HTTP(port, "/")(brief), fmt.Sprintf("port %d did not answer within 5s", port.Number))

	listener.Close()
	refused := fmt.Sprintf("nothing listens on port %d", port.Number)
	wantResult(t, TCP(port)(t.Context()), refused)
	wantResult(t, HTTP(port, "/")(t.Context()), refused)
}

func await(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("still waiting for", what)
		}
	}
}

func TestExecRunsInTheInstanceAndLeavesNothing(t *testing.T) {
	table, err := supervisor.Open(t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	defer table.Close()
	dir := t.TempDir()
	instance := table.Start("a", supervisor.Spec{Command: []string{"sleep", "600"}, Workdir: dir, Env: map[string]string{"V": "7"}})
	defer func() {
		wantResult(t, instance.Kill(), "<nil>")
		await(t, "the instance's end", func() bool { return instance.Status().Outcome != nil })
	}()
	shell := func(script string) Check { return Exec(instance.Call, []string{"sh", "-c", script}) }
	for script, want := range map[string]string{
		`test "$V" = 7 && cat`:           "<nil>",
		"exit 3":                         "the command exited with 3",
		"echo first; echo last; exit 1":  "the command exited with 1: last",
		"seq 500000; echo why; exit 200": "the command exited with 200: why",
	} {
		wantResult(t, shell(script)(t.Context()), want)
	}

	ctx, timeUp := context.WithCancel(t.Context())
	result := make(chan error)
	go func() { result <- shell("sleep 600 & echo $! > pid; wait")(ctx) }()
	var pid int
	await(t, "the command's child", func() bool {
		text, _ := os.ReadFile(filepath.Join(dir, "pid"))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid > 0
	})
	timeUp()
	wantResult(t, <-result, "the command did not end within 10s")
	await(t, "the child's end", func() bool { return errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) })
}

// verdicts repeats a check on a simulated clock, and lists each change of verdict with its time.
func verdicts(t *testing.T, span time.Duration, answer func(at time.Duration) error) (changes []string) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), span)
		defer cancel()
		began := time.Now()
		var last Verdict
		repeat(ctx, func(context.Context) error { return answer(time.Since(began)) }, func(v Verdict) {
			if v != last {
				changes = append(changes, fmt.Sprint(time.Since(began).Round(100*time.Millisecond), v))
			}
			last = v
		})
	})
	return changes
}

func TestVerdictsFollowLastingChangesOnly(t *testing.T) {
	down := errors.New("down")
	failBetween := func(from, to time.Duration) func(time.Duration) error {
		return func(at time.Duration) error {
			if from <= at && at < to {
				return down
			}
			return nil
		}
	}
	blipped := false
	for name, c := range map[string]struct {
		answer func(time.Duration) error
		want   string
	}{
		"a quick start":   {failBetween(0, 450*time.Millisecond), "[500ms {true }]"},
		"a slow start":    {failBetween(0, 30*time.Second), "[2.1s {false down} 30.8s {true }]"},
		"a short failure": {failBetween(10*time.Second, 11*time.Second), "[0s {true }]"},
		"a long failure":  {failBetween(10*time.Second, 15*time.Second), "[0s {true } 12.1s {false down} 15.1s {true }]"},
		"one slow failure": {func(at time.Duration) error {
			if at == 0 || blipped {
				return nil
			}
			blipped = true
			time.Sleep(answerTime)
			return down
		}, "[0s {true }]"},
	} {
		if got := fmt.Sprint(verdicts(t, time.Minute, c.answer)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestChangingFailuresAreReportedSeldomAndAsOneLine(t *testing.T) {
	changes := verdicts(t, 10*time.Minute, func(at time.Duration) error {
		return fmt.Errorf("%s\x1b\n\xff%s", at, strings.Repeat("x", 1000))
	})
	if len(changes) < 10 || len(changes) > 15 {
		t.Errorf("there were %d reports in ten minutes", len(changes))
	}
	if last := changes[len(changes)-1]; len(last) > longestReason+30 || strings.ContainsAny(last, "\x1b\n") {
		t.Errorf("the last is %q", last)
	}
}
