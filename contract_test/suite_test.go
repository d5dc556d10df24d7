package contract_test

import (
	"crypto/rand"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coordtest"
	"github.com/coordkit/coordkit/internal/faultproxy"
	"github.com/coordkit/coordkit/testserver"
)

func TestSuite(t *testing.T) {
	eachServer(t, func(t *testing.T, server *testserver.Server) {
		target := suiteTarget(t, server)
		require.Empty(t, target.LeftOut())
		coordtest.Run(t, target)
	})
}

func TestSuiteRemovesItsRoots(t *testing.T) {
	eachServer(t, func(t *testing.T, server *testserver.Server) {
		store, err := storeAt(server.Kind(), server.Endpoints()...)
		require.NoError(t, err)
		parent := "/parent-" + strings.ToLower(rand.Text())
		cases := slices.DeleteFunc(coordtest.Cases(), func(c coordtest.Case) bool { return c.Subject != "Admin" && c.Subject != "Space" })
		for result := range coordtest.Check(t.Context(), coordtest.ForStore(store, parent, nil), cases) {
			assert.NoError(t, result.Err, result.Case.String())
		}

		session, err := store.Connect(t.Context(), backend.SessionConfig{
			Root: parent, Private: parent + "/_coordkit", TTL: 10 * time.Second, Logger: slog.New(slog.DiscardHandler), OnConnection: func(bool) {},
		})
		require.NoError(t, err)
		defer session.Close(t.Context())
		// The second query shows ZooKeeper's empty folders too.
		answers, err := session.Read(t.Context(),
			backend.Query{Path: parent, Depth: backend.Tree},
			backend.Query{Path: parent, Depth: backend.Children, Detail: backend.Names})
		require.NoError(t, err)
		for _, n := range slices.Concat(answers...) {
			assert.Contains(t, n.Path, parent+"/_coordkit", "only this session's own nodes may be left")
		}
	})
}

// suiteTarget gives each client that gets cut off a proxy for each endpoint.
func suiteTarget(t *testing.T, server *testserver.Server) coordtest.Target {
	store, err := storeAt(server.Kind(), server.Endpoints()...)
	require.NoError(t, err)
	return coordtest.ForStore(store, "", func() (backend.Store, coordtest.Network, error) {
		var network proxiedNetwork
		var hosts []string
		for _, endpoint := range server.Endpoints() {
			proxy, err := faultproxy.Start(endpoint)
			if err != nil {
				return nil, nil, errors.Join(err, network.Close())
			}
			network, hosts = append(network, proxy), append(hosts, proxy.Addr())
		}
		way, err := storeAt(server.Kind(), hosts...)
		if err != nil {
			return nil, nil, errors.Join(err, network.Close())
		}
		return way, network, nil
	})
}

type proxiedNetwork []*faultproxy.Proxy

func (n proxiedNetwork) Cut() {
	for _, proxy := range n {
		proxy.Stall()
	}
}

func (n proxiedNetwork) Heal() {
	for _, proxy := range n {
		proxy.Heal()
	}
}

func (n proxiedNetwork) Close() (err error) {
	for _, proxy := range n {
		err = errors.Join(err, proxy.Close())
	}
	return err
}
