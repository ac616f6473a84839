package supervisor

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestStartsAtMostOnceAndIsAdopted(t *testing.T) {
	dir, work := t.TempDir(), t.TempDir()
	wait, release := gate(t)
	spec := shell("echo ran >>runs; echo before; " + wait + "; echo after; exit 7")
	spec.Workdir = work
	first, err := Open(dir, "")
	if err != nil {
		t.Fatal(err)
	}
	const id = "../odd%2F/id"
	first.Start(id, spec)
	lines(t, first.Start(id, spec), 1)
	first.Close()

	p := open(t, dir).Start(id, spec)
	eventually(t, "it is seen to run", func() bool { return p.Status().Started })
	release()
	if stdout, _ := join(chunks(t, p, Offsets{}, true)); stdout != "before\nafter\n" {
		t.Errorf("printed %q", stdout)
	}
	wantExit(t, p, 7)

	third, err := Open(dir, "")
	if err != nil {
		t.Fatal(err)
	}
	defer third.Close()
	wantExit(t, third.Start(id, spec), 7)
	if runs, _ := os.ReadFile(filepath.Join(work, "runs")); string(runs) != "ran\n" {
		t.Errorf("runs: %q", runs)
	}
}

func record(t *testing.T, files map[string]string) (tableDir string) {
	t.Helper()
	tableDir = t.TempDir()
	if err := os.Mkdir(filepath.Join(tableDir, "i-1"), 0o700); err != nil {
		t.Fatal(err)
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(tableDir, "i-1", name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return tableDir
}

const firstIntent = `{"version":1,"spec":{"command":["true"]},"mark":2305843009213693953,"segmentBytes":8388608}`

func TestIntentWithNeitherProcessNorOutcomeIsLost(t *testing.T) {
	for name, files := range map[string]map[string]string{
		"only the directory": nil,
		"torn intent":        {"intent.json": `{"ver`},
		"never spawned":      {"intent.json": firstIntent},
		"power cut":          {"intent.json": firstIntent, "lock": "", "started.json": "{}", "outcome.json": ""},
	} {
		t.Run(name, func(t *testing.T) {
			p := open(t, record(t, files)).Start("1", shell("echo again"))
			if o := outcome(t, p); o.ExitCode != nil || o.Reason == "" {
				t.Errorf("outcome %+v", o)
			}
			if stdout, _ := output(t, p); stdout != "" {
				t.Errorf("it ran: %q", stdout)
			}
		})
	}
}

func TestReadsTheFirstFormat(t *testing.T) {
	p := open(t, record(t, map[string]string{
		"intent.json":  firstIntent,
		"started.json": "{}  ",
		"outcome.json": `{"exitCode":143,"stopped":true,"timedOut":true,"reason":"late","ended":"2026-01-02T03:04:05Z"}  `,
		"output.0":     "\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02hi",
	})).Get("1")
	o := wantExit(t, p, 143)
	if _, stderr := output(t, p); stderr != "hi" || !o.Stopped || !o.TimedOut || o.Reason != "late" || o.Ended.Year() != 2026 || !p.Status().Started {
		t.Errorf("outcome %+v, stderr %q", o, stderr)
	}
}

// Root can remove anything, so the test runs itself again as another account.
func TestReadOnlyResultsAreRemovedToo(t *testing.T) {
	if os.Geteuid() == 0 {
		again := exec.Command(ownBinary(), "-test.run=^"+t.Name()+"$")
		again.Dir, again.Env = "/", []string{"PATH=/usr/bin:/bin"}
		again.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		if output, err := again.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return
	}
	table := open(t, t.TempDir())
	p := table.Start("1", shell("mkdir -p cache/module; touch cache/module/file; chmod -R a-w .; chmod 0 cache"))
	wantExit(t, p, 0)
	eventually(t, "the supervisor is done", func() bool { return !p.supervised() })
	scratch := p.created().Scratch
	err := table.Remove("1")
	if _, left := os.Lstat(scratch); err != nil || scratch == "" || left == nil {
		t.Errorf("%q is left: %v", scratch, err)
	}
}

func TestRefusesANewerFormat(t *testing.T) {
	dir := record(t, map[string]string{"intent.json": `{"version":99,"spec":"of another shape"}`})
	if _, err := Open(dir, ""); err == nil || !strings.Contains(err.Error(), "format 99") {
		t.Errorf("got %v", err)
	}
}

// BenchmarkTrue is the time from Start to the outcome of a command that does nothing.
func BenchmarkTrue(b *testing.B) {
	table := open(b, b.TempDir())
	for i := 0; b.Loop(); i++ {
		wantExit(b, table.Start(strconv.Itoa(i), Spec{Command: []string{"true"}, SubmitDir: "/"}), 0)
	}
}

func TestWantOfDescriptorsDoesNotMakeAnInstanceLost(t *testing.T) {
	p := start(t, shell("exit 3"))
	wantExit(t, p, 3)
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}); err != nil {
		t.Fatal(err)
	}
	isKnown, noneLeft := p.refresh(), p.killStrays()
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	if status := p.Status(); isKnown || noneLeft || !status.Started || status.Outcome == nil {
		t.Errorf("with nothing readable: known %t, no process left %t, status %+v", isKnown, noneLeft, status)
	}
}

func TestClosingGivesNoLogALargerShare(t *testing.T) {
	dir := t.TempDir()
	table, err := Open(dir, "")
	if err != nil {
		t.Fatal(err)
	}
	table.logBudget = 2 * minLog
	table.Start("1", shell("exec sleep 600"))
	table.Start("2", shell("exec sleep 600"))
	table.Close()
	open(t, dir)
	if table.logShare != minLog {
		t.Errorf("each log may now take %d bytes", table.logShare)
	}
}
