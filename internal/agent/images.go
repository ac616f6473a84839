package agent

import (
	"context"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/berth/berth/internal/agent/driver/container"
	"github.com/berth/berth/internal/agent/driver/supervisor"
	"github.com/berth/berth/internal/agent/image"
	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
)

const (
	imageTrialInterval = 10 * time.Second
	pullReportInterval = 500 * time.Millisecond
)

// imageSupport knows whether the node can run images. While it cannot, it goes
// on trying, so that an admin who installs what is missing need not restart the agent.
type imageSupport struct {
	trials *supervisor.Table
	log    *slog.Logger

	suspected, changed chan struct{}
	whyNot             atomic.Value // a string
}

// newImageSupport returns once it knows, so that a node never joins as one that cannot when it can.
func newImageSupport(trials *supervisor.Table, log *slog.Logger) *imageSupport {
	s := &imageSupport{trials: trials, log: log, suspected: make(chan struct{}, 1), changed: make(chan struct{}, 1)}
	s.whyNot.Store("")
	s.try()
	return s
}

func (s *imageSupport) try() {
	whyNot := ""
	if err := container.Try(s.trials); err != nil {
		whyNot = strings.ToValidUTF8(err.Error(), "?")
	}
	// Only the first reason is kept, as each trial's may differ in a detail, and would cost a commit.
	before := s.whyNot.Load().(string)
	cause := func(reason string) string { return strings.SplitN(reason, "(", 2)[0] }
	if cause(whyNot) == cause(before) {
		return
	}
	s.whyNot.Store(whyNot)
	signal(s.changed)
	if whyNot == "" {
		s.log.Info("this node now runs images")
	} else {
		s.log.Info("this node cannot run images", "why", whyNot)
	}
}

func (s *imageSupport) watch(ctx context.Context) {
	for {
		var again <-chan time.Time
		if s.whyNot.Load() != "" {
			again = time.After(imageTrialInterval)
		}
		select {
		case <-again:
		case <-s.suspected:
		case <-ctx.Done():
			return
		}
		s.try()
	}
}

func (s *imageSupport) describe(report *agentv1.NodeReport) {
	report.NoImages = s.whyNot.Load().(string)
	if report.NoImages == "" {
		report.Platform = image.Platform
	}
}

// reportImages tells the server what the node holds and pulls. The server keeps neither beyond the stream.
func (s *session) reportImages(ctx context.Context) {
	ticker := time.NewTicker(pullReportInterval)
	defer ticker.Stop()
	sendHeld := func(digests []string) {
		s.send(&agentv1.AttachRequest{Message: &agentv1.AttachRequest_HeldImages{HeldImages: &agentv1.HeldImages{Digests: digests}}})
	}
	sendHeld(s.images.Digests())
	for sent := new(agentv1.Pulls); ; {
		select {
		case <-ticker.C:
		case <-s.images.Changed():
			sendHeld(s.images.Digests())
		case <-ctx.Done():
			return
		}
		pulls := new(agentv1.Pulls)
		for _, p := range s.ledger.containers.Pulls() {
			pulls.Pulls = append(pulls.Pulls, &agentv1.Pull{Instances: p.Instances, DoneBytes: p.Done, TotalBytes: p.Total, Note: p.Note})
		}
		if !proto.Equal(pulls, sent) {
			sent = pulls
			s.send(&agentv1.AttachRequest{Message: &agentv1.AttachRequest_Pulls{Pulls: pulls}})
		}
	}
}
