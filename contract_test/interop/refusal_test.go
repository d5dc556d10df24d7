package interop_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/testserver"
)

func TestOpenRefusesALayoutThatDoesNotFit(t *testing.T) {
	t.Parallel()
	zk, etcd := zooKeeper.Get(t).URL(), etcdServers[testserver.Etcd].Get(t).URL()
	for _, url := range []string{zk + "?layout=etcd", zk + "?layout=Curator", etcd + "?layout=curator", etcd + "?layout=kazoo", "mem://a/b?layout=etcd"} {
		_, err := coordkit.Open(t.Context(), url)
		require.ErrorIs(t, err, coord.ErrInvalid, url)
		require.ErrorContains(t, err, "does not fit", url)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestRecipesThatCannotBeShared(t *testing.T) {
	t.Parallel()
	for layout, server := range map[string]*testserver.Shared{"curator": zooKeeper, "kazoo": zooKeeper, "etcd": etcdServers[testserver.Etcd]} {
		t.Run(layout, func(t *testing.T) {
			s := newScene(t, server.Get(t), layout, freshRoot())
			use := func(c coord.Client) map[string]error {
				errs := map[string]error{
					"semaphore": errorOf(c.Semaphore("a", 2).Acquire(s.ctx)),
					"queue":     c.Queue("a").Put(s.ctx, nil),
					"IDs":       errorOf(c.IDGen("a").Next(s.ctx)),
				}
				switch layout {
				case "etcd":
					errs["rwlock"] = errorOf(c.RWLock("a").Read().Acquire(s.ctx))
				case "kazoo":
					errs["register"] = errorOf(c.Registry().Register(s.ctx, "a", coord.Instance{Addr: "h:1"}))
					errs["services"] = errorOf(c.Registry().Services(s.ctx))
				}
				return errs
			}
			for recipe, err := range use(s.client) {
				require.ErrorIs(s, err, coord.ErrInvalid, recipe)
				require.ErrorContains(s, err, "layout="+layout+" cannot share", recipe)
			}
			for recipe, err := range use(s.client.Space("ours")) {
				require.NoError(s, err, recipe)
			}
			require.Empty(s, s.list(""))
			require.Empty(s, must(s.client.Admin().Status(s.ctx, ""))(s))

			require.ErrorIs(s, errorOf(s.client.Lock("_coordkit").Acquire(s.ctx)), coord.ErrInvalid)
			require.ErrorIs(s, s.client.Config().Delete(s.ctx, "_coordkit/guard"), coord.ErrInvalid)
		})
	}
}
