package client_test

import (
	"errors"
	"os/exec"
	"strings"
	"testing"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/daemon/daemontest"
	"github.com/berth/berth/job"
)

// start gives a server with so many external nodes.
func start(t *testing.T, nodes int) *daemontest.Server {
	t.Helper()
	t.Parallel()
	s := daemontest.Start(t, daemon.Config{})
	s.AddNodes(nodes)
	return s
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v\nwant one of the kind %q that says %q", err, kind, text)
	}
}

func held(t *testing.T, name string, rule ...string) job.Job {
	t.Helper()
	j := job.Job{Name: name, Hold: true}
	if len(rule) > 0 {
		parsed, err := affinity.ParseRule(rule[0], rule[1])
		check(t, err)
		j.Affinities = []affinity.Rule{parsed}
	}
	return j
}

func submit(t *testing.T, c *client.Client, jobs ...job.Job) {
	t.Helper()
	_, err := c.SubmitAll(t.Context(), jobs)
	check(t, err)
}

func nodeOf(t *testing.T, c *client.Client, name string) string {
	t.Helper()
	instances, err := client.Collect(c.Instances(t.Context(), client.InstanceQuery{Job: client.Named(name), LiveOnly: true}))
	if err != nil || len(instances) != 1 {
		t.Fatalf("job %s has the instances %+v, %v", name, instances, err)
	}
	return instances[0].Node
}

func TestImportingTheClientCompilesNoServer(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	check(t, err)
	if !strings.Contains(string(out), "connectrpc.com/connect") {
		t.Fatalf("this is not the client's list of imports:\n%s", out)
	}
	for path := range strings.FieldsSeq(string(out)) {
		for _, heavy := range []string{"etcd", "prometheus", "google.golang.org/grpc", "internal/cluster", "internal/server", "internal/sched/placement", "internal/agent"} {
			if strings.Contains(path, heavy) {
				t.Errorf("the client imports %s", path)
			}
		}
	}
}
