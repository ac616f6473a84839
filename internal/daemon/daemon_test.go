package daemon_test

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/agent"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/daemon/daemontest"
	"github.com/berth/berth/internal/login/home"
	"github.com/berth/berth/internal/server/store/storetest"
	"github.com/berth/berth/job"
	"github.com/berth/berth/report"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func get(t *testing.T, over *http.Client, url, token string) (int, string) {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), "GET", url, nil)
	check(t, err)
	r.Header.Set("Authorization", "Bearer "+token)
	reply, err := over.Do(r)
	check(t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	check(t, err)
	return reply.StatusCode, string(body)
}

func TestAStartThatFailsChangesNothing(t *testing.T) {
	t.Parallel()
	first := daemontest.Start(t, daemon.Config{})
	badAgent := daemontest.Agent("here")
	badAgent.Resources = "memory=lots"
	missing := filepath.Join(t.TempDir(), "missing.pem")
	for want, config := range map[string]daemon.Config{
		"cannot listen on " + first.Addr + ": the port is in use": {Listen: first.Addr},
		first.DataDir + " is in use by another server":            {DataDir: first.DataDir},
		`--listen: "7420" is not HOST:PORT`:                       {Listen: "7420"},
		"--advertise: no other machine can dial 0.0.0.0":          {Advertise: "0.0.0.0"},
		"--down-after: -1s is negative":                           {DownAfter: -time.Second},
		"give both files or neither":                              {CertFile: missing},
		"cannot use the certificate " + missing:                   {CertFile: missing, KeyFile: missing},
		`"lots" is not a size`:                                    {Agent: badAgent},
	} {
		fresh := filepath.Join(t.TempDir(), "data")
		config.Listen, config.DataDir = cmp.Or(config.Listen, "127.0.0.1:0"), cmp.Or(config.DataDir, fresh)
		if _, err := daemon.Start(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		if _, err := os.Stat(fresh); err == nil {
			t.Errorf("%s: the data directory was made", want)
		}
	}
	if _, err := first.Client(client.Options{DataDir: first.DataDir}).Info(t.Context()); err != nil {
		t.Errorf("the first server can no longer be found: %v", err)
	}
}

func TestAnAgentsDirectoryInUseGetsNoStore(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t, daemon.Config{})
	config := daemontest.Agent("far")
	config.DataDir, config.Servers, config.Token = t.TempDir(), []string{s.Addr}, s.AdminToken
	runAgent(t, config)
	daemontest.Eventually(t, "the agent joins", func() bool {
		_, err := s.Admin.Node(t.Context(), "far")
		return err == nil
	})
	_, err := daemon.Start(t.Context(), daemon.Config{Listen: "127.0.0.1:0", DataDir: config.DataDir, Agent: daemontest.Agent("far")})
	if _, absent := os.Stat(filepath.Join(config.DataDir, home.TokenFile)); absent == nil || err == nil || !strings.Contains(err.Error(), "is in use") {
		t.Errorf("got %v, and of the admin's token %v", err, absent)
	}
}

func TestHealthWaitsForTheLocalAgent(t *testing.T) {
	t.Parallel()
	dir, node := t.TempDir(), daemontest.Agent("here")
	joining, probed := make(chan struct{}), make(chan struct{})
	node.Ready = func(string) {
		close(joining)
		<-probed
	}
	early := 0
	go func() {
		defer close(probed)
		<-joining
		addr, _ := home.Read(filepath.Join(dir, home.AddressFile))
		if reply, err := http.Get("http://" + addr + "/healthz"); err == nil {
			early = reply.StatusCode
			reply.Body.Close()
		}
	}()
	s := daemontest.Start(t, daemon.Config{DataDir: dir, Agent: node})
	healthy, _ := get(t, http.DefaultClient, "http://"+s.Addr+"/healthz", "")
	ready, _ := get(t, http.DefaultClient, "http://"+s.Addr+"/readyz", "")
	here, err := s.Admin.Node(t.Context(), s.Node)
	if early != 503 || healthy != 200 || ready != 200 || err != nil || here.State != report.Up {
		t.Errorf("/healthz gave %d and then %d, /readyz %d, and the node is %+v, %v", early, healthy, ready, here, err)
	}
}

