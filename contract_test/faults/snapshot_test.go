package faults

import (
	"bytes"
	"encoding/binary"
	"hash/adler32"
	"maps"
	"slices"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/testserver"
)

// A snapshot is the state that a ZooKeeper server starts from, by path. It gives counters that would take days to reach.
type snapshot map[string]znode

type znode struct {
	data []byte
	// sequence is the number that the next child gets.
	version, sequence int32
}

func (s snapshot) add(path string, n znode) {
	for s[path] = n; path != ""; {
		path = backend.Parent(path)
		if _, known := s[path]; !known {
			s[path] = znode{}
		}
	}
}

// file follows FileSnap.serialize: a header, the sessions, the ACLs, the nodes with parents first, and a checksum.
func (s snapshot) file() testserver.Option {
	const format, openACL, zxid = int32(2), int64(-1), int64(1)
	s.add("/zookeeper/config", znode{})
	s.add("/zookeeper/quota", znode{})
	var out bytes.Buffer
	write := func(values ...any) {
		for _, v := range values {
			_ = binary.Write(&out, binary.BigEndian, v) // all have a fixed size
		}
	}
	text := func(b []byte) { write(int32(len(b)), b) }
	write([]byte("ZKSN"), format, int64(-1), int32(0), int32(0))
	for _, path := range slices.Sorted(maps.Keys(s)) {
		n := s[path]
		text([]byte(path))
		text(n.data)
		// czxid, mzxid, ctime, mtime, version, cversion, aversion, ephemeralOwner, pzxid
		write(openACL, zxid, zxid, int64(0), int64(0), n.version, n.sequence, int32(0), int64(0), zxid)
	}
	text([]byte("/"))
	write(int64(adler32.Checksum(out.Bytes())))
	text([]byte("/"))
	return testserver.WithFile("/data/version-2/snapshot.10", out.Bytes())
}
