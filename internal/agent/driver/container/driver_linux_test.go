package container

import (
	"archive/tar"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/registry/registrytest"
	"github.com/berth/berth/job"
)

func in(image *job.Image, script string) driver.Task {
	task := shell(script)
	task.Job.Image = image
	return task
}

func layerOf(t *testing.T, names ...string) v1.Layer {
	var entries []registrytest.Entry
	for _, name := range names {
		entries = append(entries, registrytest.Entry{Header: tar.Header{Name: name, Mode: 0o400}})
	}
	layer, err := registrytest.Layer(entries...)
	check(t, err)
	return layer
}

func TestImageGivesItsSettingsAndFiles(t *testing.T) {
	n := newNode(t)
	app := n.registry.Push(t, "app:1", registrytest.Image{
		Config: v1.Config{
			Entrypoint: []string{"sh", "-c"}, Cmd: []string{"echo $(pwd) $A $B ${NVIDIA_VISIBLE_DEVICES-none} $HOME"},
			Env: []string{"PATH=/bin", "A=image", "B=image", "NVIDIA_VISIBLE_DEVICES=all"}, WorkingDir: "/srv/app", User: "app",
			Volumes: map[string]struct{}{"/var/lib/app": {}},
		},
		Files: map[string]string{"/etc/passwd": "app:x:1000:1000::/home/app:/bin/sh\n", "/data/note": "from the image"},
	})
	n.start(t, driver.Task{Job: job.Job{Image: app}, Env: map[string]string{"B": "job"}}).prints("/srv/app image job none /home/app\n")
	n.start(t, driver.Task{}).exits(126, "no command of its own")

	hosts, err := os.ReadFile("/etc/hosts")
	check(t, err)
	n.start(t, in(app, `cat /etc/hosts`)).prints(string(hosts))

	host, err := os.Hostname()
	check(t, err)
	n.start(t, in(app, `cat /etc/hostname; test -w /var/lib/app`)).prints(host + "\n")
	n.start(t, driver.Task{Job: job.Job{Image: app, Command: []string{"--help"}}}).exits(127, `ENTRYPOINT, so to give that arguments, start with "sh" "-c"`)
	reset := n.registry.Push(t, "reset:1", registrytest.Image{Config: v1.Config{Entrypoint: []string{""}, Cmd: []string{"echo", "alone"}}})
	n.start(t, driver.Task{Job: job.Job{Image: reset}}).prints("alone\n")

	writer := n.start(t, in(app, `echo changed >/data/note && echo result >out && rm /bin/ls && touch ~/a /tmp/a /dev/shm/a`)).exits(0, "")
	n.start(t, in(app, `cat /data/note; ls /tmp /dev/shm/ | grep -x a; test ! -e out`)).prints("from the image")
	writer.hasFile("out", "result\n")
	writer.hasFile("/data/note", "changed\n")
	if _, err := writer.download("/bin/ls"); refusal.ClassOf(err) != refusal.NotFound {
		t.Errorf("a file that the job removed gave %v", err)
	}
}

func TestStopSignalGoesToTheCommandAlone(t *testing.T) {
	n := newNode(t)
	app := n.registry.Push(t, "app:1", registrytest.Image{Config: v1.Config{StopSignal: "SIGUSR1"}})
	server := n.start(t, in(app, `exec 2>/dev/null
		(trap 'cat /drained; echo worker ends; exit' TERM; echo up; while :; do sleep 0.01; done) &
		trap 'echo draining; until test -e /drained; do sleep 0.01; done; exit 0' USR1; echo ready; wait`)).await("up").await("ready")
	check(t, n.processes.Stop(server.id))
	server.await("draining").exec(`echo drained >/new; mv /new /drained`)
	server.exits(0, "").await("drained\nworker ends")

	for text, want := range map[string]syscall.Signal{"SIGQUIT": 3, "int": 2, "9": 9, "SIGRTMIN+3": 37, "RTMAX": 64, "": 0, "SIGNOPE": 0, "-1": 0, "65": 0} {
		if got := parseSignal(text); got != want {
			t.Errorf("%q is signal %d, want %d", text, got, want)
		}
	}
}

func TestProgramForAnotherCLibrary(t *testing.T) {
	n := newNode(t)
	n.start(t, driver.Task{Job: job.Job{Image: n.mounting("", "/bin/ls:/ls").Job.Image, Command: []string{"/ls"}}}).exits(127, "the C library that it was built for")
}

