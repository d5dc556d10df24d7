package foreign

import "context"

// A Class is one of a library's locks or elections.
type Class string

// The classes.
const (
	// Mutex is Curator's InterProcessMutex, or kazoo's Lock.
	Mutex     Class = "mutex"
	ReadLock  Class = "read"
	WriteLock Class = "write"
	// Election is Curator's LeaderSelector, or kazoo's Election.
	Election Class = "election"
	// Latch is Curator's LeaderLatch.
	Latch Class = "latch"
	// RevocableMutex is Curator's InterProcessMutex after makeRevocable.
	RevocableMutex Class = "revocable"
)

// A Holder has a lock, or leads, in the other library.
type Holder struct {
	process *Process
	handle  string
}

// Acquire waits for the lock or the lead at path, a whole ZooKeeper path. Others
// see the contender as id. If ctx ends, it stays in line and lets go at its turn.
func (p *Process) Acquire(ctx context.Context, class Class, path, id string) (*Holder, error) {
	h := &Holder{p, p.nextNumber()}
	if _, err := p.Call(ctx, "acquire", h.handle, string(class), path, id); err != nil {
		p.send("release", h.handle)
		return nil, err
	}
	return h, nil
}

// Release gives up the lock or the lead.
func (h *Holder) Release(ctx context.Context) error {
	_, err := h.process.Call(ctx, "release", h.handle)
	return err
}

// AwaitRevocation returns once the listener of a [RevocableMutex] has been called.
func (h *Holder) AwaitRevocation(ctx context.Context) error {
	_, err := h.process.Call(ctx, "await-revocation", h.handle)
	return err
}
