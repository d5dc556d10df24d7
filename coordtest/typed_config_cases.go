package coordtest

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/stretchr/testify/assert"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/patterns"
)

func typedConfigCases() []Case {
	return about("TypedConfig",
		plain(Basics, "a bad value is reported and not applied", typedConfigKeepsTheLastGood),
		plain(Close, "it outlives its context but not its client", typedConfigCloses),
		withFaults(WatchesConverge, "it catches up after an expiry", typedConfigExpires),
	)
}

type poolSize struct{ Size int }

func (t *trial) watchSize(ctx context.Context, c coord.Client, reports *atomic.Int64) *patterns.TypedConfig[poolSize] {
	config := must(patterns.WatchConfig(ctx, c.Config(), contested, patterns.ConfigOptions[poolSize]{
		Check: func(p poolSize) error {
			if p.Size < 1 {
				return errors.New("too small")
			}
			return nil
		},
		OnError: func(error) { reports.Add(1) },
	}))
	t.atEnd(config.Close)
	return config
}

func (t *trial) sizeReaches(config *patterns.TypedConfig[poolSize], size int) {
	t.eventually(func(a *assert.Assertions) { a.Equal(size, config.Value().Size) })
	t.NoError(config.Err())
}

func typedConfigKeepsTheLastGood(t *trial) {
	writer := t.client("a").Config()
	t.set(writer, contested, `{"size": 1}`)
	var reports atomic.Int64
	config := t.watchSize(t.ctx, t.client("b"), &reports)
	t.Equal(1, config.Value().Size)

	keeps := func(reported int, why error) {
		t.eventually(func(a *assert.Assertions) { a.EqualValues(reported, reports.Load()) })
		t.ErrorIs(config.Err(), why)
		t.Equal(1, config.Value().Size)
	}
	t.set(writer, contested, `{"size": 2`)
	keeps(1, coord.ErrInvalid)
	t.set(writer, contested, `{"size": -2}`)
	keeps(2, coord.ErrInvalid)
	t.NoError(writer.Delete(t.ctx, contested))
	keeps(3, coord.ErrNotFound)
	t.set(writer, contested, "\ufeff{\"size\": 3}\r\n")
	t.sizeReaches(config, 3)
}

func typedConfigCloses(t *trial) {
	c := t.client("a")
	t.set(c.Config(), contested, `{"size": 1}`)
	ctx, cancel := context.WithCancel(t.ctx)
	defer cancel()
	config := t.watchSize(ctx, c, new(atomic.Int64))
	cancel()
	t.set(c.Config(), contested, `{"size": 2}`)
	t.sizeReaches(config, 2)

	t.NoError(c.Close())
	t.eventually(func(a *assert.Assertions) { a.ErrorIs(config.Err(), coord.ErrClosed) })
	t.Equal(2, config.Value().Size)
}

func typedConfigExpires(t *trial) {
	a, b := t.client("a"), t.faultyClient("b")
	t.set(a.Config(), contested, `{"size": 1}`)
	var reports atomic.Int64
	config := t.watchSize(t.ctx, b, &reports)
	t.cutUntilExpired(b, a)
	t.set(a.Config(), contested, `{"size": 2}`)
	t.Equal(1, config.Value().Size)
	t.heal(b)
	t.sizeReaches(config, 2)
	t.Zero(reports.Load())
}
