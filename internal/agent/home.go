package agent

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/berth/berth/internal/agent/facts"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/input/scalar"
)

const (
	// homeVersion covers both files.
	homeVersion  = 1
	identityFile = "agent.json"
	keptFile     = "agent-attributes.json"
)

type identity struct {
	Version int `json:"version"`
	// Agent is random. Assignments are bound to it, so an agent that has lost
	// its records is never told to start what its predecessor may have started.
	Agent string `json:"agent"`
	Node  string `json:"node"`
	// Cluster is pinned at the first enrolment.
	Cluster    string `json:"cluster,omitempty"`
	Credential string `json:"credential,omitempty"`
	// Authorities has the digests of the certificate authorities that the agent has
	// trusted, with spaces between. It trusts only the last.
	Authorities string `json:"authorities,omitempty"`
}

// home is the data directory, which one agent at a time has.
type home struct {
	dir      string
	lock     *os.File
	identity identity
	kept     facts.Kept
}

func needToken(format string, args ...any) error {
	return refusal.New(refusal.Invalid, "%s; give a join token with --token, --token-file or BERTH_TOKEN", fmt.Sprintf(format, args...))
}

func openHome(dir string, haveToken bool) (*home, error) {
	if _, err := os.Stat(filepath.Join(dir, identityFile)); errors.Is(err, fs.ErrNotExist) && !haveToken {
		return nil, needToken("no agent has joined a cluster from %s yet", dir)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("making the data directory: %w; choose another with --data-dir", err)
	}
	lock, err := os.OpenFile(filepath.Join(dir, "agent.lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("opening the data directory: %w; choose another with --data-dir", err)
	}
	h := &home{dir: dir, lock: lock}
	if err := h.load(); err != nil {
		h.close()
		return nil, err
	}
	return h, nil
}

func (h *home) load() error {
	if err := syscall.Flock(int(h.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return refusal.New(refusal.Conflict, "the data directory %s is in use by another agent; stop that one, or choose another --data-dir", h.dir)
	} else if err != nil {
		return fmt.Errorf("locking the data directory %s: %w", h.dir, err)
	}
	err := h.read(identityFile, &h.identity)
	if h.identity.Version > homeVersion { // which is read even if other fields have changed their shape
		return fmt.Errorf("the data directory %s has format %d, and this Berth reads up to %d; run the newer Berth that wrote it",
			h.dir, h.identity.Version, homeVersion)
	}
	if err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(h.dir, "instances")); errors.Is(err, fs.ErrNotExist) {
		h.identity.Agent = "" // without its records it is not the same agent
	}
	return h.read(keptFile, &h.kept)
}

func (h *home) close() {
	// A child between fork and exec shares the descriptor, so closing it is not enough.
	_ = syscall.Flock(int(h.lock.Fd()), syscall.LOCK_UN)
	h.lock.Close()
}

// chooseNodeID takes the stated id, else the stored one, else the host name, and stores it.
func (h *home) chooseNodeID(stated string, haveToken bool, running int) error {
	host, _ := os.Hostname()
	next := h.identity
	if scalar.CheckName(next.Node) != nil {
		next.Node = "" // no server has taken it
	}
	next.Version = homeVersion
	next.Agent = cmp.Or(next.Agent, rand.Text())
	next.Node = cmp.Or(stated, next.Node, nodeIDOf(host))
	was := h.identity.Node
	if was != "" && was != next.Node {
		if running > 0 {
			return refusal.New(refusal.Conflict, "%s belongs to node %q, which still runs %d instances; start with --node-id %[2]s and drain it first, or choose another --data-dir",
				h.dir, was, running)
		}
		next.Credential = ""
	}
	if next.Credential == "" && !haveToken {
		return needToken("%s has no credential for node %q", h.dir, next.Node)
	}
	return h.saveIdentity(next)
}

// nodeIDOf makes an id of any host name. Machines that have none must still differ.
func nodeIDOf(host string) string {
	if scalar.CheckName(host) == nil {
		return host
	}
	words := strings.FieldsFunc(host, func(r rune) bool { return !scalar.NameRune(r) })
	if len(words) == 0 || host == "(none)" {
		return "node-" + strings.ToLower(rand.Text()[:6])
	}
	return strings.Join(words, "-")
}

func (h *home) saveIdentity(next identity) error {
	if next == h.identity {
		return nil
	}
	if err := h.write(identityFile, next); err != nil {
		return err
	}
	h.identity = next
	return nil
}

func (h *home) saveKept(kept facts.Kept) error { return h.write(keptFile, kept) }

func (h *home) read(name string, into any) error {
	path := filepath.Join(h.dir, name)
	data, err := os.ReadFile(path)
	if err != nil {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%s is damaged (%w); restore it or remove it", path, err)
	}
	return nil
}

// write leaves the old file or the new, through a power cut too. It does not
// touch a file that is right already, so an agent can restart on a full disk.
func (h *home) write(name string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	path := filepath.Join(h.dir, name)
	if old, err := os.ReadFile(path); err == nil && string(old) == string(data) {
		return nil
	}
	draft, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = draft.Write(data)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	dir, err := os.Open(h.dir)
	if err != nil {
		return err
	}
	return errors.Join(os.Rename(draft.Name(), path), dir.Sync(), dir.Close())
}
