package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/berth/berth/affinity"
	"github.com/berth/berth/internal/cluster/attribute"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/input/spelling"
)

// registry finds nodes, and their attributes, by the names that people give them.
type registry struct {
	nodes      map[string]*node
	hosts      map[string][]*node // by lower-case host name, and by address
	sortedIDs  []string           // nil when stale
	attributes *attribute.Store
	// unjoined has the names that hold attributes and are no node's, by lower case.
	unjoined map[string]string
}

func newRegistry() registry {
	return registry{nodes: map[string]*node{}, hosts: map[string][]*node{}, attributes: attribute.NewStore(), unjoined: map[string]string{}}
}

// nodeIDs lists the nodes in order. The caller must not change the list.
func (r *registry) nodeIDs() []string {
	if r.sortedIDs == nil {
		r.sortedIDs = slices.Sorted(maps.Keys(r.nodes))
	}
	return r.sortedIDs
}

// aliases are the other names that n answers to, as hostKey writes them.
func (n *node) aliases() []string {
	aliases := []string{hostKey(n.host())}
	for _, address := range n.Addresses {
		aliases = append(aliases, hostKey(address))
	}
	slices.Sort(aliases)
	return slices.Compact(aliases)
}

func hostKey(name string) string {
	// Most names are no address, and the error that says so costs more than all the rest.
	if strings.ContainsAny(name, ".:") {
		if address, err := netip.ParseAddr(name); err == nil {
			return address.Unmap().String()
		}
	}
	return strings.ToLower(name)
}

// resolve finds the node with an id, or else every node on a host, by id. It
// also returns the name without its port.
func (r *registry) resolve(name string) (nodes []*node, bare string) {
	bare = strings.TrimSpace(name)
	// An IPv6 address has colons of its own, and takes brackets to have a port.
	if host, ok := strings.CutSuffix(strings.TrimRight(bare, "0123456789"), ":"); ok && len(host) < len(bare)-1 &&
		(!strings.Contains(host, ":") || strings.HasSuffix(host, "]")) {
		bare = host
	}
	if strings.HasPrefix(bare, "[") && strings.HasSuffix(bare, "]") {
		bare = bare[1 : len(bare)-1]
	}
	if n := r.nodes[bare]; n != nil {
		return []*node{n}, bare
	}
	return slices.SortedFunc(slices.Values(r.hosts[hostKey(bare)]), func(a, b *node) int { return cmp.Compare(a.ID, b.ID) }), bare
}

// resolveAll finds the nodes that names stand for, each once.
func (l *ledger) resolveAll(names []string) (all []*node, err error) {
	if len(names) == 0 {
		return nil, refusal.New(refusal.Invalid, "no node is named; give at least one")
	}
	l.meter.Foresee(editEffort * len(names))
	seen := map[*node]bool{}
	for _, name := range names {
		l.spendOnPlan(0)
		nodes, bare := l.resolve(name)
		if len(nodes) == 0 {
			return nil, refusal.New(refusal.NotFound, "there is no node %q%s", bare, cmp.Or(l.nodeHint(bare), "; 'berth nodes' lists them"))
		}
		for _, n := range nodes {
			if !seen[n] {
				seen[n], all = true, append(all, n)
			}
		}
	}
	return all, nil
}

// nodeHint suggests the node that an unknown name may mean: a short name for a
// full one or the reverse, or else a near spelling. To compare spellings with all
// of a large fleet would hold up the writer, so it takes the ids that sort nearest.
func (l *ledger) nodeHint(name string) string {
	const mostEachWay = 1000
	ids := l.nodeIDs()
	l.meter.Spend(scanEffort * len(ids))
	short, _, _ := strings.Cut(name, ".")
	startsAlike := func(host string) bool {
		first, _, _ := strings.Cut(host, ".")
		return strings.EqualFold(first, short)
	}
	if _, err := netip.ParseAddr(name); err != nil {
		for _, id := range ids {
			if startsAlike(id) || startsAlike(l.nodes[id].host()) {
				return fmt.Sprintf("; did you mean %q?", id)
			}
		}
	}
	at, _ := slices.BinarySearch(ids, name)
	from := max(0, min(at-mostEachWay, len(ids)-2*mostEachWay))
	near := ids[from:min(from+2*mostEachWay, len(ids))]
	l.meter.Spend(editEffort * len(near))
	return spelling.Hint(name, near...)
}

// Select lists, by id, the nodes that a selector's text matches.
func (l *ledger) Select(text string) ([]string, error) {
	selector, err := affinity.ParseSelector(affinity.Resource, text)
	if err == nil {
		err = l.engine.CheckComparisons(selector)
	}
	if err != nil {
		return nil, refusal.New(refusal.Invalid, "%w", err)
	}
	return l.engine.Select(selector), nil
}
