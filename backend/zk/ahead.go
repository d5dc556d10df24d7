package zk

import (
	"errors"
	"hash/maphash"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/internal/recent"
)

// A multi cannot make a container, and finding one missing costs two more round
// trips. So a folder that the session has not appended to of late is created just
// ahead of the multi, on the chance that it is needed.

// newRecentFolders forgets a folder well before the server's round of reaping, once a minute.
func newRecentFolders() recent.Map[uint64, struct{}] {
	return recent.Map[uint64, struct{}]{Size: 1 << 15, Age: 10 * time.Second}
}

var folderSeed = maphash.MakeSeed()

// useFolder reports whether the folder has been used of late.
func (s *session) useFolder(folder string) bool {
	key := maphash.String(folderSeed, folder)
	s.mu.Lock()
	defer s.mu.Unlock()
	_, used := s.recentFolders.Take(key)
	s.recentFolders.Put(key, struct{}{})
	return used
}

func (c *commit) goesAhead(op backend.Op) bool {
	return op.Kind == backend.Append && !op.Nested && op.Keep == 0 && len(backend.Parent(op.Path)) > len(c.cfg.Root)
}

// folderMissing has all folders go ahead from now on. The server reaps one every
// few milliseconds, so any made a round trip earlier could be gone again.
func (c *commit) folderMissing(p plan, at int) error {
	first := !c.allAhead
	if c.allAhead = true; first && !c.aheadFailed && c.goesAhead(c.txn.Ops[p.opOf[at]]) {
		return nil
	}
	return c.makeFolders(p, at)
}

// makeAhead returns once its requests are on the wire. The wait is for their replies.
func (c *commit) makeAhead() (wait func()) {
	var waits []func()
	last := ""
	for _, op := range c.txn.Ops {
		folder := backend.Parent(op.Path)
		if !c.goesAhead(op) || folder == last {
			continue
		}
		if last = folder; c.useFolder(folder) && !c.allAhead {
			continue
		}
		var err error
		replied := c.containers.sendAhead(c.crew, func() { err = c.createContainer(folder, c.acl) })
		waits = append(waits, func() {
			if replied(); err == nil {
				c.made = append(c.made, folder)
			} else if !errors.Is(err, zk.ErrNodeExists) {
				c.aheadFailed = true
			}
		})
	}
	return func() {
		for _, wait := range waits {
			wait()
		}
	}
}
