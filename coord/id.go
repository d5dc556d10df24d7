package coord

import "context"

// An IDGen gives positive IDs that never repeat. By default each is greater
// than every ID returned, anywhere, before the call began. There are wide gaps.
type IDGen interface {
	Next(ctx context.Context) (int64, error)
}

// IDOptions are the settings of an IDGen.
type IDOptions struct {
	// Blocks says whether Block was given.
	Blocks bool
	Block  int
}

// An IDOption changes [IDOptions].
type IDOption func(*IDOptions)

// NewIDOptions applies opts to the defaults.
func NewIDOptions(opts ...IDOption) IDOptions { return applied[IDOptions](opts) }

// Block keeps at least n IDs in reserve and serves them from memory. They rise
// within one IDGen, but have no order between IDGens.
func Block(n int) IDOption { return func(o *IDOptions) { o.Blocks, o.Block = true, n } }
