package auth

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/berth/berth/internal/login/token"
	"github.com/berth/berth/internal/server/leader"
)

// AdminToken returns the admin's token in the file at path. If the file is
// missing, or its token is of no use here, it issues one and writes it there:
// whoever can start a server on the store owns the cluster. It works on followers too.
func (a *Authority) AdminToken(ctx context.Context, path string) (token.Token, error) {
	if err := a.leader.Ready(ctx); err != nil {
		return token.Token{}, err
	}
	if err := a.UpdateTokenFile(path); err != nil {
		return token.Token{}, err
	}
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return token.Token{}, fmt.Errorf("cannot read the admin's token: %w", err)
	}
	if t, err := token.Parse(string(text)); err == nil && t.CA == a.Digest() {
		// Only the leader can tell that it was revoked.
		if _, err := a.Authenticate(ctx, t.String()); !errors.Is(err, ErrUnauthenticated) {
			return t, nil
		}
	}
	t := token.New(a.Digest())
	r := record{ID: t.ID, Hash: hash(t.Secret), Name: "admin", Role: Admin, Created: time.Now().UTC()}
	for {
		err := a.leader.Deposit(ctx, tokenKeys+t.ID, r.encode())
		if err == nil {
			break
		}
		if !errors.Is(err, leader.ErrUnavailable) || a.leader.Ready(ctx) != nil {
			return token.Token{}, err
		}
	}
	if err := writePrivate(path, t.String()+"\n"); err != nil {
		return token.Token{}, fmt.Errorf("cannot write the admin's token: %w", err)
	}
	return t, nil
}

// UpdateTokenFile makes the token in a file name the present authority, if it names a former one.
func (a *Authority) UpdateTokenFile(path string) error {
	text, _ := os.ReadFile(path) // a file without a token has nothing to update
	t, _ := token.Parse(string(text))
	if t.CA = a.Successor(t.CA); t.CA == "" {
		return nil
	}
	if err := writePrivate(path, t.String()+"\n"); err != nil {
		return fmt.Errorf("cannot write the new certificate authority's digest to %s: %w", path, err)
	}
	return nil
}

// writePrivate replaces a file in one step, with one that only its owner can read.
func writePrivate(path, text string) error {
	f, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path))
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.WriteString(text)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
