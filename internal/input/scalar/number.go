// Package scalar reads and orders the texts that stand for numbers, versions
// and names.
package scalar

import (
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// The exponent is short so that no text can ask for a huge number.
var numberPattern = regexp.MustCompile(`^([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?)(?: ?(m|B|[kKMGTPE]i?B?))?$`)

var unitPowers = map[byte]int64{'k': 1, 'K': 1, 'M': 2, 'G': 3, 'T': 4, 'P': 5, 'E': 6}

var usualUnits = map[string]int64{"": 1, "Mi": 1 << 20, "Gi": 1 << 30}

// Number reads an exact decimal with an optional unit: m for thousandths,
// k M G T P E for powers of 1000, and Ki to Ei for powers of 1024. A trailing B
// changes nothing.
func Number(text string) (*big.Rat, bool) {
	// Most numbers are whole ones of a usual unit, and the pattern takes many times as long.
	digits := strings.TrimRight(text, "MGi")
	if unit, isUsual := usualUnits[text[len(digits):]]; isUsual {
		if whole, err := strconv.ParseInt(digits, 10, 32); err == nil {
			return new(big.Rat).SetInt64(whole * unit), true
		}
	}
	parts := numberPattern.FindStringSubmatch(text)
	if parts == nil {
		return nil, false
	}
	number, ok := new(big.Rat).SetString(parts[1])
	if !ok {
		return nil, false
	}
	unit := parts[2]
	switch unit {
	case "", "B":
	case "m":
		number.Quo(number, big.NewRat(1000, 1))
	default:
		base := int64(1000)
		if len(unit) > 1 && unit[1] == 'i' {
			base = 1024
		}
		scale := new(big.Int).Exp(big.NewInt(base), big.NewInt(unitPowers[unit[0]]), nil)
		number.Mul(number, new(big.Rat).SetInt(scale))
	}
	return number, true
}
