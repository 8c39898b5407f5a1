// Package advice lets an error say what to do about it, in a way that doctor can show apart from the cause.
package advice

import (
	"errors"
	"strings"
)

// advised reads "cause; fix".
type advised struct {
	cause error
	fix   string
}

func (e *advised) Error() string { return e.cause.Error() + "; " + e.fix }
func (e *advised) Unwrap() error { return e.cause }

// With adds a fix to an error. An empty one adds nothing.
func With(cause error, fix string) error {
	if fix == "" {
		return cause
	}
	return &advised{cause, fix}
}

// Split returns an error's message without its fix, and the fix, which is empty if it has none.
func Split(err error) (cause, fix string) {
	if found, ok := errors.AsType[*advised](err); ok {
		return strings.Replace(err.Error(), found.Error(), found.cause.Error(), 1), found.fix
	}
	return err.Error(), ""
}
