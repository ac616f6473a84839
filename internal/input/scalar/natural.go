package scalar

import (
	"cmp"
	"strings"
)

// CompareNaturally orders names as people do, with n2 before n10.
func CompareNaturally(a, b string) int {
	for a != "" && b != "" {
		i, j := leadingDigits(a), leadingDigits(b)
		if i == 0 || j == 0 {
			i, j = 1, 1
		}
		order := cmp.Or(cmp.Compare(i, j), strings.Compare(a[:i], b[:j]))
		if order != 0 {
			return order
		}
		a, b = a[i:], b[j:]
	}
	return cmp.Compare(len(a), len(b))
}

func leadingDigits(text string) (count int) {
	for count < len(text) && '0' <= text[count] && text[count] <= '9' {
		count++
	}
	return count
}