func TestWhatEndedContainersWroteIsBounded(t *testing.T) {
	n := newNode(t)
	const size = 1 << 20
	write := func() instance {
		script := fmt.Sprintf(`head -c %d /dev/urandom >/big; echo mine | tee /etc/hosts /m/out; mkdir -p /a/b; chmod 500 /a`, size)
		return n.start(t, n.mounting(script, publicDir(t)+":/m")).exits(0, "")
	}
	running := n.start(t, shell(`echo live >/out; echo up; exec sleep 1000`)).await("up")
	small := n.start(t, shell(`echo small >/out`)).exits(0, "")
	oldest, newest := write(), write()
	trim := func(spareAfter time.Time, budget int64) {
		check(t, n.containers.TrimWritten(spareAfter, func(int64) int64 { return budget }))
	}
	trim(time.Time{}, 0)
	trim(time.Now(), 3*size)
	oldest.hasFile("/etc/hosts", "mine\n")

	trim(time.Now(), 2*size)
	n.restart(t)
	if !n.containers.IsWrittenRemoved(oldest.id) || oldest.process().WrittenSize() != 0 || n.containers.IsWrittenRemoved(newest.id) {
		t.Error("of the two large ones, the older should have gone")
	}
	for _, path := range []string{"/big", "/bin/busybox"} {
		if _, err := oldest.download(path); refusal.ClassOf(err) != refusal.NotFound {
			t.Errorf("%s gave %v", path, err)
		}
	}
	oldest.hasFile("/m/out", "mine\n")
	oldest.prints("mine\n")
	newest.hasFile("/etc/hosts", "mine\n")
	small.hasFile("/out", "small\n")
	trim(time.Now(), 0)
	running.hasFile("/out", "live\n")
}

func TestLayersStack(t *testing.T) {
	n := newNode(t)
	first := layerOf(t, "t/kept", "t/gone", "t/emptied/old", "t/replaced/old", "t/back")
	layers := []v1.Layer{first, layerOf(t, "t/.wh.back"), first, layerOf(t, "t/.wh.gone", "t/emptied/new", "t/emptied/.wh..wh..opq", "t/.wh.replaced", "t/replaced/new")}
	app := n.registry.Push(t, "app:1", registrytest.Image{Layers: layers})
	n.start(t, in(app, `find /t -type f | sort`)).prints("/t/back\n/t/emptied/new\n/t/kept\n/t/replaced/new\n")
}

func TestJobHasItsOwnersIDAndNoPrivileges(t *testing.T) {
	n := newNode(t)
	const status = `grep -E '^(Cap|NoNewPrivs)' /proc/self/status | cut -f2 | uniq`
	word := rand.Text()
	running := n.start(t, shell(status+`; echo up; sleep 1000; : `+word)).await("0000000000000000\n1\nup")
	if got := running.exec(status); got != "0000000000000000\n1\n" {
		t.Errorf("exec has %q", got)
	}
	onHost, err := os.ReadFile(findProcess(word) + "/status")
	check(t, err)
	for _, kind := range []string{"Uid", "Gid"} {
		id := hostID()
		if kind == "Gid" && !isRoot {
			id = os.Getegid()
		}
		if want := fmt.Sprintf("%s:\t%d\t%[2]d\t%[2]d\t%[2]d\n", kind, id); !strings.Contains(string(onHost), want) {
			t.Errorf("the host sees\n%s\nwant %s", onHost, want)
		}
	}
	network, err := os.Readlink("/proc/self/ns/net")
	check(t, err)
	n.start(t, shell(`readlink /proc/self/ns/net; ps | grep -c 'slee[p]'; true`)).prints(network + "\n0\n")
	if mounts, _ := os.ReadFile("/proc/self/mountinfo"); strings.Contains(string(mounts), "/dev/pts/rootfs") {
		t.Errorf("the container's mounts show on the node:\n%s", mounts)
	}
	if isRoot {
		n.start(t, shell(`echo $(id -u) $(whoami)`)).prints(fmt.Sprintln(ownerID, "berth-alice"))
		task := shell(`id -u`)
		task.User.Account = "nobody"
		n.start(t, task).prints("65534\n")
		task.User.Account = "root"
		n.start(t, task).exits(126, "never runs as the node's root")
		task.User.Account = "no-such-account"
		n.start(t, task).exits(126, "no Unix account")
	}
}

