// Package faults holds the tests that break the network, the servers and the client's process, on real ZooKeeper
// and etcd. docs/promises.md lists the cases and their results.
//
// By default each case runs once or twice. With COORDKIT_SOAK=1 they run their full counts, on etcd 3.4 too,
// and print what they measured.
package faults
