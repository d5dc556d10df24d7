package history

import (
	"context"
	"errors"
)

// A Workload is one recipe's workers and checks.
type Workload string

// The workloads.
const (
	Config         Workload = "config"
	Lock           Workload = "lock"
	UnfairLock     Workload = "unfair-lock"
	RWLock         Workload = "rwlock"
	Semaphore      Workload = "semaphore"
	Election       Workload = "election"
	UnfairElection Workload = "unfair-election"
	Turn           Workload = "turn"
	Queue          Workload = "queue"
	Registry       Workload = "registry"
	IDs            Workload = "ids"
)

// Workloads lists them all.
func Workloads() []Workload {
	return []Workload{Config, Lock, UnfairLock, RWLock, Semaphore, Election, UnfairElection, Turn, Queue, Registry, IDs}
}

// The ways in which a round can fail, for errors.Is.
var (
	ErrHolders      = errors.New("holds overlap, or their tokens are out of order")
	ErrFence        = errors.New("a write got past its fence")
	ErrConfig       = errors.New("config is not linearizable")
	ErrOutcome      = errors.New("a write did not happen once, as reported")
	ErrIDs          = errors.New("IDs repeat or are out of order")
	ErrQueue        = errors.New("an item is lost, or is out when it should not be")
	ErrWatch        = errors.New("a watch shows what never was, or goes backwards")
	ErrNotConverged = errors.New("no convergence after the faults")
	ErrUnexpected   = errors.New("a call gave a result that no fault explains")
	ErrUndecided    = errors.New("the checker ran out of time")
)

// A trial is one workload in one round.
type trial interface {
	// join starts a client's workers and watchers.
	join(m *member)
	// settle is called after the faults and the workers have stopped, until it
	// finds everything at rest.
	settle(ctx context.Context, m *member) error
	// check reads the record, once nothing else does.
	check()
}

func newTrial(s scope) trial {
	switch s.workload {
	case Config:
		return newConfigTrial(s)
	case Queue:
		return newQueueTrial(s)
	case Registry:
		return &registryTrial{scope: s}
	case IDs:
		return &idTrial{scope: s, issued: map[int64]bool{}}
	}
	return newLineTrial(s)
}
