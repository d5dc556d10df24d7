package workload

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"sync/atomic"
	"time"
)

func ownLocks(ctx context.Context, t *trial) error {
	locks := make([]Acquire, t.Workers)
	expect := func(ctx context.Context, worker, want int) error {
		n, err := t.clientOf(worker).Contenders(ctx, strconv.Itoa(worker))
		if err == nil && n != want {
			err = fmt.Errorf("lock %d has %d contenders, want %d", worker, n, want)
		}
		return err
	}
	err := Each(t.Workers, func(i int) (err error) {
		if t.Batch > 1 {
			locks[i], err = t.clientOf(i).(Bulk).Locks(ctx, t.Batch)
		} else {
			locks[i], err = t.clientOf(i).Lock(ctx, strconv.Itoa(i))
		}
		return err
	})
	if err != nil {
		return err
	}
	t.verify = func(ctx context.Context) error {
		return Each(t.Workers, func(i int) error {
			release, err := locks[i](ctx)
			if err != nil {
				return err
			}
			return errors.Join(expect(ctx, i, 1), release(ctx), expect(ctx, i, 0))
		})
	}
	return t.repeat(t.Workers, func(ctx context.Context, i int) (int, error) {
		release, err := locks[i](ctx)
		if err != nil {
			return 0, err
		}
		return max(t.Batch, 1), release(ctx)
	})
}

var errTwoHolders = errors.New("two workers held one lock")

const lockName = "one"

func oneLock(ctx context.Context, t *trial) error {
	locks, inLine, err := contenders(ctx, t)
	if err != nil {
		return err
	}
	var held atomic.Bool
	grants := make([]atomic.Int64, len(locks))
	t.parkers = 1
	for i, acquire := range locks {
		t.spawn(func(ctx context.Context) error {
			for {
				release, err := acquire(ctx)
				if err != nil {
					return err
				}
				if held.Swap(true) {
					return errTwoHolders
				}
				grants[i].Add(1)
				runtime.Gosched() // lets a second holder show itself
				if !t.count(1) {
					return nil
				}
				held.Store(false)
				if err := release(ctx); err != nil {
					return err
				}
			}
		})
	}
	t.verify = func(context.Context) error { return checkShare(grants) }
	for n := 0; n < inLine; {
		if err := t.sleep(20 * time.Millisecond); err != nil {
			return err
		}
		if n, err = t.clients[0].Contenders(ctx, lockName); err != nil {
			return err
		}
	}
	_, err = t.awaitRest()
	return err
}

// contenders has the rival last, if there is one. inLine of them show in the store.
func contenders(ctx context.Context, t *trial) (locks []Acquire, inLine int, err error) {
	distinct := t.Workers
	if t.Gated {
		distinct = t.Clients
	}
	locks = make([]Acquire, t.Workers)
	err = Each(distinct, func(i int) (err error) {
		if locks[i], err = t.clientOf(i).Lock(ctx, lockName); t.Gated {
			locks[i] = gated(locks[i])
		}
		return err
	})
	for i := range locks {
		locks[i] = locks[i%distinct]
	}
	if err != nil || t.Kind != SharedLock {
		return locks, distinct, err
	}
	rival, err := t.clients[t.Clients].Lock(ctx, lockName)
	return append(locks, rival), distinct + 1, err
}

func gated(acquire Acquire) Acquire {
	gate := make(chan struct{}, 1)
	return func(ctx context.Context) (Release, error) {
		select {
		case gate <- struct{}{}:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		release, err := acquire(ctx)
		return func(ctx context.Context) error {
			defer func() { <-gate }()
			return release(ctx)
		}, err
	}
}

// checkShare fails if a contender got less than a quarter of an even share.
func checkShare(grants []atomic.Int64) error {
	var total int64
	for i := range grants {
		total += grants[i].Load()
	}
	for i := range grants {
		if got := grants[i].Load(); got < total/int64(4*len(grants)) {
			return fmt.Errorf("contender %d of %d was starved: it got %d of %d turns", i, len(grants), got, total)
		}
	}
	return nil
}
