package agent

import (
	"context"
	"errors"
	"strings"

	"github.com/berth/berth/internal/agent/driver/process"
	"github.com/berth/berth/internal/agent/driver/supervisor"
	agentv1 "github.com/berth/berth/internal/api/berth/agent/v1"
)

// maxCredit is the most messages of one relay that may be unread.
const maxCredit = 64

// relay sends one instance's output to one reader, at that reader's pace.
type relay struct {
	credit chan struct{}
	cancel context.CancelFunc
}

func (r *relay) grant(credit uint32) {
	for range min(credit, maxCredit) {
		select {
		case r.credit <- struct{}{}:
		default:
		}
	}
}

func (s *session) withRelay(number uint64, use func(*relay)) {
	if r, ok := s.relays.Load(number); ok {
		use(r.(*relay))
	}
}

// openRelay registers a relay, and returns the step that starts it.
func (s *session) openRelay(ctx context.Context, open *agentv1.LogOpen) func() {
	ctx, cancel := context.WithCancel(ctx)
	r := &relay{credit: make(chan struct{}, maxCredit), cancel: cancel}
	r.grant(open.GetCredit())
	s.relays.Store(open.GetRelay(), r)
	return func() {
		s.work.Go(func() {
			defer s.relays.Delete(open.GetRelay())
			defer cancel()
			missing, err := s.sendOutput(ctx, r, open)
			end := &agentv1.LogEnd{Relay: open.GetRelay(), Missing: missing}
			switch {
			case errors.Is(err, process.ErrNotFound):
				end.NotFound = true
			case err != nil:
				end.Error = strings.ToValidUTF8(err.Error(), "?")
			}
			if ctx.Err() == nil {
				s.send(&agentv1.AttachRequest{Message: &agentv1.AttachRequest_LogEnd{LogEnd: end}})
			}
		})
	}
}

func (s *session) sendOutput(ctx context.Context, r *relay, open *agentv1.LogOpen) (missing int64, err error) {
	emit := func(chunks []supervisor.Chunk) error {
		select {
		case <-r.credit:
		case <-ctx.Done():
			return ctx.Err()
		}
		data := &agentv1.LogData{Relay: open.GetRelay()}
		for _, c := range chunks {
			data.Chunks = append(data.Chunks, &agentv1.Chunk{Stderr: c.Stderr, Offset: c.Offset, Data: c.Data})
		}
		s.send(&agentv1.AttachRequest{Message: &agentv1.AttachRequest_LogData{LogData: data}})
		return nil
	}
	if open.Tail != nil {
		last := supervisor.Last{Lines: int(open.GetTail()), Bytes: open.GetTailBytes()}
		return s.ledger.driver.Tail(ctx, open.GetInstance(), last, open.GetFollow(), emit)
	}
	from := supervisor.Offsets{Stdout: open.GetStdoutOffset(), Stderr: open.GetStderrOffset()}
	return s.ledger.driver.Output(ctx, open.GetInstance(), from, open.GetFollow(), emit)
}
