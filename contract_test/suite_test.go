package contract_test

import (
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"testing"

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
		parent := "parent-" + strings.ToLower(rand.Text())
		cases := slices.DeleteFunc(coordtest.Cases(), func(c coordtest.Case) bool { return c.Subject != "Admin" && c.Subject != "Space" })
		for result := range coordtest.Check(t.Context(), coordtest.ForStore(store, parent, nil), cases) {
			assert.NoError(t, result.Err, result.Case.String())
		}

		outside := coordtest.ForStore(store, "", nil)
		nodes, err := outside.Nodes(t.Context(), parent)
		require.NoError(t, err)
		for _, n := range nodes {
			assert.NotContains(t, n.Path, "coordtest-")
		}
		assert.NoError(t, outside.Remove(t.Context(), parent))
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
