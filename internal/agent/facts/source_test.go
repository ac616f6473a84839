package facts

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/fleet"
)

// box is a machine whose agent can be started again, with a PATH of its own.
type box struct {
	*testing.T
	bin    string
	saved  []byte
	log    strings.Builder
	source *Source
	stop   func()
	// running has the variables of its instances.
	running atomic.Pointer[[]map[string]string]
}

func init() { gpuInterval = 10 * time.Millisecond }

func newBox(t *testing.T) *box {
	b := &box{T: t, bin: t.TempDir(), saved: []byte("{}"), stop: func() {}}
	t.Setenv("PATH", b.bin)
	t.Setenv("HOST_SYS", t.TempDir())
	for _, name := range append([]string{"INIT_LABELS"}, deviceVariables...) {
		t.Setenv(name, "")
		os.Unsetenv(name)
	}
	b.runs()
	t.Cleanup(func() { b.stop() })
	return b
}

// program installs a script, or changes what it does even while it runs.
func (b *box) program(name, text string) string {
	path := filepath.Join(b.bin, name)
	if _, err := os.Stat(path); err != nil {
		if err := os.WriteFile(path, []byte("#!/bin/sh\n. \"$0.body\"\n"), 0o755); err != nil {
			b.Fatal(err)
		}
	}
	if err := os.WriteFile(path+".new", []byte(text), 0o644); err != nil {
		b.Fatal(err)
	}
	if err := os.Rename(path+".new", path+".body"); err != nil {
		b.Fatal(err)
	}
	return path
}

