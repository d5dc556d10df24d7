package coord

import (
	"context"
	"iter"
)

// A Registry lists the live instances of services.
type Registry interface {
	// Register lists inst until Deregister or the end of the process, and lists
	// it again after a lost session. It supersedes an earlier one of its ID.
	Register(ctx context.Context, service string, inst Instance) (Registration, error)
	// Instances are sorted by ID.
	Instances(ctx context.Context, service string) ([]Instance, error)
	// Watch yields the present set and then each new one. After its own client
	// was disconnected it waits one ttl before it reports removals, so that the
	// instances have time to heal. An error is its last item.
	Watch(ctx context.Context, service string) iter.Seq2[[]Instance, error]
	// Services lists, in order, those that have an instance.
	Services(ctx context.Context) ([]string, error)
}

// An Instance is one server of a service. Register makes up an ID if it has none.
type Instance struct {
	ID, Addr string
	Meta     map[string]string
}

// A Registration keeps an Instance listed.
type Registration interface {
	ID() string
	// Context ends when the registration stops healing, with the cause
	// [ErrReleased], [ErrSuperseded], [ErrDenied] or [ErrClosed].
	Context() context.Context
	// Update replaces the address and metadata. inst.ID is empty or unchanged.
	Update(ctx context.Context, inst Instance) error
	// Deregister removes the instance. If it fails, the client finishes the job
	// in the background. A superseded registration removes nothing.
	Deregister(ctx context.Context) error
}
