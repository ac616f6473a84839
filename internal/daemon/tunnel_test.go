package daemon_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/daemon"
	"github.com/berth/berth/internal/daemon/daemontest"
	"github.com/berth/berth/internal/server/store/storetest"
	"github.com/berth/berth/job"
)

// With ECHO_ON set, the test binary is a job that prints its port and echoes each connection.
func init() {
	address := os.Getenv("ECHO_ON")
	if address == "" {
		return
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		panic(err)
	}
	fmt.Println(listener.Addr().(*net.TCPAddr).Port)
	for {
		conn, err := listener.Accept()
		if err != nil {
			panic(err)
		}
		_, _ = io.Copy(conn, conn)
		conn.Close()
	}
}

// launch runs a job until the test ends, and returns its instance's id and first output.
func launch(t *testing.T, c *client.Client, j job.Job) (instance, output string) {
	t.Helper()
	submitted, err := c.Submit(t.Context(), j)
	check(t, err)
	ref := client.ByID(submitted.Job.ID)
	t.Cleanup(func() {
		check(t, c.Stop(context.Background(), ref))
		_, err := c.Wait(context.Background(), ref)
		check(t, err)
	})
	for piece, err := range c.Logs(t.Context(), client.LogQuery{Job: ref, Follow: true}) {
		check(t, err)
		return piece.Instance, strings.TrimSpace(string(piece.Data))
	}
	t.Fatal("the job printed nothing")
	return "", ""
}

func launchEcho(t *testing.T, c *client.Client) (instance string, port int) {
	t.Helper()
	self, err := os.Executable()
	check(t, err)
	instance, output := launch(t, c, job.Job{Command: []string{self}, Env: map[string]string{"ECHO_ON": "127.0.0.1:0"}})
	port, err = strconv.Atoi(output)
	check(t, err)
	return instance, port
}

type fakeConn struct {
	io.Reader
	io.Writer
	closed bool
}

func (c *fakeConn) CloseWrite() error {
	c.closed = true
	return nil
}

func TestForwardReachesOnlyTheInstancesOwnPort(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	s := daemontest.Start(t, daemon.Config{Agent: daemontest.Agent("here")})
	instance, port := launchEcho(t, s.Admin)
	_, neighbours := launchEcho(t, s.Admin)

	sent := make([]byte, 3<<20)
	rand.Read(sent)
	for range 2 {
		var got bytes.Buffer
		conn := &fakeConn{Reader: bytes.NewReader(sent), Writer: &got}
		check(t, s.Admin.Forward(ctx, instance, port, conn))
		if !bytes.Equal(got.Bytes(), sent) || !conn.closed {
			t.Fatalf("%d of %d bytes came back; closed is %t", got.Len(), len(sent), conn.closed)
		}
	}
	events, err := client.Collect(s.Admin.Events(ctx, client.EventQuery{}))
	check(t, err)
	if text := fmt.Sprint(events); strings.Count(text, "job.forward") != 1 {
		t.Errorf("two connections should share an event: %s", text)
	}

	_, text, _ := net.SplitHostPort(s.Addr)
	servers, _ := strconv.Atoi(text)
	for _, foreign := range []int{neighbours, servers} {
		if err := s.Admin.Forward(ctx, instance, foreign, &fakeConn{}); !errors.Is(err, client.ErrDenied) {
			t.Errorf("another process's port %d: %v", foreign, err)
		}
	}
	bob := s.Client(client.Options{Token: s.Token(client.TokenRequest{Name: "bob", Role: client.RoleUser})})
	if err := bob.Forward(ctx, instance, port, &fakeConn{}); !errors.Is(err, client.ErrDenied) {
		t.Errorf("another's instance: %v", err)
	}
	if err := s.Admin.CheckForward(ctx, instance, 1<<16+port); !errors.Is(err, client.ErrInvalid) {
		t.Errorf("a port out of range: %v", err)
	}
}

// clog is both an endless input and a reader of output that never finishes its first write.
type clog struct {
	ctx     context.Context
	stalled *sync.WaitGroup
	once    sync.Once
	read    atomic.Int64
}

func (c *clog) Read(p []byte) (int, error) {
	c.read.Add(int64(len(p)))
	return len(p), nil
}

func (c *clog) Write([]byte) (int, error) {
	c.once.Do(c.stalled.Done)
	<-c.ctx.Done()
	return 0, c.ctx.Err()
}

func TestStalledTunnelsThroughAFollowerHoldUpNothingElse(t *testing.T) {
	t.Parallel()
	etcd := daemon.Etcd{Endpoints: storetest.Start(t, 1, nil).Endpoints()}
	daemontest.Start(t, daemon.Config{Etcd: etcd})
	// The user and the agent both go through this one, whose connection to the leader they would share.
	follower := daemontest.Start(t, daemon.Config{Etcd: etcd, Agent: daemontest.Agent("here")})
	c := follower.Admin
	instance, _ := launch(t, c, job.Job{Command: []string{"sh", "-c", "echo up; exec sleep 1000"}})

	ctx, release := context.WithCancel(t.Context())
	var stalled, running sync.WaitGroup
	clogs := make([]*clog, 16)
	for i := range clogs {
		clogs[i] = &clog{ctx: ctx, stalled: &stalled}
		stalled.Add(1)
		running.Go(func() {
			command := client.Command{Args: []string{"cat"}, Stdin: clogs[i], Stdout: clogs[i]}
			if _, err := c.Exec(ctx, instance, command); !errors.Is(err, context.Canceled) {
				t.Errorf("a stalled command ended with %v", err)
			}
		})
	}
	stalled.Wait()
	// Each has then used up its own window, and together they have more in flight than a whole connection to the leader may.
	for _, clog := range clogs {
		daemontest.Eventually(t, "the buffers fill", func() bool { return clog.read.Load() >= 512<<10 })
	}

	// This takes the agent's own stream in both directions, and a further tunnel.
	other, _ := launch(t, c, job.Job{Command: []string{"sh", "-c", "echo up; exec sleep 1000"}})
	var got bytes.Buffer
	status, err := c.Exec(ctx, other, client.Command{Args: []string{"sh", "-c", "wc -c; exit 4"}, Stdin: bytes.NewReader(make([]byte, 8<<20)), Stdout: &got})
	if status != 4 || err != nil || strings.TrimSpace(got.String()) != "8388608" {
		t.Errorf("beside stalled tunnels: status %d, %v, %q", status, err, got.String())
	}
	for _, clog := range clogs {
		if read := clog.read.Load(); read > 4<<20 {
			t.Errorf("%d MiB are buffered for a reader that does not read", read>>20)
		}
	}

	release()
	running.Wait()
	daemontest.Eventually(t, "each command has seen its input end", func() bool {
		status, err := c.Exec(t.Context(), instance, client.Command{Args: []string{"sh", "-c", `! grep -qs "(cat) . $PPID " /proc/[0-9]*/stat`}})
		return status == 0 && err == nil
	})
}
