package jobs

import (
	"context"
	"io"
	"sync"

	"github.com/berth/berth/client"
)

// mostUnread is how much of a job's output may wait in its log before its input is held back.
const mostUnread = 256 << 10

// pacer holds a job's input back while its output is behind. A log never makes a job wait, and
// drops what does not fit. So without this, a filter such as 'berth run -i -- gzip' would lose
// output whenever its reader was the slower end.
type pacer struct {
	mu sync.Mutex
	// logged is how much the job had written at its last acknowledgement of input, and read how much of that has come.
	logged, read int64
	// lost is set once some output cannot be had.
	lost     bool
	progress chan struct{}
}

func newPacer() *pacer { return &pacer{progress: make(chan struct{}, 1)} }

func (p *pacer) setLogged(bytes int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.logged = bytes
}

// observe does nothing on a nil pacer.
func (p *pacer) observe(piece client.Output) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.read += int64(len(piece.Data))
	p.lost = p.lost || piece.Dropped > 0 || piece.Problem != "" && !piece.Retrying
	select {
	case p.progress <- struct{}{}:
	default:
	}
}

func (p *pacer) hasLost() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lost
}

func (p *pacer) isBehind() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.lost && p.logged-p.read > mostUnread
}

type pacedReader struct {
	ctx   context.Context
	pacer *pacer
	from  io.Reader
}

func (r pacedReader) Read(data []byte) (int, error) {
	for r.pacer.isBehind() {
		select {
		case <-r.pacer.progress:
		case <-r.ctx.Done():
			return 0, r.ctx.Err()
		}
	}
	return r.from.Read(data)
}