func TestARestoredServerIsHealthyWhileItsAgentWaitsForItsNode(t *testing.T) {
	t.Parallel()
	old := daemontest.Start(t, daemon.Config{Agent: daemontest.Agent("here")})
	var backup bytes.Buffer
	check(t, old.Admin.Backup(t.Context(), &backup))
	old.Stop()
	config := daemon.Config{Listen: "127.0.0.1:0", DataDir: t.TempDir(), DownAfter: time.Hour, Agent: daemontest.Agent("here")}
	check(t, daemon.Restore(t.Context(), config, bytes.NewReader(backup.Bytes())))

	ctx, cancel := context.WithCancel(t.Context())
	var starting sync.WaitGroup
	defer starting.Wait()
	defer cancel()
	starting.Go(func() {
		if d, err := daemon.Start(ctx, config); err == nil {
			t.Errorf("a new agent took a node that was up, and then %v", d.Stop())
		}
	})
	for _, path := range []string{"/healthz", "/readyz"} {
		daemontest.Eventually(t, path+" answers 200", func() bool {
			addr, _ := home.Read(filepath.Join(config.DataDir, home.AddressFile))
			if addr == "" {
				return false
			}
			status, _ := get(t, http.DefaultClient, "http://"+addr+path, "")
			return status == http.StatusOK
		})
	}
}

func TestAViewerSeesNoEnvironmentEvenUnderTheOwnersName(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t, daemon.Config{})
	as := func(request client.TokenRequest) *client.Client {
		return s.Client(client.Options{Token: s.Token(request)})
	}
	user := as(client.TokenRequest{Name: "alice", Role: client.RoleUser})
	viewer := as(client.TokenRequest{Name: "alice", Role: client.RoleViewer})
	_, err := user.Submit(t.Context(), job.Job{Name: "db", Command: []string{"true"}, Env: map[string]string{"KEY": "hush"}})
	check(t, err)
	for c, want := range map[*client.Client]string{user: "hush", viewer: ""} {
		db, err := c.Job(t.Context(), client.Named("db"))
		check(t, err)
		if got := db.Spec.Env["KEY"]; got != want {
			t.Errorf("KEY reads %q, want %q", got, want)
		}
	}
}

func TestLogsOnASilentNodeAreFollowedWhenItReturns(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t, daemon.Config{DownAfter: time.Second})
	config := daemontest.Agent("far")
	config.DataDir, config.Servers, config.Token = t.TempDir(), []string{s.Addr}, s.Token(client.TokenRequest{Role: client.RoleNode})
	leave := runAgent(t, config)
	gate := filepath.Join(t.TempDir(), "gate")
	script := `echo one; for i in $(seq 1200); do [ -e "$0" ] && break; sleep 0.1; done; echo two`
	_, err := s.Admin.Submit(t.Context(), job.Job{Name: "talk", Command: []string{"sh", "-c", script, gate}})
	check(t, err)
	var story string
	for output, err := range s.Admin.Logs(t.Context(), client.LogQuery{Job: client.Named("talk"), Follow: true}) {
		check(t, err)
		switch story += string(output.Data); {
		case output.Problem != "":
			story += "down\n"
			check(t, os.WriteFile(gate, nil, 0o600))
			runAgent(t, config)
		case story == "one\n":
			leave()
		}
	}
	if story != "one\ndown\ntwo\n" {
		t.Errorf("got %q", story)
	}
}

