package reliability

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// host is a network namespace with one link, eth0, and one process of Berth's.
type host struct {
	*process
	namespace string
}

func ip(t *testing.T, format string, args ...any) {
	t.Helper()
	if out, err := exec.Command("ip", strings.Fields(fmt.Sprintf(format, args...))...).CombinedOutput(); err != nil {
		t.Fatalf("ip "+format+": %v: %s", append(args, err, out)...)
	}
}

// twoHosts have a cable between them, and no way to anything else.
func twoHosts(t *testing.T) (a, b host) {
	if _, err := exec.LookPath("ip"); err != nil || os.Geteuid() != 0 {
		t.Skip("making network namespaces needs root and the command ip")
	}
	hosts := []host{{namespace: fmt.Sprint("berth-a-", os.Getpid())}, {namespace: fmt.Sprint("berth-b-", os.Getpid())}}
	for _, h := range hosts {
		if out, err := exec.Command("ip", "netns", "add", h.namespace).CombinedOutput(); err != nil {
			t.Skipf("this machine allows no network namespaces: %s", out)
		}
		t.Cleanup(func() { ip(t, "netns delete %s", h.namespace) })
	}
	ip(t, "-n %s link add name eth0 type veth peer name eth0 netns %s", hosts[0].namespace, hosts[1].namespace)
	for i, name := range []string{"a", "b"} {
		h := &hosts[i]
		h.process = newProcess(t, name)
		h.env = append(h.env, "NODE_ID="+name)
		ip(t, "-n %s address add 192.0.2.%d/24 dev eth0", h.namespace, i+1)
		ip(t, "-n %s link set lo up", h.namespace)
		ip(t, "-n %s link set eth0 up", h.namespace)
	}
	return hosts[0], hosts[1]
}

func (h host) shell(line string) []string {
	return []string{"ip", "netns", "exec", h.namespace, "sh", "-c", line}
}

func (h host) try(line string) string {
	command := h.shell(line)
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env, cmd.Dir = h.env, h.dir
	out, _ := cmd.CombinedOutput() // callers judge by the text
	return string(out)
}

func (h host) expect(line, pattern string) {
	h.t.Helper()
	if out := h.try(line); !regexp.MustCompile(pattern).MatchString(out) {
		h.t.Fatalf("%s printed:\n%s\nwant %s", line, out, pattern)
	}
}

func (h host) eventually(line, pattern string) {
	h.t.Helper()
	wanted := regexp.MustCompile(pattern)
	eventually(h.t, line+" printed "+pattern, func() bool { return wanted.MatchString(h.try(line)) })
}

func TestASecondHostJoinsOverTLSAndOutlastsAPartition(t *testing.T) {
	t.Parallel()
	a, b := twoHosts(t)
	a.start(a.shell("exec berth start --master --listen 0.0.0.0:7420 --down-after 4s")...)
	join := a.await(`berth start --join 192\.0\.2\.1:7420 .*\n`)
	tokenFile := strings.Fields(a.await(`copy \S+/join\.token`))[1]
	b.start(b.shell("cp " + tokenFile + " . && exec " + join)...).await("Node b is up")

	viewer := regexp.MustCompile(`(?m)^berth\S{30,}$`).FindString(a.try("berth token create eye --role viewer"))
	b.expect("berth nodes --addr 192.0.2.1 --token "+viewer, `b +UP`)
	if _, err := exec.LookPath("curl"); err == nil {
		must(t, os.WriteFile(filepath.Join(b.dir, "ca.pem"), []byte(a.try("berth ca")), 0o600))
		b.expect("curl -sS --cacert ca.pem https://192.0.2.1:7420/readyz", "^ok\n$")
		b.expect("curl -sS http://192.0.2.1:7420/readyz", "HTTP request to an HTTPS server")
	}

	// The jobs run as nobody, and end with the test's files.
	shared, err := os.MkdirTemp("", "berth-hosts") //nolint:usetesting // the test's own directory is closed to others
	must(t, err)
	defer os.RemoveAll(shared)
	must(t, os.Chmod(shared, 0o777))
	run := func(name, flags string) {
		script := fmt.Sprintf(`echo $BERTH_NODE $$ >>%s; echo on $BERTH_NODE; while [ -e %[1]s ]; do sleep 0.2; done`, filepath.Join(shared, name))
		a.expect(fmt.Sprintf("berth run -d --name %s --cpu 100m --workdir / %s -- sh -c '%s'", name, flags, script), name)
		a.eventually("berth logs "+name, "on b")
	}
	run("long", "--on NODE_ID=b")
	run("service", "--prefer-on NODE_ID=b --restart always --replace-after 1s")
	defer a.try("berth stop long; berth stop service; berth wait long --timeout 10s; berth wait service --timeout 10s")
	starts := func(name string) []string {
		text, _ := os.ReadFile(filepath.Join(shared, name))
		return strings.Fields(string(text))
	}
	alive := func(pid string) bool { _, err := os.Stat("/proc/" + pid); return err == nil }

	// Without its address b drops every packet and answers none, as a dead switch would.
	ip(t, "-n %s address flush dev eth0", b.namespace)
	a.eventually("berth nodes", `b +DOWN`)
	a.expect("berth ps long", "UNKNOWN")
	eventually(t, "the service was replaced on a", func() bool { return len(starts("service")) == 4 })
	if !alive(starts("long")[1]) || !alive(starts("service")[1]) {
		t.Error("the partition killed a process")
	}

	ip(t, "-n %s address add 192.0.2.2/24 dev eth0", b.namespace)
	a.eventually("berth nodes", `b +UP`)
	a.expect("berth ps long", "RUNNING")
	eventually(t, "the service's old copy was stopped", func() bool { return !alive(starts("service")[1]) })
	if long, service := starts("long"), starts("service"); len(long) != 2 || !alive(long[1]) || service[2] != "a" {
		t.Errorf("long started as %v, and service as %v", long, service)
	}
}
