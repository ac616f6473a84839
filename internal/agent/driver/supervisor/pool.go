package supervisor

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"
)

// pool is the agent's side of the supervisors that it has started. Starting one costs ten
// times the CPU of a short command, so one whose instance has ended is given the next.
//
// Each has a socket to the agent. The agent sends a [handover], and the supervisor answers with
// a byte when it can take another. It exits when it finds the socket closed, which it
// looks at only between instances. So it ends soon after its agent, but never before its instance.
//
// A supervisor takes on the identity of its instance for a moment, so it only ever serves one
// account. Starting supervisors ahead was rejected: that hides the delay, but not the CPU.
type pool struct {
	dir string
	// idleFor is how long a supervisor is kept for a next instance.
	idleFor time.Duration
	ctx     context.Context
	close   context.CancelFunc

	mu sync.Mutex
	// idle has the longest idle first.
	idle []*poolMember
}

type poolMember struct {
	account accountKey
	socket  *os.File
	expiry  *time.Timer
}

// accountKey is the same for specs that run as the same account.
type accountKey struct {
	name    string
	ownerID uint32
}

func (s Spec) accountKey() accountKey {
	if s.Owner != nil {
		return accountKey{ownerID: s.Owner.ID}
	}
	return accountKey{name: s.Account}
}

func newPool(dir string) *pool {
	p := &pool{dir: dir, idleFor: 3 * time.Second}
	p.ctx, p.close = context.WithCancel(context.Background())
	return p
}

// hand gives an instance to exactly one supervisor, or fails and has given it to none.
func (p *pool) hand(h handover, spec Spec) error {
	account := spec.accountKey()
	if spec.Container != nil {
		return p.start(h, account, spec.Container)
	}
	for m := p.take(account); m != nil; m = p.take(account) {
		if h.send(m.socket) == nil {
			return nil
		}
		m.socket.Close() // it has ended while idle
	}
	return p.start(h, account, nil)
}

func (p *pool) start(h handover, account accountKey, container *Container) error {
	ours, theirs, err := openSocketPair()
	if err != nil {
		return err
	}
	defer theirs.Close()
	supervisor := &exec.Cmd{
		Path:        ownBinary(),
		Args:        []string{supervisorName, p.dir},
		Env:         append(inheritedEnvironment(), "GOMAXPROCS=1"),
		Dir:         "/",
		Stderr:      h.crash,
		ExtraFiles:  []*os.File{theirs},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	container.isolate(supervisor.SysProcAttr)
	if err = h.send(ours); err == nil {
		err = supervisor.Start()
	}
	if err != nil {
		ours.Close()
		return err
	}
	go func() {
		p.follow(&poolMember{account: account, socket: ours})
		_ = supervisor.Wait() // only now, as a wait holds a thread
	}()
	return nil
}

// follow returns once either side has closed the socket.
func (p *pool) follow(m *poolMember) {
	defer m.socket.Close()
	defer context.AfterFunc(p.ctx, func() { m.socket.Close() })()
	for ready := make([]byte, 1); ; {
		if _, err := m.socket.Read(ready); err != nil {
			return
		}
		p.put(m)
	}
}

func (p *pool) put(m *poolMember) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, m)
	m.expiry = time.AfterFunc(p.idleFor, func() { p.retire(m) })
}

// take prefers the one that was busy last, so that those which are not needed expire.
func (p *pool) take(account accountKey) *poolMember {
	p.mu.Lock()
	defer p.mu.Unlock()
	for at, m := range slices.Backward(p.idle) {
		if m.account == account {
			p.idle = slices.Delete(p.idle, at, at+1)
			m.expiry.Stop()
			return m
		}
	}
	return nil
}

func (p *pool) retire(m *poolMember) {
	p.mu.Lock()
	defer p.mu.Unlock()
	at := slices.Index(p.idle, m)
	if at >= 0 {
		p.idle = slices.Delete(p.idle, at, at+1)
		m.socket.Close()
	}
}

// openSocketPair gives ends that no other process inherits. Reads of ours can be interrupted.
func openSocketPair() (ours, theirs *os.File, err error) {
	ours, err = openDescriptor(func() (int, error) {
		ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
		if err != nil {
			return 0, os.NewSyscallError("socketpair", err)
		}
		syscall.CloseOnExec(ends[1])
		theirs = os.NewFile(uintptr(ends[1]), "agent")
		return ends[0], nil
	})
	return ours, theirs, err
}
