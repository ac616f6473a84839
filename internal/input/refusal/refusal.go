// Package refusal is the error that Berth gives when it declines a request.
// A refusal changes nothing, and its class lets each interface pick a status.
package refusal

import (
	"errors"
	"fmt"
)

// Class says why a request was declined.
type Class int

// The classes of refusal. The zero Class means that an error is no refusal.
const (
	Invalid  Class = iota + 1 // the request is wrong whatever the state
	NotFound                  // it names something that does not exist
	Conflict                  // it clashes with the present state
	Denied                    // the caller may not do it
	TooLarge                  // it is past a stated limit
)

type refusal struct {
	class Class
	err   error
}

func (r *refusal) Error() string { return r.err.Error() }
func (r *refusal) Unwrap() error { return r.err }

// New makes a refusal. The message names the thing, the cause and the mend.
func New(class Class, format string, args ...any) error {
	return &refusal{class, fmt.Errorf(format, args...)}
}

// ClassOf returns the class of the refusal in err's chain, or zero.
func ClassOf(err error) Class {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.class
	}
	return 0
}

// fieldFault adds nothing to the text of its error.
type fieldFault struct {
	error
	field string
}

func (f *fieldFault) Unwrap() error { return f.error }

// Blame marks an error as being about one field of a request, so that a form can show it there.
func Blame(field string, err error) error { return &fieldFault{err, field} }

// BlamedField returns the field that an error in err's chain is about, or "".
func BlamedField(err error) string {
	if f, ok := errors.AsType[*fieldFault](err); ok {
		return f.field
	}
	return ""
}
