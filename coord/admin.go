package coord

import "context"

// Admin is the operator's view of a root.
type Admin interface {
	// Status describes all that is called name, or everything if name is "". It
	// leaves out what is in a Space.
	Status(ctx context.Context, name string) (Status, error)
	// AskToRelease tells a holder that somebody wants it to give up: see
	// [AskedToRelease]. It returns [ErrNotFound] if the contender does not hold.
	AskToRelease(ctx context.Context, contenderID string) error
	// Evict removes a contender, never a successor. A holder learns of it only
	// after the next one may have started. It returns [ErrNotFound] if the
	// contender has gone.
	Evict(ctx context.Context, contenderID string) error
	// RaiseFloor makes all later tokens, versions and IDs greater than n. Use it
	// after the store was wiped or restored from a backup.
	RaiseFloor(ctx context.Context, n int64) error
}

// Status is what is going on under a root. Each list is sorted by name.
type Status struct {
	Lines    []LineStatus
	Queues   []QueueStatus
	Services []ServiceStatus
}

// LineStatus is a lock, or the like, that has contenders.
type LineStatus struct {
	// Recipe is "lock", "rwlock", "semaphore", "election" or "turn".
	Recipe     string
	Name       string
	Contenders []Contender
	// Leader is set for an election.
	Leader Leader
}

// QueueStatus is a queue that has been put to.
type QueueStatus struct {
	Name string
	QueueStats
}

// ServiceStatus is a service that has instances.
type ServiceStatus struct {
	Name      string
	Instances []Instance
}
