package coord

import "context"

// Polled is for implementers of Hold. It returns a context that calls poll
// before it answers Err or Done, and poll may end ctx. A process that wakes
// from a pause thus learns of a loss before its timers have had a turn.
func Polled(ctx context.Context, poll func()) context.Context {
	return &polled{ctx, poll}
}

type polled struct {
	context.Context
	poll func()
}

func (p *polled) Err() error {
	p.poll()
	return p.Context.Err()
}

func (p *polled) Done() <-chan struct{} {
	p.poll()
	return p.Context.Done()
}