func runAgent(t *testing.T, config *agent.Config) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := agent.Run(ctx, *config); err != nil {
			t.Error(err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func TestTLSWithTheClustersOwnAuthority(t *testing.T) {
	t.Parallel()
	s, other := daemontest.Start(t, daemon.Config{}), daemontest.Start(t, daemon.Config{})
	info, err := s.Client(client.Options{Addr: "https://" + s.Addr}).Info(t.Context())
	check(t, err)
	_, err = s.Client(client.Options{Addr: "https://" + other.Addr}).Info(t.Context())
	if !errors.Is(err, client.ErrUnreachable) || !strings.Contains(err.Error(), "the token was not sent") {
		t.Errorf("another cluster's server gave %v", err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(info.CACertificate))
	likeCurl := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	if status, body := get(t, likeCurl, "https://"+s.Addr+"/ws/v1/cluster/nodes", s.AdminToken); status != 200 {
		t.Errorf("got %d %s", status, body)
	}
}

func TestTLSWithAGivenCertificate(t *testing.T) {
	t.Parallel()
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	check(t, err)
	certFile, keyFile := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	check(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}), 0o600))
	check(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	s := daemontest.Start(t, daemon.Config{CertFile: certFile, KeyFile: keyFile})
	_, err = s.Client(client.Options{Addr: "https://" + s.Addr, CAFile: certFile}).Info(t.Context())
	check(t, err)
	if _, err = s.Client(client.Options{Addr: "https://" + s.Addr}).Info(t.Context()); !errors.Is(err, client.ErrUnreachable) {
		t.Errorf("without its authority: %v", err)
	}
}

func TestARestoredBackupHasJobsAndTokensAndHoldsWhatWaited(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	old := daemontest.Start(t, daemon.Config{Agent: daemontest.Agent("here")})
	whole := job.Resources{CPU: 8000}
	_, err := old.Admin.SubmitAll(ctx, []job.Job{{Name: "runs", Hold: true, Resources: whole}, {Name: "waits", Command: []string{"true"}, Resources: whole}})
	check(t, err)
	var backup bytes.Buffer
	check(t, old.Admin.Backup(ctx, &backup))
	old.Stop()

	config := daemon.Config{DataDir: filepath.Join(t.TempDir(), "data")}
	if err := daemon.Restore(ctx, config, bytes.NewReader(backup.Bytes()[:backup.Len()-1])); err == nil {
		t.Error("a backup that was cut short was taken")
	}
	if _, err := os.Stat(config.DataDir); err == nil {
		t.Error("a bad backup made the data directory")
	}
	if err := daemon.Restore(ctx, daemon.Config{DataDir: old.DataDir}, bytes.NewReader(backup.Bytes())); err == nil {
		t.Error("a store that has been used was overwritten")
	}
	check(t, daemon.Restore(ctx, config, bytes.NewReader(backup.Bytes())))

	// The old node does not come back, so what is placed on it stays so. The new one has room from the start.
	config.DownAfter = time.Hour
	config.Agent = daemontest.Agent("there")
	c := daemontest.Start(t, config).Client(client.Options{Token: old.AdminToken})
	active := func() string {
		runs, err := c.Job(ctx, client.Named("runs"))
		check(t, err)
		waits, err := c.Job(ctx, client.Named("waits"))
		check(t, err)
		return fmt.Sprint(runs.Active, waits.Active)
	}
	story := []string{active()}
	check(t, c.Stop(ctx, client.Named("runs")))
	if got := strings.Join(append(story, active()), ", "); got != "1 0, 0 0" {
		t.Errorf("the active instances were %s", got)
	}
	here, err := c.Node(ctx, "here")
	if err != nil || !strings.Contains(here.Fault, "since the cluster was restored") {
		t.Errorf("the old node's fault is %q: %v", here.Fault, err)
	}

	check(t, c.Resume(ctx, ""))
	waits, err := c.Wait(ctx, client.Named("waits"))
	if err != nil || waits.State != report.Succeeded {
		t.Errorf("once resumed, it is %s: %v", waits.State, err)
	}
}

func TestARestoreIntoEtcdLeavesTheDataDirectoryToItsServer(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	old := daemontest.Start(t, daemon.Config{})
	_, err := old.Admin.Submit(ctx, job.Job{Name: "db", Hold: true})
	check(t, err)
	var backup bytes.Buffer
	check(t, old.Admin.Backup(ctx, &backup))
	etcd := daemon.Etcd{Endpoints: storetest.Start(t, 1, nil).Endpoints()}
	check(t, daemon.Restore(ctx, daemon.Config{DataDir: old.DataDir, Etcd: etcd}, bytes.NewReader(backup.Bytes())))
	_, err = daemontest.Start(t, daemon.Config{Etcd: etcd}).Client(client.Options{Token: old.AdminToken}).Job(ctx, client.Named("db"))
	check(t, err)
}
