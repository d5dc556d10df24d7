package coordtest

import (
	"sync"

	"github.com/coordkit/coordkit/coord"
)

// A census knows the Holds of a lock that admits several at once.
type census struct {
	mu      sync.Mutex
	holders []holder
}

type holder struct {
	hold   coord.Hold
	writes bool
}

// enter adds h and counts the live Holds, h included.
func (c *census) enter(t *trial, h coord.Hold, writes bool) (writers, total int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, other := range c.holders {
		t.NotEqual(other.hold.Token(), h.Token(), "a token was repeated")
		if writes || other.writes {
			t.Greater(h.Token(), other.hold.Token(), "a token did not rise")
		}
	}
	c.holders = append(c.holders, holder{h, writes})
	for _, other := range c.holders {
		if other.hold.Context().Err() == nil {
			total++
			if other.writes {
				writers++
			}
		}
	}
	return writers, total
}
