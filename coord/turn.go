package coord

import "context"

// A TurnQueue splits a fair lock's Acquire in two: Join fixes the caller's
// position, and [Place.Wait] blocks until it has reached the front.
type TurnQueue interface {
	Join(ctx context.Context) (Place, error)
}

// A Place in a TurnQueue lasts until Leave, the Release of its Hold, or the end
// of its session. After that its calls return [ErrReleased] or [ErrLost].
type Place interface {
	// Ahead counts the places before this one.
	Ahead(ctx context.Context) (int, error)
	// Wait returns when it is this place's turn, with the same Hold each time.
	// The end of ctx stops the wait, but only Leave gives up the place.
	Wait(ctx context.Context) (Hold, error)
	// Leave gives up the place, and the turn if it has come.
	Leave(ctx context.Context) error
}
