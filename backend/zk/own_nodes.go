package zk

import (
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/go-zookeeper/zk"

	"github.com/coordkit/coordkit/backend"
)

// A write can check only a node's version, which starts again when the node is
// deleted and created again. So such a delete also writes to one of a few stripe
// nodes, chosen by its path, and a compare-and-swap checks that stripe too.
const stripeCount = 32

func (s *session) stripe(n uint32) string { return fmt.Sprintf("%s/deletes/%02d", s.cfg.Private, n) }

func (s *session) stripeOf(path string) string {
	return s.stripe(crc32.ChecksumIEEE([]byte(path)) % stripeCount)
}

// editionPath is written to by each write that readers must see whole. A reader
// that sees it move goes round again.
func (s *session) editionPath() string { return s.cfg.Private + "/edition" }

func (s *session) filler(path string) []byte {
	if backend.Parent(path) == s.cfg.Private {
		return s.cfg.Filler
	}
	return nil
}

// makeOwnNodes creates the edition last, as the sign that the rest is there.
func (s *session) makeOwnNodes(acl []zk.ACL) error {
	if _, err := s.makeFolder(s.cfg.Private+"/deletes", false, acl); err != nil {
		return err
	}
	create := func(path string) error {
		if _, err := s.zk.Create(path, s.filler(path), zk.FlagPersistent, acl); !errors.Is(err, zk.ErrNodeExists) {
			return err
		}
		return nil
	}
	if err := s.pipeline(stripeCount, func(i int) error { return create(s.stripe(uint32(i))) }); err != nil {
		return err
	}
	return create(s.editionPath())
}

// stripeVersion may be out of date, which only fails the write that checks it.
func (s *session) stripeVersion(stripe string) (int32, error) {
	s.mu.Lock()
	version, known := s.stripes[stripe]
	s.mu.Unlock()
	if known {
		return version, nil
	}
	_, stat, err := s.zk.Exists(stripe)
	if err != nil {
		return 0, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stripes[stripe] = stat.Version
	return stat.Version, nil
}

func (s *session) forgetStripes() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.stripes)
}
