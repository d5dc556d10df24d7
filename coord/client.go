// Package coord holds coordkit's interfaces: locks, elections, queues,
// configuration, service discovery and IDs that mean the same on every store.
// It imports only the standard library, so a library can accept a [Lock]
// without linking a store's client. Get a [Client] from coordkit.Open.
//
// What is not promised: no lock can stop a process that was paused from acting
// once more before it looks at its [Hold]. Give [Hold.Token] to the resource
// that the lock guards, or write under [While].
//
// Every call returns promptly when its context ends, and until then rides out
// disconnects and lost sessions. A context bounds the call alone, never what
// the call returned. An error from a write means that it was not applied,
// unless the error is [ErrUnknownOutcome]. All values are safe for concurrent
// use. docs/promises.md has the full list of promises.
package coord

// A Client gives out the recipes of one root in one store. It outlives its
// sessions: when one is lost it makes another.
//
// Names are any non-empty UTF-8 up to [MaxName] bytes. Different names, or
// different recipes of one name, never meet. A bad name or option is reported,
// as [ErrInvalid], by the calls on the value that is returned.
//
// Methods may be added to Client: wrap one by embedding it.
type Client interface {
	// Lock is first come, first served, unless [Unfair] is given.
	Lock(name string, opts ...LockOption) Lock
	// Locks takes up to [MaxLocks] of Lock's locks as one, all or nothing. It
	// joins all their lines in one write, so callers cannot deadlock, in
	// whatever order they list the names.
	Locks(names ...string) Lock
	// Election is first come, first served, unless [Unfair] is given.
	Election(name string, opts ...LockOption) Election
	// RWLock is always fair: [Unfair] is ErrInvalid.
	RWLock(name string, opts ...LockOption) RWLock
	// Semaphore admits up to permits holders, in order of arrival. A caller
	// that finds others with another number of permits gets ErrInvalid, and so
	// does [Unfair].
	Semaphore(name string, permits int, opts ...LockOption) Lock
	TurnQueue(name string) TurnQueue
	Queue(name string, opts ...QueueOption) Queue
	Config() ConfigWatch
	Registry() Registry
	IDGen(name string, opts ...IDOption) IDGen

	// Space returns a view with names of its own, which never meet those of
	// this Client or of another Space. It is for building recipes out of these
	// ones. The view shares the session; its Close does nothing.
	Space(name string) Client
	Admin() Admin

	// Close gives up all Holds, deliveries and registrations at once, and ends
	// waiting calls with [ErrClosed]. It returns within the session's ttl even
	// on a dead network, and leaves no goroutine.
	Close() error
}
