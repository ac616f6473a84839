package placement

import (
	"cmp"
	"math/big"
	"strconv"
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

	triedNumber, isNumber, triedVersion, isVersion bool

	// number is nil until it is needed, which for most is never.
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
		r.readNumber()
	case t == fleet.Version && !r.triedVersion:
		r.triedVersion = true
		r.version, r.isVersion = scalar.ParseVersion(r.text)
	}
	return t == fleet.Number && r.isNumber || t == fleet.Version && r.isVersion
}

func (r *reading) readNumber() {
	const floatBits = 53
	if whole, err := strconv.ParseInt(r.text, 10, floatBits); err == nil {
		r.isNumber, r.rounded, r.exact = true, float64(whole), true
		return
	}
	if r.number, r.isNumber = scalar.Number(r.text); r.isNumber {
		r.rounded, r.exact = r.number.Float64()
	}
}

func (r *reading) exactly() *big.Rat {
	if r.number == nil {
		r.number = new(big.Rat).SetFloat64(r.rounded)
	}
	return r.number
}

// effort is what reading it as a type has cost. A whole number is read many times as fast as anything else.
func (r *reading) effort(t fleet.Type) int {
	if t == fleet.Number && r.isNumber && r.number == nil {
		return parseEffort / 8
	}
	return parseEffort
}

// compare orders two readings, for both of which is(t) has been true.
func (r *reading) compare(t fleet.Type, o *reading) int {
	switch {
	case t == fleet.Version:
		return r.version.Compare(o.version)
	case r.rounded != o.rounded || r.exact && o.exact:
		return cmp.Compare(r.rounded, o.rounded)
	default:
		return r.exactly().Cmp(o.exactly())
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
