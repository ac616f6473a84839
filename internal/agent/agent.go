package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/text/unicode/norm"

	"github.com/berth/berth/internal/agent/driver/container"
	"github.com/berth/berth/internal/agent/driver/supervisor"
	"github.com/berth/berth/internal/agent/facts"
	"github.com/berth/berth/internal/agent/image"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/input/scalar"
	"github.com/berth/berth/internal/login/token"
)

// Config is how an agent is started.
type Config struct {
	// DataDir holds the agent's identity and its instances. A server may share it.
	DataDir string
	// Servers are addresses of one cluster's servers, tried in turn.
	Servers []string
	// Token is a join token. It is needed only until DataDir has a credential.
	Token string
	// CAFile is for servers with certificates from an authority of the user's.
	CAFile string
	// NodeID defaults to $NODE_ID, else the one in DataDir, else the host name.
	NodeID string
	// Advertise is the host name or IP address at which peers reach the node. The default is its host name.
	Advertise string
	// RunAs is an account for all the jobs that are bound to none to share. Without it, a root
	// agent gives each owner an id of their own, and any other runs only some users' commands.
	RunAs string
	// Homes holds the homes of those ids; the default is DefaultHomes.
	Homes string
	// ImageCache bounds the images that the node keeps, in bytes; the default is a quarter of DataDir's disk.
	ImageCache int64
	// Flags holds -s, --attr, --device, --resources and the attribute script, as typed.
	facts.Flags

	Log *slog.Logger // nil discards
	// Ready, if set, is called once, when the node is first UP.
	Ready func(node string)
	// Retrying, if set, is called each time that no server has taken or kept the node, and the agent will ask again.
	Retrying func(why string)
}

// settings is a Config that has been read.
type settings struct {
	servers    []string
	join       token.Token // zero if none was given
	node       string      // empty if none was given
	advertised string
	accounts   accounts
	stated     *facts.Stated
}

// Check says what is wrong with the flags and the environment, and creates
// nothing. It needs neither Servers nor Token, which a server that is yet to
// start cannot give.
func (c Config) Check() error {
	_, err := c.read()
	return err
}

func (c Config) read() (s settings, err error) {
	defer func() {
		if err != nil {
			err = refusal.New(refusal.Invalid, "%w", err)
		}
	}()
	for _, address := range c.Servers {
		url, err := token.BaseURL(address)
		if err != nil {
			return s, fmt.Errorf("--join: %w", err)
		}
		s.servers = append(s.servers, url)
	}
	if c.Token != "" {
		if s.join, err = token.Parse(c.Token); err != nil {
			return s, fmt.Errorf("--token: %w", err)
		}
	}
	if _, err := token.Transport(s.join, c.CAFile); err != nil {
		return s, err
	}
	if s.node, err = statedNodeID(c.NodeID); err != nil {
		return s, err
	}
	if s.advertised, err = readAdvertised(c.Advertise); err != nil {
		return s, err
	}
	if s.accounts, err = readAccounts(c.RunAs, c.Homes); err != nil {
		return s, err
	}
	s.stated, err = facts.Parse(c.Flags)
	return s, err
}

func statedNodeID(flag string) (string, error) {
	place, id := "--node-id", flag
	if id == "" {
		place, id = "NODE_ID", os.Getenv("NODE_ID")
	}
	id = norm.NFC.String(strings.TrimSpace(id))
	if id == "" {
		return "", nil
	}
	if err := scalar.CheckName(id); err != nil {
		return "", fmt.Errorf("%s: %w", place, err)
	}
	return id, nil
}

var hostName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,252}$`)

func readAdvertised(flag string) (string, error) {
	address, err := netip.ParseAddr(strings.Trim(flag, "[]"))
	switch {
	case err == nil && address.IsUnspecified():
		return "", fmt.Errorf("--advertise: no peer can call %s; give one of this machine's own addresses", flag)
	case err == nil:
		return address.String(), nil
	case flag != "" && !hostName.MatchString(flag):
		return "", fmt.Errorf("--advertise: %.80q is not a host name or an IP address; give one with no port, as in 10.0.0.5", flag)
	}
	return flag, nil
}

type agent struct {
	settings
	caFile   string
	log      *slog.Logger
	ready    func(node string)
	retrying func(why string)

	home         *home
	run          string // random for each start, to tell a reconnection from a copied data directory
	facts        *facts.Source
	ledger       *ledger
	health       *health
	uploads      *uploadCache
	images       *image.Cache
	imageSupport *imageSupport
	enforced     bool
	// attached is set once a server has taken the node in during this run.
	attached bool
}

// Run serves until ctx ends, and then returns nil; instances go on running. It
// returns an error if the agent cannot start, or if the servers refuse it.
func Run(ctx context.Context, c Config) error {
	s, err := c.read()
	if err != nil {
		return err
	}
	if len(s.servers) == 0 || c.DataDir == "" {
		return refusal.New(refusal.Invalid, "an agent needs a server and a data directory; give --join ADDR and --data-dir DIR")
	}
	log := cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	a := &agent{settings: s, caFile: c.CAFile, log: log, ready: c.Ready, retrying: c.Retrying, run: rand.Text()}
	if a.home, err = openHome(c.DataDir, c.Token != ""); err != nil {
		return err
	}
	defer a.home.close()

	cgroups, whyNot := supervisor.Cgroups()
	a.enforced = whyNot == nil
	if !a.enforced {
		a.log.Info("memory and CPU requests are reservations here, not limits", "why", whyNot)
	}
	table, err := supervisor.Open(filepath.Join(c.DataDir, "instances"), cgroups)
	if err != nil {
		return err
	}
	defer table.Close()
	trials, err := supervisor.Open(filepath.Join(c.DataDir, "instances", "trials"), cgroups)
	if err != nil {
		return err
	}
	defer trials.Close()
	imageTrials, err := supervisor.Open(filepath.Join(c.DataDir, "instances", "image-trials"), cgroups)
	if err != nil {
		return err
	}
	defer imageTrials.Close()
	if a.images, err = image.Open(filepath.Join(c.DataDir, "instances", "images"), c.ImageCache); err != nil {
		return err
	}
	a.ledger = newLedger(table, a.log)
	a.ledger.containers = container.New(table, a.images, a.log)
	defer a.ledger.containers.Close()
	a.uploads = openUploadCache(filepath.Join(c.DataDir, "instances", "uploads"))
	defer a.ledger.ports.Close()
	if err := a.home.chooseNodeID(s.node, c.Token != "", a.ledger.running()); err != nil {
		return err
	}
	a.node = a.home.identity.Node

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if a.facts, err = facts.Start(ctx, s.stated, a.home.kept, a.home.saveKept, a.ledger.environments, a.log); err != nil {
		return err
	}
	trial, err := a.trialTask()
	if err != nil {
		return err
	}
	a.resumeProbes()
	defer a.ledger.probes.Close()
	a.health = newHealth(trials, trial, a.log)
	a.imageSupport = newImageSupport(imageTrials, a.log)
	var background sync.WaitGroup
	background.Go(func() { a.imageSupport.watch(ctx) })
	background.Go(func() { a.ledger.retain(ctx) })
	background.Go(func() { a.health.watch(ctx) })
	background.Go(func() { a.ledger.ports.Watch(ctx) })
	err = a.dial(ctx)
	cancel()
	background.Wait()
	a.facts.Wait()
	return err
}
