package agents

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/berth/berth/internal/agent"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

// never is a DownAfter that no test reaches.
const never = time.Hour

func TestRunsWhatIsAssigned(t *testing.T) {
	t.Parallel()
	s := newSite(t, never)
	config := s.config()
	config.Attrs, config.Devices = []string{"driver:VERSION=550.9"}, []string{"gpu=3,5", "usb-hub=a"}
	config.Imaginary = true
	ctx, cancel := context.WithCancel(t.Context())
	ready, ended := make(chan string), make(chan error)
	config.Ready = func(node string) { ready <- node }
	go func() { ended <- agent.Run(ctx, config) }()
	defer func() { cancel(); s.must(<-ended) }()
	if n := s.node(<-ready); n.State != report.Up || n.Attributes["driver"] != "550.9" || n.Capacity.String() != "cpu=64,memory=64Gi,gpu=2,usb-hub=1" {
		t.Fatalf("the node is %+v", n)
	}

	id := s.submit(job.Job{
		Name: "env", Env: map[string]string{"MINE": "x"}, Resources: job.Resources{GPU: 2000, Named: map[string]int64{"usb-hub": 1}},
		Command: []string{"sh", "-c", `echo $BERTH_JOB $BERTH_INDEX $BERTH_COUNT $BERTH_NODE $CUDA_VISIBLE_DEVICES $BERTH_DEVICES_USB_HUB $MINE; echo oh >&2; exit 3`},
	})
	if stdout, stderr := s.logs(id, Offsets{}, true); stdout != "env 0 1 n1 3,5 a x\n" || stderr != "oh\n" {
		t.Errorf("printed %q and %q", stdout, stderr)
	}
	if i := s.await(id, report.Failed); *i.ExitCode != 3 {
		t.Errorf("got %+v", i)
	}
	if stdout, stderr := s.logs(id, Offsets{Stdout: 17, Stderr: 3}, false); stdout != "x\n" || stderr != "" {
		t.Errorf("from offsets, got %q and %q", stdout, stderr)
	}
	if err := s.hub.Logs(ctx, "n1", "unheard-of", Offsets{}, true, nil); refusal.ClassOf(err) != refusal.NotFound {
		t.Errorf("logs of an unknown instance: %v", err)
	}

	id = s.submit(job.Job{Name: "gang", Count: 2, Gang: true, Command: []string{"sh", "-c", "cat $BERTH_PEERS_FILE"}})
	if stdout, _ := s.logs(id, Offsets{}, true); stdout != strings.Repeat(s.node("n1").Host+"\n", 2) {
		t.Errorf("peers %q", stdout)
	}
	if i := s.await(s.submit(job.Job{Name: "typo", Command: []string{"no-such-program"}}), report.Failed); *i.ExitCode != 127 || !strings.Contains(i.Reason, "PATH") {
		t.Errorf("got %+v", i)
	}
	if i := s.await(s.submit(job.Job{Name: "late", Command: []string{"sleep", "600"}, TimeLimit: 50 * time.Millisecond}), report.Stopped); !strings.Contains(i.Reason, "time limit") {
		t.Errorf("got %+v", i)
	}
	id = s.submit(job.Job{Name: "long", Command: []string{"sleep", "600"}})
	s.await(id, report.Running)
	s.do(func(c *cluster.Cluster) error { return c.Stop(admin, "long", nil) })
	if i := s.await(id, report.Stopped); *i.ExitCode != 143 {
		t.Errorf("got %+v", i)
	}
}

func TestManyLargeJobsAllStart(t *testing.T) {
	t.Parallel()
	s := newSite(t, never)
	s.attach(s.config())
	const size = 90 << 10
	s.submit(job.Job{Name: "big", Count: taskBudget/size + 5, Command: []string{"true"}, Env: map[string]string{"BIG": strings.Repeat("x", size)}})
	s.awaitJob("big")
}

func (s *site) awaitJob(name string) {
	s.Helper()
	var j report.Job
	eventually(s, name+" has ended", func() bool {
		s.do(func(c *cluster.Cluster) (err error) { j, err = c.Job(admin, name); return err })
		return j.State.Final()
	})
	if j.State != report.Succeeded {
		s.Fatalf("got %+v", j)
	}
}

func TestWorkSurvivesKillOfAgentAndRestartOfServer(t *testing.T) {
	t.Parallel()
	s := newSite(t, never)
	config := s.config()
	first := s.attach(config)
	dir := t.TempDir()
	waitLong, releaseLong := gate(t)
	waitShort, releaseShort := gate(t)
	long := s.run("long", "echo long >>"+dir+"/runs; echo before; "+waitLong+"; echo after")
	short := s.run("short", waitShort+"; echo short >>"+dir+"/runs; exit 4")
	s.await(long, report.Running)
	s.await(short, report.Running)
	eventually(t, "long has written", func() bool { return read(dir, "runs") == "long\n" })

	first.kill()
	unseen, cancelled := s.run("unseen", "echo unseen"), s.run("cancelled", "echo cancelled >>"+dir+"/runs")
	s.do(func(c *cluster.Cluster) error { return c.Stop(admin, "cancelled", nil) })
	s.stop()
	releaseShort()
	eventually(t, "short has written", func() bool { return read(dir, "runs") == "long\nshort\n" })
	config.Token, config.NodeID = "", "" // the data directory has both
	s.spawn(config).awaitSaying("not connected", 1)
	s.start()

	if i := s.await(short, report.Failed); *i.ExitCode != 4 {
		t.Errorf("got %+v", i)
	}
	s.await(unseen, report.Succeeded)
	s.await(cancelled, report.Stopped)
	releaseLong()
	s.await(long, report.Succeeded)
	if stdout, _ := s.logs(long, Offsets{}, false); stdout != "before\nafter\n" || read(dir, "runs") != "long\nshort\n" {
		t.Errorf("printed %q; runs %q", stdout, read(dir, "runs"))
	}
}

