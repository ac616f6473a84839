// Package spelling finds the word that someone probably meant.
package spelling

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hbollon/go-edlib"
)

// Nearest returns the known word closest to word, if one is close enough to be
// a slip of case or of a key or two. The order of known does not matter.
func Nearest(word string, known iter.Seq[string]) (string, bool) {
	folded, length := strings.ToLower(word), utf8.RuneCountInString(word)
	allowed := 1
	switch {
	case length < 3 || length > 64:
		allowed = 0
	case length > 5:
		allowed = 2
	}
	best, bestDistance := "", allowed+1
	for candidate := range known {
		if longer := utf8.RuneCountInString(candidate) - length; candidate == word || max(longer, -longer) > allowed {
			continue
		}
		distance := 0
		if lower := strings.ToLower(candidate); lower != folded {
			if allowed == 0 {
				continue
			}
			distance = edlib.OSADamerauLevenshteinDistance(folded, lower)
		}
		if distance < bestDistance || distance == bestDistance && candidate < best {
			best, bestDistance = candidate, distance
		}
	}
	return best, bestDistance <= allowed
}

// Hint is the tail of an error message, `; did you mean "x"?`, or nothing.
func Hint(word string, known ...string) string {
	if near, ok := Nearest(word, slices.Values(known)); ok {
		return fmt.Sprintf("; did you mean %q?", near)
	}
	return ""
}

// HasWords reports whether the words of part stand together in text, whatever the case and punctuation.
func HasWords(text, part string) bool {
	spaced := func(s string) string {
		words := strings.FieldsFunc(strings.ToLower(s), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
		return " " + strings.Join(words, " ") + " "
	}
	return strings.Contains(spaced(text), spaced(part))
}
