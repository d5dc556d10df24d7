package coord

import (
	"context"
	"iter"
	"time"
)

// A Queue keeps items in the store until they are acknowledged. Take picks the
// most urgent of those that are ready, and among equals the oldest. No other
// consumer gets that item unless this one nacks it or dies, which returns it to
// where it stood.
type Queue interface {
	Put(ctx context.Context, body []byte, opts ...PutOption) error
	// PutAll puts bodies in order. A count of n means that bodies[:n] are stored.
	// With [ErrUnknownOutcome], some of the next ones may be in as well.
	PutAll(ctx context.Context, bodies [][]byte, opts ...PutOption) (int, error)
	// Take waits for an item.
	Take(ctx context.Context) (Delivery, error)
	// TakeUpTo waits for one item and adds those that are ready, up to n. It stops
	// early at 10,000 items, or soon after 32 MiB.
	TakeUpTo(ctx context.Context, n int) ([]Delivery, error)
	// AckAll acknowledges each of ds that it can, and reports those it cannot.
	AckAll(ctx context.Context, ds []Delivery) error
	// Stats reads the whole queue's names, so its cost grows with the backlog.
	Stats(ctx context.Context) (QueueStats, error)
	// Dead yields the buried items, oldest Put first.
	Dead(ctx context.Context) iter.Seq2[DeadItem, error]
	// Redrive puts buried items at the end of the line with their attempts
	// reset: all of them if no ID is given. An unknown ID is [ErrNotFound].
	Redrive(ctx context.Context, ids ...string) error
}

// A Delivery is an item that has been taken. The first Ack or Nack decides its
// fate: if that call's context ends, the client goes on with it in the
// background. Repeating the call gives its result; the other gives [ErrReleased].
type Delivery interface {
	// ID is the same on each attempt.
	ID() string
	Body() []byte
	// Attempt counts from 1. It rises when the item is taken, so a crash counts.
	Attempt() int
	// Context ends as a [Hold]'s does.
	Context() context.Context
	// Ack removes the item. It returns [ErrLost] if the item is no longer this
	// consumer's.
	Ack(ctx context.Context) error
	// Nack hands the item back.
	Nack(ctx context.Context, opts ...NackOption) error
}

// QueueStats counts a queue's items by state.
type QueueStats struct {
	Ready, Taken, Delayed, Dead int
}

// A DeadItem was buried, or ran out of attempts.
type DeadItem struct {
	ID       string
	Body     []byte
	Attempts int
	Reason   string
}

// QueueOptions are a consumer's settings. They are not stored with the queue.
type QueueOptions struct {
	MaxAttempts int
	AckTimeout  time.Duration
}

// A QueueOption changes [QueueOptions].
type QueueOption func(*QueueOptions)

// NewQueueOptions applies opts to the defaults.
func NewQueueOptions(opts ...QueueOption) QueueOptions { return applied[QueueOptions](opts) }

// MaxAttempts buries an item after n attempts. The default, 0, is no limit.
func MaxAttempts(n int) QueueOption { return func(o *QueueOptions) { o.MaxAttempts = n } }

// AckTimeout ends a Delivery with [ErrLost], and hands its item back, if it has
// no Ack or Nack within d. The default, 0, is no limit.
func AckTimeout(d time.Duration) QueueOption { return func(o *QueueOptions) { o.AckTimeout = d } }

// PutOptions are the settings of a Put.
type PutOptions struct {
	Priority int
	Delay    time.Duration
	While    []Hold
}

// A PutOption is [Priority], [Delay] or [While].
type PutOption interface{ applyToPut(*PutOptions) }

// NewPutOptions applies opts to the defaults.
func NewPutOptions(opts ...PutOption) PutOptions {
	var settings PutOptions
	for _, opt := range opts {
		opt.applyToPut(&settings)
	}
	return settings
}

type putOption func(*PutOptions)

func (f putOption) applyToPut(o *PutOptions) { f(o) }

// Priority orders ready items: the lowest number goes first, as in ZooKeeper's
// and etcd's recipes. The default is 0, and the range is ±[MaxPriority].
func Priority(p int) PutOption { return putOption(func(o *PutOptions) { o.Priority = p }) }

// Delay keeps an item back for d, by the clients' clocks. It keeps its place.
func Delay(d time.Duration) PutOption { return putOption(func(o *PutOptions) { o.Delay = d }) }

// NackOptions are the settings of a Nack.
type NackOptions struct {
	After     time.Duration
	Uncounted bool
	Bury      bool
	Reason    string
}

// A NackOption changes [NackOptions].
type NackOption func(*NackOptions)

// NewNackOptions applies opts to the defaults.
func NewNackOptions(opts ...NackOption) NackOptions { return applied[NackOptions](opts) }

// After keeps the item back for d.
func After(d time.Duration) NackOption { return func(o *NackOptions) { o.After = d } }

// Uncounted leaves this attempt out of the item's count.
func Uncounted() NackOption { return func(o *NackOptions) { o.Uncounted = true } }

// Bury moves the item to the dead letters. The first 4 KiB of reason are kept.
func Bury(reason string) NackOption {
	return func(o *NackOptions) { o.Bury, o.Reason = true, reason }
}
