package stored

import (
	storedv1 "github.com/berth/berth/internal/api/berth/stored/v1"
	"github.com/berth/berth/internal/cluster"
)

func encodePrevious(p *cluster.Previous) *storedv1.Previous {
	if p == nil {
		return nil
	}
	return &storedv1.Previous{
		Version: int64(p.Version), Count: int64(p.Count), Priority: int64(p.Priority), OwnPriority: p.OwnPriority, Parallel: int64(p.Parallel),
	}
}

func decodePrevious(m *storedv1.Previous) *cluster.Previous {
	if m == nil {
		return nil
	}
	return &cluster.Previous{
		Version: int(m.Version), Count: int(m.Count), Priority: int(m.Priority), OwnPriority: m.OwnPriority, Parallel: int(m.Parallel),
	}
}

func encodeRejection(r *cluster.Rejection) *storedv1.Rejection {
	if r == nil {
		return nil
	}
	return &storedv1.Rejection{Version: int64(r.Version), Instance: r.Instance, Reason: r.Reason}
}

func decodeRejection(m *storedv1.Rejection) *cluster.Rejection {
	if m == nil {
		return nil
	}
	return &cluster.Rejection{Version: int(m.Version), Instance: m.Instance, Reason: m.Reason}
}
