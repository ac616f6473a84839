package auth

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/login/token"
)

const (
	tokenKeys = "token/" // by id: a record
	nodeKeys  = "node/"  // by node: the id of the credential that Enroll gave it
)

// record is a token in the store. Its JSON is part of store.Format.
type record struct {
	ID string `json:"id"`
	// Hash needs no stretching: secrets have 160 bits.
	Hash []byte `json:"hash"`
	// Salt, with the secret of whoever asked for this token, gives its secret.
	Salt     string    `json:"salt,omitempty"`
	Name     string    `json:"name"`
	Role     Role      `json:"role"`
	Node     string    `json:"node,omitempty"`
	UnixUser string    `json:"unixUser,omitempty"`
	Caps     caps      `json:"caps,omitzero"`
	Created  time.Time `json:"created"`
	Expires  time.Time `json:"expires,omitzero"`
}

// caps is cluster.Caps with its stored names. The conversion stops compiling if that gains a field.
type caps struct {
	Resources   map[string]int64 `json:"resources,omitempty"`
	MaxPriority *int             `json:"maxPriority,omitempty"`
	TimeLimit   time.Duration    `json:"timeLimit,omitempty"`
	Restricted  bool             `json:"restricted,omitempty"`
	Tolerate    []string         `json:"tolerate,omitempty"`
	Mutual      bool             `json:"mutual,omitempty"`
}

func hash(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

// decode returns nil for a nil value.
func decode(value []byte) (*record, error) {
	if value == nil {
		return nil, nil
	}
	var r record
	if err := json.Unmarshal(value, &r); err != nil {
		return nil, fmt.Errorf("cannot read a stored token: %w", err)
	}
	return &r, nil
}

func (r *record) encode() []byte {
	value, err := json.Marshal(r)
	if err != nil {
		panic(err) // only a year past 9999 could, and a time.Duration does not reach it
	}
	return value
}

func (r *record) identity() Identity {
	return Identity{TokenID: r.ID, Name: r.Name, Role: r.Role, Node: r.Node, UnixUser: r.UnixUser, Caps: cluster.Caps(r.Caps), Created: r.Created, Expires: r.Expires}
}

func (r *record) ownsJobs() bool { return r.Role == User || r.Role == Admin }

// AdminNames finds, among the stored records, the names whose jobs can only have
// been submitted by an admin: they have an admin's token, and no user's.
func AdminNames(records map[string][]byte) map[string]bool {
	admins := map[string]bool{}
	for key, value := range records {
		if !strings.HasPrefix(key, tokenKeys) {
			continue
		}
		if r, err := decode(value); err == nil && r.ownsJobs() {
			onlyAdmin, seen := admins[r.Name]
			admins[r.Name] = r.Role == Admin && (onlyAdmin || !seen)
		}
	}
	return admins
}

func (r *record) expiredBy(now time.Time) bool {
	return !r.Expires.IsZero() && !now.Before(r.Expires)
}

// newSecret gives r a new secret, which rederiveSecret finds again from the same key.
func (r *record) newSecret(key string) string {
	r.Salt = rand.Text()
	secret := token.DeriveSecret(key, r.Salt)
	r.Hash = hash(secret)
	return secret
}

func (r *record) rederiveSecret(key string) (secret string, ok bool) {
	secret = token.DeriveSecret(key, r.Salt)
	return secret, bytes.Equal(hash(secret), r.Hash)
}
