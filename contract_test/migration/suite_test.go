package migration_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coordtest"
	"github.com/coordkit/coordkit/internal/phased"
	"github.com/coordkit/coordkit/migrate"
	"github.com/coordkit/coordkit/testserver"
)

func TestContractInEachRestingPhase(t *testing.T) {
	for _, way := range [][2]*testserver.Shared{{zooKeeper, etcd}, {etcd, zooKeeper}} {
		from, to := way[0].Get(t), way[1].Get(t)
		for _, phase := range phased.Resting {
			t.Run(fmt.Sprintf("%v to %v/%s", from.Kind(), to.Kind(), phase), func(t *testing.T) {
				if usesBoth := phase == migrate.Both || phase == migrate.Switched; !soak && (!usesBoth || way[0] != zooKeeper) {
					t.Skip("LEFT OUT without COORDKIT_SOAK=1")
				}
				coordtest.Run(t, phased.Target(suiteEnd(t, from), suiteEnd(t, to), phase))
			})
		}
	}
}

func suiteEnd(t *testing.T, server *testserver.Server) phased.End {
	url := server.URL()
	store, _, err := coordkit.StoreOf(url)
	require.NoError(t, err)
	return phased.End{Store: store, Dial: func() (backend.Store, coordtest.Network, error) {
		r, err := newRoute(server.Endpoints())
		if err != nil {
			return nil, nil, err
		}
		proxied, _, err := coordkit.StoreOf(r.url(url))
		if err != nil {
			return nil, nil, errors.Join(err, r.Close())
		}
		return proxied, r, nil
	}}
}
