package placement

import (
	"cmp"
	"math/big"
	"strings"

	"github.com/berth/berth/fleet"
	"github.com/berth/berth/internal/input/scalar"
)

// Parsing a text costs about parseEffort, and comparing two readings compareEffort.
const (
	parseEffort   = 1500
	compareEffort = 20
)

// reading is a text as a number and as a version, where it can be either. Each is
// parsed when it is first asked for.
type reading struct {
	text string

	triedNumber, triedVersion, isVersion bool

	number *big.Rat
	// rounded is the nearest float. Rounding keeps order, so only equal floats need the exact number.
	rounded float64
	exact   bool
	version scalar.Version
}

// is reports whether the text can be read as type t.
func (r *reading) is(t fleet.Type) bool {
	switch {
	case t == fleet.Number && !r.triedNumber:
		r.triedNumber = true
		if number, ok := scalar.Number(r.text); ok {
			r.number = number
			r.rounded, r.exact = number.Float64()
		}
	case t == fleet.Version && !r.triedVersion:
		r.triedVersion = true
		r.version, r.isVersion = scalar.ParseVersion(r.text)
	}
	return t == fleet.Number && r.number != nil || t == fleet.Version && r.isVersion
}

// compare orders two readings, for both of which is(t) has been true.
func (r *reading) compare(t fleet.Type, o *reading) int {
	switch {
	case t == fleet.Version:
		return r.version.Compare(o.version)
	case r.rounded != o.rounded || r.exact && o.exact:
		return cmp.Compare(r.rounded, o.rounded)
	default:
		return r.number.Cmp(o.number)
	}
}

// comparedAs is the type in which a column is compared with the operand r. On a
// STRING column the operand decides; "" means that it could be either, as 3.9.
func (r *reading) comparedAs(column fleet.Type) fleet.Type {
	switch {
	case column != fleet.String:
		return column
	case !r.is(fleet.Number):
		return fleet.Version
	case strings.Contains(r.text, ".") && !strings.ContainsAny(r.text, "mBkKMGTPE") && r.is(fleet.Version):
		return ""
	default:
		return fleet.Number
	}
}

func (v *value) reading() *reading {
	if v.read == nil {
		v.read = &reading{text: v.text}
	}
	return v.read
}
