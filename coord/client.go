// Package coord holds coordkit's interfaces: locks, elections, queues,
// configuration, service discovery and IDs that mean the same on every store.
// It imports only the standard library, so a library can accept a [Lock]
// without linking a store's client. Get a [Client] from coordkit.Open.
//
// What is not promised: no lock can stop a process that was paused from acting
// once more before it looks at its [Hold]. Give [Hold.Token] to the resource
// that the lock guards, or write under [While].
//
// A call keeps trying through network failures and expired sessions, and stops
// soon after its context has ended. What it returned does not depend on that
// context. An error from a write means that it was not applied, unless the
// error is [ErrUnknownOutcome]. All values are safe for concurrent use.
// docs/promises.md has the full list of promises.
package coord

// A Client gives out the recipes of one root in one store. It replaces a lost
// session by itself, so one Client serves for the life of a program.
//
// A name is 1 to [MaxName] bytes of UTF-8. Each kind of recipe has names of its
// own, so Lock("a") has nothing to do with Election("a"). A bad name or option
// is reported, as [ErrInvalid], by the calls on the value that is returned.
//
// This interface can grow, so a wrapper should embed the Client that it wraps.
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
	// waiting calls with [ErrClosed]. It stops the client's goroutines, and
	// takes at most the session's ttl even if the store is out of reach.
	Close() error
}
