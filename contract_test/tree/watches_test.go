package tree_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/faultproxy"
)

// watchedBy asks the server, with wchp, on which paths that begin with prefix a
// session has a data watch.
func (o *observer) watchedBy(session int64, prefix string) (paths []string) {
	conn := must(net.Dial("tcp", o.server.Endpoints()[0]))
	defer conn.Close()
	require.NoError(o, conn.SetDeadline(time.Now().Add(patience)))
	must(io.WriteString(conn, "wchp"))
	var watched string
	for _, field := range strings.Fields(string(must(io.ReadAll(conn)))) {
		// Each path is followed by its sessions.
		if id, isSession := strings.CutPrefix(field, "0x"); !isSession {
			watched = field
		} else if strings.HasPrefix(watched, o.root+prefix) && int64(must(strconv.ParseUint(id, 16, 64))) == session {
			paths = append(paths, watched[len(o.root):])
		}
	}
	slices.Sort(paths)
	return paths
}

// watches waits until the session's data watches below prefix are exactly want.
func (o *observer) watches(session int64, prefix string, want ...string) {
	o.Helper()
	slices.Sort(want)
	o.becomes(want, func() any { return o.watchedBy(session, prefix) })
}

// A tappedClient has its requests recorded, because wchp leaves out child watches.
type tappedClient struct {
	coord.Client
	root string

	mu   sync.Mutex
	sent []byte
}

func (o *observer) openTapped(identity string) *tappedClient {
	c := &tappedClient{root: o.root}
	url, proxies := faultproxy.ForURL(o.T, o.url)
	proxies[0].OnRequest(func(chunk []byte) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.sent = append(c.sent, chunk...)
	})
	c.Client = o.openAt(url, identity)
	return c
}

// watchedChildrenOf reports whether the client ever set a child watch on folder.
func (c *tappedClient) watchedChildrenOf(folder string) bool {
	const getChildren2, watch = 12, 1
	request := binary.BigEndian.AppendUint32(nil, getChildren2)
	request = binary.BigEndian.AppendUint32(request, uint32(len(c.root+folder)))
	request = append(append(request, c.root+folder...), watch)
	c.mu.Lock()
	defer c.mu.Unlock()
	return bytes.Contains(c.sent, request)
}
