package scalar

import (
	"errors"
	"fmt"
	"unicode"
	"unicode/utf8"
)

// The longest name and value, in bytes.
const (
	MaxName  = 512
	MaxValue = 1024
)

// NameRune reports whether r may stand in the name of an attribute, a label or
// a resource.
func NameRune(r rune) bool {
	if uint32(r) < utf8.RuneSelf {
		return plainBytes[r]
	}
	return isNameRune(r)
}

func isNameRune(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' || r == '-' || r == '.' || r == '/' || unicode.IsMark(r)
}

var plainBytes = func() (table [256]bool) {
	for r := range utf8.RuneSelf {
		table[r] = isNameRune(rune(r))
	}
	return table
}()

// IsPlain reports whether text has only ASCII that may stand in a name. Most
// text is so, and needs no closer look.
func IsPlain(text string) bool {
	for i := range len(text) {
		if !plainBytes[text[i]] {
			return false
		}
	}
	return true
}

// CheckName says what is wrong with a name, if anything.
func CheckName(name string) error {
	if name == "" {
		return errors.New("the name is empty")
	}
	if len(name) > MaxName {
		return fmt.Errorf("the name %.20q... has %d bytes; the limit is %d", name, len(name), MaxName)
	}
	if IsPlain(name) {
		return nil
	}
	for _, r := range name {
		if !NameRune(r) {
			return fmt.Errorf("the name %q has %q; use letters, digits and _ - . /", name, r)
		}
	}
	return nil
}

// CheckValue says what is wrong with the value of an attribute or a label, if
// anything.
func CheckValue(value string) error {
	if len(value) > MaxValue {
		return fmt.Errorf("the value %.20q... has %d bytes; the limit is %d", value, len(value), MaxValue)
	}
	if IsPlain(value) {
		return nil
	}
	if !utf8.ValidString(value) {
		return fmt.Errorf("the value %q is not UTF-8; convert it", value)
	}
	for _, r := range value {
		if unicode.IsControl(r) {
			return fmt.Errorf("the value %q has the control character %U; remove it", value, r)
		}
	}
	return nil
}
