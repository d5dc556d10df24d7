package patterns

import (
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/coordkit/coordkit/coord"
)

// Errors, for [errors.Is], beside those of package coord.
var (
	// ErrBroken means that somebody whom a barrier waited for died or gave up.
	ErrBroken = errors.New("barrier broken: a participant died or gave up")
	// ErrOverflow means that a sum does not fit a Counter. Nothing changed.
	ErrOverflow = errors.New("64-bit overflow")
)

// failed says what was being done, and to which name.
func failed(doing, name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %.100q: %w", doing, name, err)
}

func unknown(reason error) error { return fmt.Errorf("%w: %w", coord.ErrUnknownOutcome, reason) }

// guarded turns a panic in a user's function into an error.
func guarded(fn func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &PanicError{value, debug.Stack()}
		}
	}()
	return fn()
}

// A PanicError is a panic in a Pool's handler, or in a TypedConfig's codec or check.
type PanicError struct {
	Value any
	Stack []byte
}

func (e *PanicError) Error() string { return fmt.Sprintf("panic: %v\n%s", e.Value, e.Stack) }
