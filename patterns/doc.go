// Package patterns has the recipes that need only coord's interfaces: [Barrier],
// [DoubleBarrier], [Counter], two-phase commit ([Transaction]), a worker [Pool]
// and [TypedConfig]. They work on any coord.Client, so on every store and during
// a migration.
//
// What is not promised: a death is noticed only when the dead client's session
// ends, up to a ttl later, and nobody can notice the death of a participant that
// has not yet arrived. Bound that wait with a context.
//
// Names follow coord's rules, and a bad one is reported as coord.ErrInvalid by
// the calls on the value that is returned. Each kind has a space of its own, so
// its names never meet another kind's or the application's. All values are safe
// for concurrent use.
package patterns