func TestMounts(t *testing.T) {
	n := newNode(t)
	shared, other := publicDir(t), publicDir(t)
	check(t, os.WriteFile(filepath.Join(other, "input"), []byte("given\n"), 0o666))
	check(t, os.Chmod(filepath.Join(other, "input"), 0o666))
	job := n.start(t, n.mounting(`cat /data/in/input /one; echo made >/data/out; ! (: >/data/in/input) 2>/dev/null && test -c /dev/zero2`,
		other+":/data/in:ro", shared+":/data", other+"/input:/one", "/dev/zero:/dev/zero2"))
	job.prints("given\ngiven\n")
	job.hasFile("/data/out", "made\n")
	for _, name := range []string{"out", "in"} {
		info, err := os.Stat(filepath.Join(shared, name))
		check(t, err)
		if uid := int(info.Sys().(*syscall.Stat_t).Uid); uid != hostID() {
			t.Errorf("%s belongs to %d", name, uid)
		}
	}
	n.start(t, n.mounting(`true`, "/no/such:/data")).exits(126, "--mount: /no/such does not exist on this node")
	n.start(t, n.mounting(`true`, other+"/input:/bin")).exits(126, "cannot be mounted on /bin")
}

func TestMountReachesNoMoreThanTheAccount(t *testing.T) {
	if !isRoot {
		t.Skip("the agent has no rights that its jobs lack")
	}
	n := newNode(t)
	base := publicDir(t)
	path := func(name string) string { return filepath.Join(base, name) }
	check(t, os.MkdirAll(path("closed/open"), 0o755))
	check(t, os.WriteFile(path("closed/open/secret"), []byte("secret"), 0o644))
	check(t, os.WriteFile(path("private"), []byte("secret"), 0o600))
	check(t, os.Chmod(path("closed"), 0o700))
	check(t, os.Mkdir(path("roots"), 0o755))
	check(t, os.Symlink(path("closed/open"), path("link")))

	for _, source := range []string{path("closed/open"), path("closed/open/secret"), path("link"), n.dir + "/images"} {
		// The data directory's name has a colon, so it is reached by a link.
		link := path(rand.Text())
		check(t, os.Symlink(source, link))
		n.start(t, n.mounting(`true`, link+":/m")).exits(126, "is closed to the account")
	}
	n.start(t, n.mounting(`true`, path("closed/open")+":/m")).exits(126, "is closed to the account")
	n.start(t, n.mounting(`true`, "/proc/self/cwd:/m")).exits(126, "--mount: /proc/self/cwd")
	reader := n.start(t, n.mounting(`cat /m/private /m/closed/open/secret /m/link/secret 2>/dev/null; true`, base+":/m"))
	reader.prints("")
	for _, name := range []string{"/m/private", "/m/closed/open/secret"} {
		if _, err := reader.download(name); refusal.ClassOf(err) != refusal.Denied {
			t.Errorf("downloading %s gave %v", name, err)
		}
	}
	task := n.mounting(`cat secret`, base+":/m")
	task.Job.Workdir = "/m/closed/open"
	n.start(t, task).exits(126, "is closed to the account")

	// Neither Berth nor runc may make a mount point where the account could not.
	n.start(t, n.mounting(`true`, path("roots")+":/m", base+":/m/point")).exits(126, "permission denied")
	n.start(t, n.mounting(`true`, path("roots")+":/dev")).exits(126, "permission denied")
	if made, _ := os.ReadDir(path("roots")); len(made) > 0 {
		t.Errorf("%v were made in root's directory", made)
	}
}

