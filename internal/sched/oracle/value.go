package oracle

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/berth/berth/fleet"
)

// These read only the forms that the generator writes.

func number(text string) (float64, bool) {
	scale := 1.0
	if digits, ok := strings.CutSuffix(text, "Ki"); ok {
		text, scale = digits, 1024
	}
	x, err := strconv.ParseFloat(text, 64)
	return x * scale, err == nil
}

// version folds up to three parts, and a suffix that only breaks ties, into one number.
func version(text string) (float64, bool) {
	text, suffix, _ := strings.Cut(strings.TrimPrefix(text, "v"), "-")
	x, weight := map[string]float64{"": 0, "rc1": -0.25, "generic": 0.25}[suffix], 1e6
	for part := range strings.SplitSeq(text, ".") {
		n, err := strconv.Atoi(part)
		if err != nil {
			return 0, false
		}
		x, weight = x+float64(n)*weight, weight/1000
	}
	return x, true
}

func compare(a fleet.Attribute, operand string) (order int, ok bool) {
	read := number
	_, isNumber := number(operand)
	switch {
	case a.Type == fleet.Number:
	case a.Type == fleet.Version, !isNumber:
		read = version
	case strings.Contains(operand, "."):
		return 0, false
	}
	x, readValue := read(a.Value)
	y, readOperand := read(operand)
	return cmp.Compare(x, y), readValue && readOperand
}

func equal(a fleet.Attribute, operand string) bool {
	order, ok := compare(a, operand)
	return a.Value == operand || a.Type != fleet.String && ok && order == 0
}
