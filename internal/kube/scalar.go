package kube

import (
	"bytes"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// A scalar of a YAML file arrives as its spelling, in quotes, so these types take either form.
func unquoted(data []byte) string { return string(bytes.TrimSpace(bytes.Trim(data, `"`))) }

type integer int32

func (w *integer) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	n, err := strconv.ParseInt(strings.TrimSuffix(unquoted(data), ".0"), 10, 32) // a script may write 2.0, and kubectl takes it
	if err != nil {
		return fmt.Errorf("%.40s is not a whole number; write one such as 3", data)
	}
	*w = integer(n)
	return nil
}

type boolean bool

func (f *boolean) UnmarshalJSON(data []byte) error {
	switch unquoted(bytes.ToLower(data)) {
	case "true", "yes", "on", "y":
		*f = true
	case "false", "no", "off", "n", "null":
	default:
		return fmt.Errorf("%.40s is neither true nor false", data)
	}
	return nil
}

// quantity is an amount in thousandths, rounded up as the API server stores it.
type quantity int64

// maxQuantity stands for anything larger too. It is 2^50 whole units, a PiB.
const maxQuantity quantity = 1000 << 50

var (
	quantityForm = regexp.MustCompile(`^\+?(\d+\.?\d*|\.\d+)(?:([KMGTPE]i|[numkMGTPE])|[eE]([-+]?\d{1,2}))?$`)
	multipliers  = map[string]float64{
		"n": 1e9, "u": 1e6, "m": 1e3, // these divide
		"k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15, "E": 1e18,
		"Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30, "Ti": 1 << 40, "Pi": 1 << 50, "Ei": 1 << 60,
	}
)

func (q *quantity) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	text := unquoted(data)
	if q.setIfPlain(text) {
		return nil
	}
	parts := quantityForm.FindStringSubmatch(text)
	if parts == nil || len(data) > 64 {
		return fmt.Errorf("%.40s is not a Kubernetes quantity; write one such as 2, 500m, 512Mi or 4G", data)
	}
	digits, suffix, exponent := parts[1], parts[2], parts[3]
	if exponent != "" {
		digits += "e" + exponent
	}
	number, _ := new(big.Rat).SetString(digits)
	multiplier := new(big.Rat).SetFloat64(multipliers[suffix])
	switch suffix {
	case "":
	case "n", "u", "m":
		number.Quo(number, multiplier)
	default:
		number.Mul(number, multiplier)
	}
	number.Mul(number, big.NewRat(1000, 1))
	thousandths := new(big.Int).Quo(number.Num(), number.Denom())
	if !number.IsInt() {
		thousandths.Add(thousandths, big.NewInt(1))
	}
	*q = maxQuantity
	if thousandths.IsInt64() {
		*q = min(quantity(thousandths.Int64()), maxQuantity)
	}
	return nil
}

// plainSuffixes has, in thousandths, the units of nearly every quantity in a dump.
var plainSuffixes = map[string]quantity{"m": 1, "": 1000, "Ki": 1000 << 10, "Mi": 1000 << 20, "Gi": 1000 << 30}

// setIfPlain reads a small whole number of those. The general way would take a tenth of a dump's time.
func (q *quantity) setIfPlain(text string) bool {
	const mostBits = 20 // so that no product is past maxQuantity
	digits := strings.TrimRight(text, "mKMGi")
	unit, isPlain := plainSuffixes[text[len(digits):]]
	whole, err := strconv.ParseUint(digits, 10, mostBits)
	if !isPlain || err != nil {
		return false
	}
	*q = quantity(whole) * unit
	return true
}

func (q quantity) units() int64 { return (int64(q) + 999) / 1000 }
