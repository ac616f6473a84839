package server

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/report"
)

const (
	promiseBytes = 10
	// mostRechecks bounds the dry runs of a change whose subjects will not hold still.
	mostRechecks = 3
)

var (
	errStalePreview = refusal.New(refusal.Conflict, "the effect of this change is no longer what its preview showed, so nothing was changed; preview it again")
	errLongRecheck  = errors.New("the dry run is too long for the writer")
)

// A guard holds a change to the promise of its preview; see [cluster.Promise].
// That of a request with no promise lets anything through.
type guard struct {
	given string
	// asked is a hash of the request, so that a promise is good for no other.
	asked []byte
	// dry runs the change.
	dry func(*cluster.Cluster) error
	// rechecked is the promise of a dry run outside the change's own step, or nil.
	rechecked *cluster.Promise
	// refused is that dry run's refusal, or nil.
	refused error
}

func newGuard(request changeRequest, by cluster.Caller, apply step) (*guard, error) {
	g := &guard{given: request.GetPromise(), dry: func(c *cluster.Cluster) error { return apply(c, by) }}
	if g.given == "" && !request.GetDryRun() {
		return g, nil
	}
	if raw, err := hex.DecodeString(g.given); g.given != "" && (err != nil || len(raw) != promiseBytes) {
		return nil, refusal.New(refusal.Invalid, "promise: %.40q is not from a dry run; pass the promise of its plan as it is", g.given)
	}
	// The copy shares the request's lists.
	whole := request.ProtoReflect()
	bare := whole.New()
	whole.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		if name := field.Name(); name != "request_id" && name != "dry_run" && name != "promise" {
			bare.Set(field, value)
		}
		return true
	})
	body, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend([]byte(proto.MessageName(request)), bare.Interface())
	asked := sha256.Sum256(body)
	g.asked = asked[:]
	return g, err
}

// preview runs the change dry, and refuses it if that breaks a promise that was given.
func (g *guard) preview(c *cluster.Cluster) (report.Plan, *cluster.Promise, error) {
	plan, promise, err := c.Promise(func() error { return g.dry(c) })
	if err != nil {
		return plan, nil, err
	}
	sum := sha256.Sum256(binary.BigEndian.AppendUint64(g.asked, promise.Digest()))
	plan.Promise = hex.EncodeToString(sum[:promiseBytes])
	if g.given != "" && g.given != plan.Promise {
		return plan, nil, errStalePreview
	}
	return plan, promise, nil
}

// check comes first in the step that makes the change.
func (g *guard) check(c *cluster.Cluster) error {
	err := g.checkAhead(c)
	if errors.Is(err, errLongRecheck) && !c.Briefly(func() { _, _, err = g.preview(c) }) {
		return errLongRecheck
	}
	return err
}

// checkAhead is check for the first step of a change in slices, which no brief dry run can cover.
func (g *guard) checkAhead(c *cluster.Cluster) error {
	switch {
	case g.refused != nil:
		return g.refused
	case g.given != "" && g.rechecked == nil:
		return errLongRecheck
	}
	return c.CheckPremises(g.rechecked)
}

// previewOrCommit answers a dry run, or else calls commit, which must put the guard's check before its change.
// Even a refusal is left to commit, as a request that is sent again must get its first answer.
func (s *service) previewOrCommit(ctx context.Context, request changeRequest, plan **berthv1.Plan, apply step, commit func(*guard) error) error {
	g, err := newGuard(request, caller(ctx), apply)
	if err != nil {
		return err
	}
	recheck := func() (report.Plan, error) {
		return ask(ctx, s, func(c *cluster.Cluster) (shown report.Plan, err error) {
			shown, g.rechecked, err = g.preview(c)
			return shown, err
		})
	}
	if request.GetDryRun() {
		shown, err := recheck()
		*plan = wire.EncodePlan(shown)
		return err
	}
	for rechecks := 0; ; rechecks++ {
		err := commit(g)
		if !errors.Is(err, errLongRecheck) && !errors.Is(err, cluster.ErrOvertaken) {
			return err
		}
		if rechecks < mostRechecks {
			_, g.refused = recheck()
		} else {
			g.refused = fmt.Errorf("what it acts on keeps changing: %w", errStalePreview)
		}
	}
}
