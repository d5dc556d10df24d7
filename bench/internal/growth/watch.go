package growth

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"

	"github.com/coordkit/coordkit/bench/internal/workload"
	"github.com/coordkit/coordkit/coord"
)

const timedChanges = 20

// pair opens the client that writes and the one that is measured.
func (p *probe) pair(ctx context.Context) (writer, reader coord.Client, err error) {
	if writer, err = p.open(ctx, p.Direct); err == nil {
		reader, err = p.open(ctx, p.Metered)
	}
	return writer, reader, err
}

// watching notes the cost of a watch's first item, which has size entries, and returns
// a function that waits for the next item and checks its length.
func watching[T any](p *probe, watch iter.Seq2[[]T, error], size int) (expect func(int) error, stop func(), err error) {
	next, stop := iter.Pull2(watch)
	expect = func(want int) error {
		entries, err, _ := next()
		if err == nil && len(entries) != want {
			err = fmt.Errorf("the watch gave %d entries, want %d", len(entries), want)
		}
		return err
	}
	err = p.once("the watch's first read", func() error { return expect(size) })
	return expect, stop, err
}

// weigh closes the reader and notes what that frees. By now the writer, which is in
// the same process, has stopped changing in size.
func (p *probe) weigh(reader coord.Client, stopWatch func()) error {
	with := liveMiB()
	stopWatch()
	err := reader.Close()
	p.note("the watch's memory", with-liveMiB(), "MiB")
	return err
}

// tree has folders of 1,000 keys.
func tree(ctx context.Context, p *probe, size int) error {
	writer, reader, err := p.pair(ctx)
	if err != nil {
		return err
	}
	key := func(i int) string { return fmt.Sprintf("tree/%d/%d", i%max(size/1000, 1), i) }
	for first := 0; first < size; first += coord.MaxOps {
		var ops []coord.Op
		for i := first; i < min(first+coord.MaxOps, size); i++ {
			ops = append(ops, coord.SetOp(key(i), workload.Item(i)))
		}
		if err := writer.Config().Apply(ctx, ops...); err != nil {
			return err
		}
	}
	err = p.once("List", func() error {
		entries, err := reader.Config().List(ctx, "tree")
		if err == nil && len(entries) != size {
			err = fmt.Errorf("listed %d keys, want %d", len(entries), size)
		}
		return err
	})
	if err != nil {
		return err
	}
	expect, stop, err := watching(p, reader.Config().WatchTree(ctx, "tree"), size)
	defer stop()
	set := func(i int) error {
		if _, err := writer.Config().Set(ctx, key(i), nil); err != nil {
			return err
		}
		return expect(1)
	}
	if err == nil {
		err = p.repeat("one changed key", timedChanges, func(i int) error { return set(i % size) })
	}
	if err != nil {
		return err
	}
	err = p.repeat("one new key", timedChanges, func(i int) error { return set(size + i) })
	return errors.Join(err, p.weigh(reader, stop))
}

func service(ctx context.Context, p *probe, size int) error {
	writer, reader, err := p.pair(ctx)
	if err != nil {
		return err
	}
	register := func(i int) (coord.Registration, error) {
		return writer.Registry().Register(ctx, "service", coord.Instance{ID: strconv.Itoa(i), Addr: "127.0.0.1:80"})
	}
	listed := make([]coord.Registration, size)
	err = p.once("registering", func() error {
		return workload.Each(size, func(i int) (err error) {
			listed[i], err = register(i)
			return err
		})
	})
	if err == nil { // a write through each registration, so that they have all settled
		err = workload.Each(size, func(i int) error { return listed[i].Update(ctx, coord.Instance{Addr: "127.0.0.1:81"}) })
	}
	if err != nil {
		return err
	}
	expect, stop, err := watching(p, reader.Registry().Watch(ctx, "service"), size)
	defer stop()
	if err == nil {
		err = p.repeat("one updated instance", timedChanges, func(i int) error {
			if err := listed[0].Update(ctx, coord.Instance{Addr: fmt.Sprint("127.0.0.1:", 1000+i)}); err != nil {
				return err
			}
			return expect(size)
		})
	}
	if err != nil {
		return err
	}
	err = p.repeat("one new instance", timedChanges, func(i int) error {
		if _, err := register(size + i); err != nil {
			return err
		}
		return expect(size + i + 1)
	})
	return errors.Join(err, p.weigh(reader, stop))
}

// watchers shows by a change's traffic whether they share one watch.
func watchers(ctx context.Context, p *probe, size int) error {
	writer, reader, err := p.pair(ctx)
	if err != nil {
		return err
	}
	before, seen := liveMiB(), make(chan int64, size)
	allSee := func(version int64) error {
		versions := make([]int64, size)
		for i := range versions {
			select {
			case versions[i] = <-seen:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if slices.Min(versions) != version || slices.Max(versions) != version {
			return fmt.Errorf("a watcher saw another version than %d", version)
		}
		return nil
	}
	err = p.once("starting them", func() error {
		for range size {
			p.spawn(func() error {
				for event, err := range reader.Config().Watch(ctx, "key") {
					if err != nil {
						return err
					}
					select {
					case seen <- event.Version:
					case <-ctx.Done():
					}
				}
				return nil
			})
		}
		return allSee(0)
	})
	if err != nil {
		return err
	}
	p.note("the watchers' memory", liveMiB()-before, "MiB")
	return p.repeat("one change, to all", timedChanges, func(i int) error {
		version, err := writer.Config().Set(ctx, "key", workload.Item(i))
		if err != nil {
			return err
		}
		return allSee(version)
	})
}
