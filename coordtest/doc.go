// Package coordtest has two tools for tests.
//
// A [Sim] is a store in memory whose faults are under a test's control. Use it
// to see what your code does when it loses a lock or its network.
//
// The contract suite checks that an implementation keeps coordkit's promises.
// Describe a backend.Store with [ForStore], or anything else that gives
// coord.Clients with a [Target]. Then call [Run] or [RunSynctest] in a test, or
// [Check] in a program.
package coordtest
