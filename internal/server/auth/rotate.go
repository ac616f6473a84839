package auth

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/server/leader"
)

const (
	defaultGrace = 7 * 24 * time.Hour
	// The grace period is bounded because a key that has leaked is of use for as long as anyone still trusts it.
	shortestGrace, longestGrace = time.Second, 90 * 24 * time.Hour

	// announcedKey is a record of the last step of a rotation that has had its event.
	announcedKey = "ca/announced"
)

// Rotation is how the authority stands after a step.
type Rotation struct {
	// Changed is false if there was nothing to do.
	Changed bool
	// Digest is empty in a dry run that would make a new authority.
	Digest string
	// GraceEnds is zero outside a grace period.
	GraceEnds time.Time
}

// Rotate replaces the certificate authority, unless the last rotation's grace period is still running.
//
// The old key signs two last certificates, the bridge, and is then dropped. One
// vouches for the new key, and the other is its own, which ends with the grace
// period. Until then servers show both after their certificate, which the new key
// signs. A token that names either key finds it in that chain, so clients need to
// know nothing of rotation. Trust runs only from old to new: whoever has moved to
// the new digest accepts nothing from the old key, even during the grace period.
//
// All of this is one value in the store, swapped in one write. So a crash leaves
// the old authority or the new, and no server has a step left to carry out.
func (a *Authority) Rotate(ctx context.Context, grace time.Duration, dryRun bool) (Rotation, error) {
	grace = cmp.Or(grace, defaultGrace)
	if grace < shortestGrace || grace > longestGrace {
		return Rotation{}, invalid("the grace period must be from 1s to 90d; leave it out for 7d")
	}
	now := time.Now()
	ca, err := a.loadForAdmin(ctx)
	switch {
	case err != nil:
		return Rotation{}, err
	case ca.inGrace(now):
		return a.conclude(ctx, false, dryRun)
	case dryRun:
		return Rotation{Changed: true, GraceEnds: now.Add(grace).Truncate(time.Second)}, nil
	}
	next, err := ca.succeed(now, now.Add(grace))
	if err != nil {
		return Rotation{}, err
	}
	return a.swap(ctx, ca, next)
}

// FinishRotation ends the grace period now, if there is one.
func (a *Authority) FinishRotation(ctx context.Context, dryRun bool) (Rotation, error) {
	ca, err := a.loadForAdmin(ctx)
	switch {
	case err != nil:
		return Rotation{}, err
	case !ca.inGrace(time.Now()):
		return a.conclude(ctx, false, dryRun)
	case dryRun:
		return Rotation{Changed: true, Digest: ca.digest}, nil
	}
	next, _, _ := bytes.Cut(ca.text, []byte("-----BEGIN "+bridgeBlock))
	return a.swap(ctx, ca, next)
}

// Follow keeps this server's authority the stored one, until ctx ends. It calls changed at first, and after each change.
func (a *Authority) Follow(ctx context.Context, changed func()) {
	var seen []byte
	a.leader.WatchConstant(ctx, caConstant, func() []byte { return seen }, func() {
		// After a failure the values still differ, and this is called again.
		if ca, err := a.load(ctx); err == nil {
			seen = ca.text
			changed()
		}
	})
}

func (a *Authority) loadForAdmin(ctx context.Context) (*certificateAuthority, error) {
	if by, _ := FromContext(ctx); by.Role != Admin {
		return nil, refusal.New(refusal.Denied, "only an admin may replace the certificate authority")
	}
	ca, err := a.load(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", leader.ErrUnavailable, err)
	}
	return ca, nil
}

// swap changes nothing if another admin's step has come first.
func (a *Authority) swap(ctx context.Context, old *certificateAuthority, next []byte) (Rotation, error) {
	// A caller who hangs up must not leave the change without its event.
	ctx = context.WithoutCancel(ctx)
	swapped, err := a.leader.SwapConstant(ctx, caConstant, old.text, next)
	if err != nil {
		return Rotation{}, err
	}
	if _, err := a.loadForAdmin(ctx); err != nil {
		return Rotation{}, err
	}
	return a.conclude(ctx, swapped, false)
}

// conclude records the event of the last step if it has none. That is a commit
// of its own, so after a crash between the two it falls to the caller's retry.
func (a *Authority) conclude(ctx context.Context, changed, dryRun bool) (Rotation, error) {
	ca := a.ca.Load()
	r := Rotation{Changed: changed, Digest: ca.digest}
	if ca.inGrace(time.Now()) {
		r.GraceEnds = ca.graceEnds
	}
	if dryRun || len(ca.former) == 0 {
		return r, nil
	}
	action, detail := "ca.finish", "servers no longer show the old certificate authority; the new one is "+ca.digest
	if ca.bridge != nil {
		action, detail = "ca.rotate", fmt.Sprintf("the new certificate authority is %s; the old one lasts until %s", ca.digest, ca.graceEnds.Format(time.RFC3339))
	}
	by, _ := FromContext(ctx)
	return r, a.leader.Update(ctx, func(tx leader.Tx) error {
		step := action + " " + ca.digest
		if string(tx.Get(announcedKey)) != step {
			tx.Put(announcedKey, []byte(step))
			tx.Cluster.RecordRotation(by.Name, action, detail)
		}
		return nil
	})
}

// succeed returns the stored text of a new authority, with the bridge at its end.
func (ca *certificateAuthority) succeed(now, graceEnds time.Time) ([]byte, error) {
	text, err := makeCA()
	if err != nil {
		return nil, err
	}
	next, err := parseCA(text)
	if err != nil {
		return nil, err
	}
	old := ca.pair.Leaf
	// It lasts as long as the new authority, since those who trust that take this certificate as their root.
	vouched, err := x509.CreateCertificate(rand.Reader, caTemplate(next.pair.Leaf.Subject, now, next.pair.Leaf.NotAfter), old, next.pair.Leaf.PublicKey, ca.pair.PrivateKey)
	if err != nil {
		return nil, err
	}
	// The old key's own certificate is made afresh, as the first one may allow no authority below it.
	last := caTemplate(old.Subject, now, graceEnds)
	last.SubjectKeyId = old.SubjectKeyId
	root, err := x509.CreateCertificate(rand.Reader, last, last, old.PublicKey, ca.pair.PrivateKey)
	if err != nil {
		return nil, err
	}
	for _, digest := range slices.Concat(ca.former, []string{ca.digest}) {
		text = appendBlocks(text, formerBlock, []byte(digest))
	}
	return appendBlocks(text, bridgeBlock, vouched, root), nil
}
