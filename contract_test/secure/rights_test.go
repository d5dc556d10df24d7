package secure_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/coordtest"
	"github.com/coordkit/coordkit/internal/faultproxy"
)

func TestOpenIsDeniedAtTheFirstAttempt(t *testing.T) {
	each(t, clusters, func(t *testing.T, c *cluster) {
		owner, neighbour, reader := c.newAccount(t), c.newAccount(t), c.newAccount(t)
		set(t, open(t, owner.url()), "key", "value")
		require.NoError(t, open(t, reader.url()).Close())
		require.NoError(t, c.makeReadOnly(reader))
		for name, a := range map[string]account{
			"wrong password":      owner.as(owner.user, owner.password+"!"),
			"unknown user":        owner.as("nobody", owner.password),
			"no credentials":      owner.as("", ""),
			"another user's root": neighbour.at(owner.root),
			"a new root":          owner.at(owner.root + "-new"),
			"no root":             owner.at(""),
			"read-only user":      reader,
		} {
			t.Run(name, func(t *testing.T) {
				var log logBuffer
				url, proxies := faultproxy.ForURL(t, a.url())
				err := openError(t, url, log.option())
				assert.ErrorIs(t, err, coord.ErrDenied)
				assert.EqualValues(t, 1, proxies[0].Stats().Accepted, "connections")
				assert.NotContains(t, err.Error()+log.String(), secret)
			})
		}
	})
}

func TestCallsAreDeniedOnceTheRightsAreGone(t *testing.T) {
	each(t, clusters, func(t *testing.T, c *cluster) {
		a, ctx := c.newAccount(t), bounded(t)
		client := open(t, a.url())
		set(t, client, "key", "value")
		require.NoError(t, client.Queue("q").Put(ctx, nil))
		require.NoError(t, c.makeReadOnly(a))
		for name, err := range map[string]error{
			"Set":      failure(client.Config().Set(ctx, "key", nil)),
			"Delete":   client.Config().Delete(ctx, "key"),
			"Acquire":  failure(client.Lock("l").Acquire(ctx)),
			"Unfair":   failure(client.Lock("l", coord.Unfair()).Acquire(ctx)),
			"Campaign": failure(client.Election("e").Campaign(ctx, "me")),
			"Join":     failure(client.TurnQueue("t").Join(ctx)),
			"Put":      client.Queue("q").Put(ctx, nil),
			"Take":     failure(client.Queue("q").Take(ctx)),
			"Register": failure(client.Registry().Register(ctx, "s", coord.Instance{Addr: "a:1"})),
			"Next":     failure(client.IDGen("i").Next(ctx)),
		} {
			assert.ErrorIs(t, err, coord.ErrDenied, name)
			assert.NotErrorIs(t, err, coord.ErrUnknownOutcome, name)
			assert.NotContains(t, fmt.Sprint(err), secret, name)
		}
		require.NoError(t, ctx.Err(), "a call went on trying")
		entry, err := client.Config().Get(ctx, "key")
		require.NoError(t, err)
		assert.Equal(t, "value", string(entry.Value))
	})
}

// Each case gets a user who has rights on its root alone. Only the first case of
// each subject in the contract suite runs, unless COORDKIT_SOAK is set.
func TestRightsOnTheRootAreEnough(t *testing.T) {
	each(t, clusters, func(t *testing.T, c *cluster) {
		var accounts sync.Map
		target := coordtest.Target{TTL: 20 * time.Second, Open: func(ctx context.Context, spec coordtest.ClientSpec) (coord.Client, error) {
			enrol, _ := accounts.LoadOrStore(spec.Root, sync.OnceValues(func() (account, error) {
				a := c.stranger()
				return a, c.enrol(a)
			}))
			a, err := enrol.(func() (account, error))()
			if err != nil {
				return nil, err
			}
			return coordkit.Open(ctx, a.urlWithTTL(spec.TTL.String()), coordkit.WithIdentity(spec.Identity))
		}}
		cases := slices.DeleteFunc(coordtest.Cases(), func(c coordtest.Case) bool { return c.Faults || c.CountsNodes })
		if os.Getenv("COORDKIT_SOAK") == "" {
			cases = slices.CompactFunc(cases, func(a, b coordtest.Case) bool { return a.Subject == b.Subject })
		}
		for result := range coordtest.Check(t.Context(), target, cases) {
			assert.NoError(t, result.Err, result.Case.String())
		}
	})
}