func TestOnlyAssignedGPUsGoIn(t *testing.T) {
	n := newNode(t)
	dir := publicDir(t)
	check(t, os.WriteFile(dir+"/smi", []byte("#!/bin/sh\nls /dev/kmsg /dev/autofs /dev/loop-control 2>/dev/null; echo $DRIVER; cat /hooked\n"), 0o755))
	// Real devices stand in for the cards. The hook finds the image as NVIDIA's do.
	check(t, os.WriteFile(dir+"/hook", []byte(`#!/bin/sh
bundle=$(sed 's/.*"bundle":"\([^"]*\)".*/\1/')
echo hooked >$(sed 's/.*"root":{"path":"\([^"]*\)".*/\1/' $bundle/config.json)/hooked`), 0o755))
	check(t, os.WriteFile(dir+"/nvidia.yaml", fmt.Appendf(nil, `
cdiVersion: 0.6.0
kind: nvidia.com/gpu
devices:
  - {name: GPU-a, containerEdits: {deviceNodes: [{path: /dev/kmsg}]}}
  - {name: GPU-b, containerEdits: {deviceNodes: [{path: /dev/autofs}]}}
containerEdits:
  env: [DRIVER=550]
  mounts: [{hostPath: %s/smi, containerPath: /bin/smi, options: [ro, nosuid, nodev, bind]}]
  hooks: [{hookName: createContainer, path: %[1]s/hook}]
`, dir), 0o644))
	n.containers.cdiDirs = []string{dir}
	if _, err := os.Stat("/dev/kmsg"); err != nil {
		t.Skip(err)
	}
	task := driver.Task{Job: job.Job{Command: []string{"smi"}}, CDIDevices: []string{"nvidia.com/gpu=GPU-a"}}
	n.start(t, task).prints("/dev/kmsg\n550\nhooked\n")
	n.start(t, shell(`test ! -e /dev/kmsg -a ! -e /bin/smi`)).prints("")

	byFile := shell(`test -c /dev/kmsg && echo $ROCR_VISIBLE_DEVICES $CUDA_VISIBLE_DEVICES`)
	byFile.DeviceFiles, byFile.Env = []string{"/dev/kmsg"}, map[string]string{"ROCR_VISIBLE_DEVICES": "2,5", "CUDA_VISIBLE_DEVICES": "GPU-a"}
	renumbered := n.start(t, byFile)
	renumbered.prints("0,1 GPU-a\n")
	if kept := renumbered.process().Spec().Env["ROCR_VISIBLE_DEVICES"]; kept != "2,5" {
		t.Errorf("its record has the GPUs %s, and not the node's numbers", kept)
	}

	task.CDIDevices = []string{"nvidia.com/gpu=GPU-c"}
	if o := n.start(t, task).outcome(); !o.Declined || !strings.Contains(o.Reason, "nvidia-ctk cdi generate") {
		t.Errorf("got %+v", o)
	}
}

func TestPullCanBeStoppedAndOutlastsItsAgent(t *testing.T) {
	n := newNode(t)
	open := make(chan struct{})
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: n.registry.Host})
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-open:
			proxy.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	}))
	defer slow.Close()
	image := &job.Image{Name: slow.Listener.Addr().String() + "/busybox:1", Digest: n.image.Digest}
	stopped, waiting := n.start(t, in(image, `echo ran`)), n.start(t, in(image, `echo ran`))
	waitFor := func(ids ...string) {
		eventually(t, "the pull lists its instances", func() bool {
			pulls := n.containers.Pulls()
			return len(pulls) == 1 && slices.Equal(pulls[0].Instances, slices.Sorted(slices.Values(ids)))
		})
	}
	waitFor(stopped.id, waiting.id)
	check(t, n.processes.Stop(stopped.id))
	waitFor(waiting.id)
	n.restart(t)
	waitFor(waiting.id)
	close(open)
	waiting.prints("ran\n")
	if o := stopped.outcome(); !o.Stopped || stopped.output() != "" {
		t.Errorf("got %+v and %q", o, stopped.output())
	}
	gone := *n.image
	gone.Digest = "sha256:" + strings.Repeat("0", 64)
	n.start(t, in(&gone, `true`)).exits(126, "has no such image")
}

func TestImageInUseOutlastsTheBoundAndARestart(t *testing.T) {
	n := newNode(t)
	n.bound = 1
	n.restart(t)
	running := n.start(t, shell(`echo result >/out; echo up; exec sleep 1000`)).await("up")
	n.restart(t)
	other := n.registry.Push(t, "other:1", registrytest.Image{Files: map[string]string{"a": "b"}})
	n.start(t, in(other, `true`)).exits(0, "")
	eventually(t, "the unused image has gone", func() bool { return slices.Equal(n.cache.Digests(), []string{n.image.Digest}) })
	if got := running.exec(`/bin/wc -c </out`); got != "7\n" {
		t.Errorf("got %q", got)
	}
	check(t, n.processes.Kill(running.id))
	eventually(t, "the cache is empty", func() bool { return len(n.cache.Digests()) == 0 })
	running.hasFile("/out", "result\n")
	release, imageGone := n.containers.HoldFiles(running.id)
	defer release()
	if !imageGone {
		t.Error("the image's files are said to be there")
	}
}

func TestNodeSaysWhatToInstall(t *testing.T) {
	n := newNode(t)
	dir := publicDir(t)
	t.Setenv("PATH", dir)
	if err := Try(n.table); err == nil || !strings.Contains(err.Error(), "install the package runc") {
		t.Errorf("without runc, got %v", err)
	}
	check(t, os.WriteFile(dir+"/runc", []byte("#!/bin/sh\nexit 1"), 0o755))
	if err := Try(n.table); err == nil || !strings.Contains(err.Error(), "a trial container failed (runc: exit status 1)") {
		t.Errorf("with a runc that fails, got %v", err)
	}
}
