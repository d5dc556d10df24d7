package flow

import (
	"sync"
	"time"
)

// rest is how long a goroutine waits for more work, at least, and half of how long at most.
const rest = 10 * time.Millisecond

// A Crew owns goroutines. It uses each again while there is work, because a
// new one must grow its stack several times for each call of a store's client.
type Crew struct {
	jobs       chan func()
	dismissed  chan struct{}
	mu         sync.RWMutex
	dismiss    sync.Once
	goroutines sync.WaitGroup
}

// NewCrew has no goroutine yet.
func NewCrew() *Crew { return &Crew{jobs: make(chan func()), dismissed: make(chan struct{})} }

// Go runs job at once, on another goroutine. Wait covers it, unless Wait has been called.
func (c *Crew) Go(job func()) {
	select {
	case c.jobs <- job:
		return
	default:
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	select {
	case <-c.dismissed:
		go job()
	default:
		c.goroutines.Go(func() { c.work(job) })
	}
}

func (c *Crew) work(job func()) {
	job()
	timer := time.NewTimer(rest)
	defer timer.Stop()
	for worked := false; ; {
		select {
		case job = <-c.jobs:
			job()
			worked = true
		case <-timer.C:
			if !worked {
				return
			}
			worked = false
			timer.Reset(rest)
		case <-c.dismissed:
			return
		}
	}
}

// Wait returns when all jobs have. The caller has told them to.
func (c *Crew) Wait() {
	c.mu.Lock()
	c.dismiss.Do(func() { close(c.dismissed) })
	c.mu.Unlock()
	c.goroutines.Wait()
}