func (b *box) start(flags Flags) Node {
	b.Helper()
	b.stop()
	stated, err := Parse(flags)
	var kept Kept
	if err != nil || json.Unmarshal(b.saved, &kept) != nil {
		b.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	save := func(kept Kept) (err error) { b.saved, err = json.Marshal(kept); return err }
	running := func() []map[string]string { return *b.running.Load() }
	if b.source, err = Start(ctx, stated, kept, save, running, slog.New(slog.NewTextHandler(&b.log, nil))); err != nil {
		b.Fatal(err)
	}
	b.stop = func() { cancel(); b.source.Wait() }
	return b.source.Node()
}

func pick(n Node, prefix string) string {
	return describe(slices.DeleteFunc(slices.Clone(n.Attributes), func(a fleet.Attribute) bool { return !strings.HasPrefix(a.Name, prefix) }), nil)
}

// gpuFacts gives the attributes that hold for all of a node's GPUs.
func gpuFacts(n Node) string {
	n.Attributes = slices.DeleteFunc(slices.Clone(n.Attributes), func(a fleet.Attribute) bool { return strings.HasPrefix(a.Name, fleet.GPUUUIDPrefix) })
	return pick(n, "gpu.")
}

// await relies on Changed alone to look again.
func (b *box) await(attributes, warning string) {
	b.Helper()
	for timeout := time.After(time.Minute); ; {
		n := b.source.Node()
		if warnings := strings.Join(n.Warnings, "\n"); pick(n, "x.") == attributes && strings.Contains(warnings, warning) && (warning == "") == (warnings == "") {
			return
		}
		select {
		case <-b.source.Changed():
		case <-timeout:
			b.Fatalf("have %s with %q, want %s with %q", pick(n, "x."), n.Warnings, attributes, warning)
		}
	}
}

func TestDetectsTypedFacts(t *testing.T) {
	n := newBox(t).start(Flags{})
	host, _ := os.Hostname()
	for _, want := range []string{
		"host.name:STRING=" + host, "os.name:STRING=" + runtime.GOOS, "os.kernel:VERSION=", "cpu.arch:STRING=",
		fmt.Sprint("cpu.cores:NUMBER=", runtime.NumCPU()), "memory.total:NUMBER=",
	} {
		if !strings.Contains(pick(n, ""), want) {
			t.Errorf("no %s in %s", want, pick(n, ""))
		}
	}
	for _, a := range n.Attributes {
		if !Detects(a.Name) {
			t.Errorf("%s is detected, and Detects denies it", a.Name)
		}
	}
	if info, err := os.ReadFile("/proc/cpuinfo"); err == nil {
		for _, feature := range []string{"avx2", "avx512f", "asimd"} {
			if has := slices.Contains(strings.Fields(string(info)), feature); has != strings.Contains(pick(n, "cpu."), "cpu."+feature+":") {
				t.Errorf("the kernel says %s is %v, but the facts are %s", feature, has, pick(n, "cpu."))
			}
		}
	}
	if n.Resources.CPU != int64(runtime.NumCPU())*1000 || n.Resources.Memory < 1<<28 || n.Resources.GPU != 0 || len(n.Warnings) > 0 || slices.Contains(n.Addresses, "127.0.0.1") {
		t.Errorf("got %+v", n)
	}
}

func TestLaterSourcesWin(t *testing.T) {
	b := newBox(t)
	t.Setenv("INIT_LABELS", `{"cpu.cores":"99","x.a":"labels","x.b":"labels","x.c":"labels"}`)
	n := b.start(Flags{Attrs: []string{"x.b=attr", "x.c=attr"}, Script: b.program("s", "echo NODE_ATTRIBUTE:x.c,STRING,script")})
	if got := pick(n, "cpu.cores") + " " + pick(n, "x."); got != "cpu.cores:NUMBER=99 x.a:=labels x.b:=attr x.c:STRING=script" {
		t.Errorf("got %s", got)
	}
}

func TestLabelsSurviveRestartsUntilReplacedOrCleared(t *testing.T) {
	b := newBox(t)
	for i, step := range []struct {
		flags Flags
		want  string
	}{
		{Flags{Settings: []string{labelsSetting + `={"x.l":"1"}`}, Attrs: []string{"x.a:NUMBER=1"}}, "x.a:NUMBER=1 x.l:=1"},
		{Flags{}, "x.a:NUMBER=1 x.l:=1"},
		{Flags{Attrs: []string{"x.b=2"}}, "x.b:=2 x.l:=1"},
		{Flags{Settings: []string{labelsSetting + "={}"}}, "x.b:=2"},
		{Flags{Attrs: []string{""}}, ""},
		{Flags{}, ""},
	} {
		if got := pick(b.start(step.flags), "x."); got != step.want {
			t.Errorf("start %d has %q, want %q", i+1, got, step.want)
		}
	}
	if log := b.log.String(); strings.Count(log, "using what was given at an earlier start") != 4 || strings.Count(log, "cleared") != 2 {
		t.Errorf("the log is\n%s", log)
	}
}

func TestScriptKeepsItsLastGoodSet(t *testing.T) {
	b := newBox(t)
	t.Setenv("BERTH_TOKEN", "secret")
	flags := Flags{Script: b.program("s", "echo NODE_ATTRIBUTE:x.a,NUMBER,1$BERTH_TOKEN"), ScriptInterval: 5 * time.Millisecond}
	if got := pick(b.start(flags), "x."); got != "x.a:NUMBER=1" {
		t.Fatalf("the first report has %q", got)
	}
	for warning, text := range map[string]string{
		`exit status 3, after printing "no disk"`: "echo NODE_ATTRIBUTE:x.a,NUMBER,2; echo no disk >&2; exit 3",
		"line 2":            "echo NODE_ATTRIBUTE:x.a,NUMBER,2; echo NODE_ATTRIBUTE:x.b",
		"more than 4 MiB":   "/usr/bin/head -c 5000000 /dev/zero",
		"the limit is 1024": "/usr/bin/seq -f NODE_ATTRIBUTE:n%g,STRING, 1023",
	} {
		b.program("s", text)
		b.await("x.a:NUMBER=1", warning)
	}
	b.program("s", "/bin/sleep 600")
	b.start(Flags{Script: flags.Script, ScriptTimeout: 50 * time.Millisecond})
	b.await("x.a:NUMBER=1", "did not end within 50ms")

	b.program("s", "exit 1")
	b.start(flags)
	b.program("s", "echo NODE_ATTRIBUTE:x.b,STRING,new")
	b.await("x.b:STRING=new", "")
	b.start(Flags{}) // the script and its interval are remembered
	b.program("s", "echo NODE_ATTRIBUTE:x.b,STRING,newer")
	b.await("x.b:STRING=newer", "")
	if err := os.Remove(flags.Script); err != nil {
		t.Fatal(err)
	}
	b.start(Flags{})
	b.await("x.b:STRING=newer", "no such file")
	if got := pick(b.start(Flags{ClearScript: true}), "x."); got != "" {
		t.Errorf("with no script the node has %s", got)
	}
}

func TestCapacitySurvivesRestartsUntilReplacedOrCleared(t *testing.T) {
	b := newBox(t)
	type devices = map[string][]string
	for i, step := range []struct {
		flags    Flags
		capacity string
		devices  devices
	}{
		{Flags{Resources: "gpu=1, licence=3,", Devices: []string{"board=a, b", "board=c"}}, "gpu=1,board=3,licence=3", devices{"board": {"a", "b", "c"}}},
		{Flags{}, "gpu=1,board=3,licence=3", devices{"board": {"a", "b", "c"}}},
		{Flags{Devices: []string{"gpu=2,3"}}, "gpu=2,licence=3", devices{"gpu": {"2", "3"}}},
		{Flags{Resources: "seat=1"}, "gpu=2,seat=1", devices{"gpu": {"2", "3"}}},
		{Flags{Resources: "gpu=0,seat=1"}, "seat=1", devices{}},
		{Flags{ClearResources: true, Devices: []string{"board=a"}}, "board=1", devices{"board": {"a"}}},
		{Flags{Devices: []string{""}}, "", devices{}},
		{Flags{}, "", devices{}},
	} {
		n := b.start(step.flags)
		if n.Resources.CPU == 0 || n.Resources.Memory == 0 {
			t.Errorf("start %d did not detect the unstated resources: %v", i+1, n.Resources)
		}
		n.Resources.CPU, n.Resources.Memory = 0, 0
		if n.Resources.String() != step.capacity || !cmp.Equal(n.Devices, step.devices) {
			t.Errorf("start %d has %v and %v", i+1, n.Resources, n.Devices)
		}
	}
}

func TestOddHostNameGivesWayToAnAddress(t *testing.T) {
	for name, want := range map[string]string{"gpu-1.lab": "gpu-1.lab", "(none)": "10.0.0.5", "": "10.0.0.5", "a b": "10.0.0.5", "caf\xe9": "10.0.0.5"} {
		if got := reachableAs(name, []string{"10.0.0.5", "172.17.0.1"}); got != want {
			t.Errorf("%q gave %q", name, got)
		}
	}
}

func TestStatedCapacityIsExact(t *testing.T) {
	if r := newBox(t).start(Flags{Resources: "cpu=1500m,memory=1000001B"}).Resources; r.CPU != 1500 || r.Memory != 1000001 {
		t.Errorf("got %+v", r)
	}
}
