package auth

import (
	"cmp"
	"reflect"
	"regexp"
	"time"
	"unicode/utf8"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/input/scalar"
)

// Grant is what a new token allows.
type Grant struct {
	Name     string // may be left out for the role Node
	Role     Role
	Node     string        // for the role Node; empty makes a join token
	UnixUser string        // for users and admins
	Caps     cluster.Caps  // for users
	TTL      time.Duration // zero for ever
	// Team and Share, if given, are set for the owner and are not kept with the token.
	Team  string `json:",omitempty"`
	Share *int   `json:",omitempty"`
}

var (
	// Its length is checked apart: a counted repeat of these classes takes 5 MB to compile, at the start of every command.
	holderName = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN._@+-]*$`)
	// As well as POSIX names and numbers, this takes the alice@corp and host$ of directory services.
	accountName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9._@-]{0,63}\$?$`)
)

func (g Grant) record(now time.Time) (*record, error) {
	if _, err := ParseRole(string(g.Role)); err != nil {
		return nil, err
	}
	r := &record{Name: g.Name, Role: g.Role, Node: g.Node, UnixUser: g.UnixUser, Caps: caps(g.Caps), Created: now.UTC()}
	if g.TTL > 0 {
		r.Expires = r.Created.Add(g.TTL)
	}
	if g.Role == Node {
		r.Name = cmp.Or(g.Name, g.Node, "join")
	}
	if g.Node != "" {
		if err := checkNode(g.Node); err != nil {
			return nil, err
		}
	}
	switch {
	case r.Name == "":
		return nil, invalid("a token needs the name of its holder, such as alice")
	case g.Name != "" && !holderName.MatchString(g.Name) || utf8.RuneCountInString(g.Name) > 128:
		return nil, invalid("%.40q cannot name a token's holder; use up to 128 letters, digits and . _ @ + -, and start with a letter or digit", g.Name)
	case g.TTL < 0:
		return nil, invalid("a token cannot last %s; give a time such as 24h, or none", g.TTL)
	case g.Node != "" && g.Role != Node:
		return nil, invalid("only a token of the role node speaks for a node, and this one's is %s", g.Role)
	case g.UnixUser != "" && g.Role != User && g.Role != Admin:
		return nil, invalid("a token of the role %s runs no jobs, so it takes no Unix user", g.Role)
	case g.UnixUser != "" && !accountName.MatchString(g.UnixUser):
		return nil, invalid("%.40q is not the name of a Unix account", g.UnixUser)
	case g.Role != User && !reflect.ValueOf(g.Caps).IsZero():
		return nil, invalid("caps bind only the role user, and this token's is %s", g.Role)
	case g.setsOwner() && !r.ownsJobs():
		return nil, invalid("a token of the role %s runs no jobs, so it takes no team or share", g.Role)
	case g.Caps.TimeLimit < 0:
		return nil, invalid("the cap on a job's time cannot be %s; give a time such as 24h, or none", g.Caps.TimeLimit)
	}
	return r, nil
}

func (g Grant) setsOwner() bool { return g.Team != "" || g.Share != nil }

// checkNode keeps junk out of the store. The cluster has the last word on an id, when the node joins.
func checkNode(node string) error {
	if node == "" || len(node) > scalar.MaxName || scalar.CheckValue(node) != nil {
		return invalid("%.40q cannot be a node's id; give 1 to %d bytes of text, without control characters", node, scalar.MaxName)
	}
	return nil
}

func invalid(format string, args ...any) error { return refusal.New(refusal.Invalid, format, args...) }
