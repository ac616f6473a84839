package agent

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/berth/berth/internal/input/refusal"
)

// Enroll trades the join token for the node's credential, so that a later Run on the
// same DataDir needs no token. It asks each server once, runs nothing, and returns the node's id.
func Enroll(ctx context.Context, c Config) (node string, err error) {
	s, err := c.read()
	if err != nil {
		return "", err
	}
	a := &agent{settings: s, caFile: c.CAFile, run: "enroll"}
	if a.home, err = openHome(c.DataDir, true); err != nil {
		return "", err
	}
	defer a.home.close()
	was := a.home.identity
	if was.Credential != "" && s.node != "" && s.node != was.Node {
		// Only Run can tell whether instances still run under the old id.
		return "", refusal.New(refusal.Conflict, "%s belongs to node %q; leave out --node-id, or choose another --data-dir", c.DataDir, was.Node)
	}
	// Without this directory, Run would take itself for another agent than the one that enrolled.
	if err := os.MkdirAll(filepath.Join(c.DataDir, "instances"), 0o700); err != nil {
		return "", err
	}
	if err := a.home.chooseNodeID(s.node, true, 0); err != nil {
		return "", err
	}
	a.node = a.home.identity.Node

	var failure error
	for _, server := range a.servers {
		_, err := a.enroll(ctx, server)
		switch {
		case err == nil:
			return a.node, nil
		case refused(err):
			return "", refusal.New(refusal.Conflict, "%s refused node %q: %s", server, a.node, cause(err))
		}
		failure = fmt.Errorf("node %q cannot join %s: %s", a.node, server, cause(err))
	}
	return "", failure
}
