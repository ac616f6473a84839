package agent

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/agent/facts"
	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/login/token"
)

// idle is a Config whose server never answers.
func idle(t *testing.T) Config {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return Config{DataDir: filepath.Join(t.TempDir(), "data"), Servers: []string{listener.Addr().String()}, Token: token.New("").String()}
}

// startUp runs an agent as far as its first dial.
func startUp(t *testing.T, c Config) error {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	return Run(ctx, c)
}

func TestBadFlagsCreateNothing(t *testing.T) {
	for want, spoil := range map[string]func(*Config){
		"--join":                    func(c *Config) { c.Servers = []string{"ftp://127.0.0.1"} },
		"needs a server":            func(c *Config) { c.Servers = nil },
		"--token: ":                 func(c *Config) { c.Token = "nonsense" },
		"give a join token":         func(c *Config) { c.Token = "" },
		"--node-id":                 func(c *Config) { c.NodeID = "a,b" },
		`--node-id: the name "(x)"`: func(c *Config) { c.NodeID = "(x)" },
		"--run-as":                  func(c *Config) { c.RunAs = "no-such-account" },
		"certificate authority":     func(c *Config) { c.CAFile = c.DataDir },
		"--attr":                    func(c *Config) { c.Attrs = []string{"a b"} },
	} {
		c := idle(t)
		spoil(&c)
		if err := startUp(t, c); refusal.ClassOf(err) != refusal.Invalid || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		if _, err := os.Stat(c.DataDir); err == nil {
			t.Errorf("%s: the data directory was made", want)
		}
	}
}

func identityIn(t *testing.T, dir string) identity {
	t.Helper()
	h, err := openHome(dir, false)
	if err != nil {
		t.Fatal(err)
	}
	defer h.close()
	return h.identity
}

func TestNodeIDComesFromFlagEnvironmentDirectoryOrHost(t *testing.T) {
	c := idle(t)
	host, _ := os.Hostname()
	agents := map[string]bool{}
	for _, step := range []struct{ flag, variable, want string }{{"", "", host}, {"", " e ", "e"}, {"", "", "e"}, {"f", "e", "f"}, {"", "", "f"}} {
		c.NodeID = step.flag
		t.Setenv("NODE_ID", step.variable)
		if err := startUp(t, c); err != nil {
			t.Fatal(err)
		}
		got := identityIn(t, c.DataDir)
		if agents[got.Agent] = true; got.Node != step.want || len(agents) != 1 {
			t.Errorf("%+v gave %+v", step, got)
		}
	}
	if err := os.RemoveAll(filepath.Join(c.DataDir, "instances")); err != nil {
		t.Fatal(err)
	}
	if err := startUp(t, c); err != nil || agents[identityIn(t, c.DataDir).Agent] {
		t.Errorf("an agent that lost its records kept its id, or failed: %v", err)
	}
}

func TestNodeWithRunningWorkKeepsItsID(t *testing.T) {
	h := &home{dir: t.TempDir(), identity: identity{Node: "old", Credential: "secret"}}
	if err := h.chooseNodeID("new", true, 2); err == nil || !strings.Contains(err.Error(), "--node-id old") || h.identity.Node != "old" {
		t.Errorf("got %v, %+v", err, h.identity)
	}
	if err := h.chooseNodeID("new", false, 0); err == nil || h.identity.Credential == "" {
		t.Errorf("without a join token, got %v, %+v", err, h.identity)
	}
}

func TestUnreadableDataDirectoryIsRefusedUntouched(t *testing.T) {
	for text, want := range map[string]string{`{"version":2}`: "format 2", `{"version":2,"node":{}}`: "format 2", `{"ver`: "damaged"} {
		c := idle(t)
		c.DataDir = t.TempDir()
		path := filepath.Join(c.DataDir, identityFile)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		err := startUp(t, c)
		if after, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), want) || string(after) != text {
			t.Errorf("%s gave %v, and is now %s", text, err, after)
		}
	}
}

func TestExportedVariablesCannotPoseAsBerths(t *testing.T) {
	got := environment(map[string]string{
		"A": "1", "CUDA_VISIBLE_DEVICES": "7", "BERTH_INDEX": "9", "BERTH_DEVICES_GPU": "7", "BERTH_PEERS_FILE": "/elsewhere",
		"BERTH_GPU_INDEXES": "7", "ROCR_VISIBLE_DEVICES": "7", "HIP_VISIBLE_DEVICES": "7", "NVIDIA_VISIBLE_DEVICES": "all", "ZE_AFFINITY_MASK": "7",
	}, "n1", &agentv1.Claim{Job: "j", Index: 1, Count: 2}, new(facts.Source).GPUVariables(nil))
	want := map[string]string{"A": "1", "CUDA_VISIBLE_DEVICES": "", "BERTH_JOB": "j", "BERTH_INDEX": "1", "BERTH_COUNT": "2", "BERTH_NODE": "n1"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