func read(dir, name string) string {
	text, _ := os.ReadFile(filepath.Join(dir, name))
	return string(text)
}

func TestNothingRunsTwiceHoweverOftenTheAgentIsKilled(t *testing.T) {
	t.Parallel()
	s := newSite(t, never)
	config, dir := s.config(), t.TempDir()
	c := s.attach(config)
	const count, kills = 60, 6
	s.submit(job.Job{Name: "many", Count: count, Command: []string{"sh", "-c", "echo $BERTH_INDEX >>" + dir + "/runs"}})
	for round := range kills {
		eventually(t, "more have started", func() bool {
			records, _ := os.ReadDir(filepath.Join(config.DataDir, "instances"))
			return len(records) > round*count/kills
		})
		c.kill()
		c = s.spawn(config)
	}
	var list []report.Instance
	eventually(t, "all have ended", func() bool {
		var live []report.Instance
		s.do(func(c *cluster.Cluster) (err error) {
			live, _, _ = c.Instances(admin, cluster.InstanceQuery{Job: "many", LiveOnly: true}, cluster.Page{})
			list, _, err = c.Instances(admin, cluster.InstanceQuery{Job: "many"}, cluster.Page{})
			return err
		})
		return len(live) == 0
	})
	runs := map[string]int{}
	for _, index := range strings.Fields(read(dir, "runs")) {
		runs[index]++
	}
	// A kill between an intent and its supervisor loses that one instance, which then never ran.
	want, lost := map[report.State]int{report.Succeeded: 1, report.Lost: 0}, 0
	for _, i := range list {
		if times, expected := want[i.State]; !expected || runs[strconv.Itoa(i.Index)] != times {
			t.Errorf("ran %d times: %+v", runs[strconv.Itoa(i.Index)], i)
		} else if times == 0 {
			lost++
		}
	}
	if len(list) != count || lost > kills {
		t.Errorf("%d instances, %d lost", len(list), lost)
	}
}

func TestKilledSupervisorIsReportedLost(t *testing.T) {
	t.Parallel()
	s := newSite(t, never)
	s.attach(s.config())
	id := s.run("j", "echo $PPID; exec sleep 600")
	s.must(syscall.Kill(s.firstNumber(id), syscall.SIGKILL))
	if i := s.await(id, report.Lost); i.ExitCode != nil || !strings.Contains(i.Reason, "supervisor") {
		t.Errorf("got %+v", i)
	}
}

// firstNumber waits for the pid that an instance prints.
func (s *site) firstNumber(id string) (number int) {
	s.Helper()
	eventually(s, "it has printed", func() bool {
		stdout, _ := s.logs(id, Offsets{}, false)
		_, err := fmt.Sscanf(stdout, "%d\n", &number)
		return err == nil && number > 1
	})
	return number
}

func TestSlowReaderHoldsUpNobodyAndLosesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, never)
	config := s.config()
	c := s.attach(config)
	id := s.run("loud", "seq 600000")
	var got, want bytes.Buffer
	for i := range 600000 {
		fmt.Fprintln(&want, i+1)
	}
	stuck, resume, ended := make(chan struct{}), make(chan struct{}), make(chan error)
	pause := sync.OnceFunc(func() { close(stuck); <-resume })
	go func() {
		ended <- s.hub.Logs(t.Context(), "n1", id, Offsets{}, true, func(c Chunk) error {
			pause()
			got.Write(c.Data)
			return nil
		})
	}()
	<-stuck
	s.await(id, report.Succeeded)
	if stdout, _ := s.logs(id, Offsets{}, false); stdout != want.String() {
		t.Errorf("a second reader got %d bytes of %d", len(stdout), want.Len())
	}
	enough := errors.New("enough")
	if err := s.hub.Logs(t.Context(), "n1", id, Offsets{}, true, func(Chunk) error { return enough }); !errors.Is(err, enough) {
		t.Errorf("a reader that gave up got %v", err)
	}
	c.kill()
	close(resume)
	s.spawn(config)
	if err := <-ended; err != nil || !bytes.Equal(got.Bytes(), want.Bytes()) {
		t.Errorf("got %d bytes of %d, and %v", got.Len(), want.Len(), err)
	}
}

func TestScriptChangesReachTheNode(t *testing.T) {
	t.Parallel()
	s := newSite(t, never)
	config, dir := s.config(), t.TempDir()
	config.Script, config.ScriptInterval = filepath.Join(dir, "script"), 20*time.Millisecond
	// A shell writes the script: a file that this process had open could be busy in a child of another test.
	s.must(shell("cd " + dir + `; printf '#!/bin/sh\ncat %s/out\n' "$PWD" >script; chmod +x script; echo NODE_ATTRIBUTE:java,VERSION,17 >out`))
	s.attach(config)
	if n := s.node("n1"); n.Attributes["java"] != "17" {
		t.Errorf("the node joined as %+v", n)
	}
	s.must(os.Remove(filepath.Join(dir, "out")))
	eventually(t, "the node warns", func() bool { n := s.node("n1"); return len(n.Warnings) == 1 && n.Attributes["java"] == "17" })
	s.must(os.WriteFile(filepath.Join(dir, "out"), []byte("NODE_ATTRIBUTE:java,VERSION,21"), 0o600))
	eventually(t, "the node has the new value", func() bool { n := s.node("n1"); return len(n.Warnings) == 0 && n.Attributes["java"] == "21" })
}

func shell(script string) error { return exec.Command("sh", "-c", script).Run() }
