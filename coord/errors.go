package coord

import "errors"

// Errors, for [errors.Is].
var (
	// ErrHeld means that TryAcquire would have had to wait.
	ErrHeld = errors.New("held by another")
	// ErrLost means that a Hold, Place or Delivery no longer stands, or cannot
	// be known to.
	ErrLost = errors.New("hold lost")
	// ErrReleased means that its owner gave it up.
	ErrReleased = errors.New("released")
	// ErrSuperseded means that a newer registration took the instance's ID.
	ErrSuperseded = errors.New("superseded by a newer registration")
	// ErrNotFound means that there is no such key, leader, item or contender.
	ErrNotFound = errors.New("not found")
	// ErrConflict means that a Condition did not hold.
	ErrConflict = errors.New("condition not met")
	// ErrInvalid means that the input is bad or past a limit. Nothing changed.
	ErrInvalid = errors.New("invalid")
	// ErrDenied means that the store refused the credentials or the access, or
	// that a migration has shut this client out of the root.
	ErrDenied = errors.New("denied")
	// ErrClosed means that the Client was closed.
	ErrClosed = errors.New("client closed")
	// ErrUnknownOutcome means that a write may or may not have been applied. It
	// also wraps the reason: the context's error, ErrLost or ErrClosed.
	ErrUnknownOutcome = errors.New("outcome unknown")
)
