package nodetext

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/berth/berth/internal/input/scalar"
)

const maxNodes = 100_000

// IDs maps each node id in a file to its line.
type IDs map[string]int

// Add records an id, or says why a node cannot have it.
func (ids IDs) Add(id string, line int) error {
	first, twice := ids[id]
	switch {
	case id == "":
		return errors.New("this node has no id; give it one")
	case twice:
		return fmt.Errorf("the node %q is given twice, first on line %d; keep one", id, first)
	case len(id) > scalar.MaxName:
		return fmt.Errorf("the node id %.20q... has %d bytes; the limit is %d", id, len(id), scalar.MaxName)
	case strings.ContainsFunc(id, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) }):
		return fmt.Errorf("%q is not a node id, as it has a space or an invisible character; fix it, or delete it if it is a comment", id)
	case len(ids) == maxNodes:
		return fmt.Errorf("there are more nodes than the limit of %d", maxNodes)
	}
	ids[id] = line
	return nil
}
