package auth

import (
	"context"
	"time"

	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/login/token"
	"github.com/berth/berth/internal/server/leader"
)

// Enroll trades the token in ctx, a join token or an admin's or the node's own,
// for a credential that speaks for node alone. The same agent asking again gets
// the same one. Another agent can take the node's id only while the node is not
// up, and that revokes the credential that it had.
func (a *Authority) Enroll(ctx context.Context, node, agentID string) (token.Token, error) {
	by, _ := FromContext(ctx)
	switch {
	case by.Role != Node && by.Role != Admin:
		return token.Token{}, refusal.New(refusal.Denied, `a token of the role %s cannot add a node; make a join token with "berth token create --role node"`, by.Role)
	case by.Node != "" && by.Node != node:
		return token.Token{}, refusal.New(refusal.Denied, "this token speaks for the node %s, not for %.80q; use that node id, or a join token", by.Node, node)
	case by.Node != "":
		// A credential that could be traded for another would outlive its revocation.
		return token.Token{ID: by.TokenID, Secret: by.key(), CA: a.Digest()}, nil
	case agentID == "":
		return token.Token{}, invalid("an agent must give its id to join")
	}
	if err := checkNode(node); err != nil {
		return token.Token{}, err
	}
	credential, key := token.New(a.Digest()), by.key()+agentID
	err := a.leader.Update(ctx, func(tx leader.Tx) error {
		heldID := string(tx.Get(nodeKeys + node))
		held, err := decode(tx.Get(tokenKeys + heldID))
		if err != nil {
			return err
		}
		if held != nil {
			if secret, ok := held.rederiveSecret(key); ok {
				credential.ID, credential.Secret = held.ID, secret
				return nil
			}
		}
		holder, up := tx.Cluster.AgentOf(node)
		if up && holder != "" && holder != agentID {
			return refusal.New(refusal.Conflict, "the node id %s belongs to another agent, which is up; choose another with --node-id, or stop that agent and wait until the node is DOWN", node)
		}
		if held != nil {
			tx.Put(tokenKeys+held.ID, nil)
		} else if tx.Len() >= maxRecords {
			return errTooMany
		}
		r := record{ID: credential.ID, Name: node, Role: Node, Node: node, Created: time.Now().UTC()}
		credential.Secret = r.newSecret(key)
		tx.Put(tokenKeys+r.ID, r.encode())
		tx.Put(nodeKeys+node, []byte(r.ID))
		return nil
	})
	if err != nil {
		return token.Token{}, err
	}
	return credential, nil
}
