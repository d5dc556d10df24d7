package testserver

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSingleNodeKeepsLosesAndRegainsData(t *testing.T) {
	forEachKind(t, func(t *testing.T, kind Kind) {
		s, ctx := New(t, kind, Dedicated()), t.Context()
		n := s.Nodes()[0]
		put(t, n, "old")
		backup, err := s.Backup(ctx)
		require.NoError(t, err)
		put(t, n, "new")

		require.NoError(t, n.Restart(ctx))
		require.NoError(t, s.WaitHealthy(ctx))
		require.True(t, has(t, n, "new"))

		require.ErrorContains(t, s.Restore(ctx, &Backup{}), "not one of this server")
		require.ErrorContains(t, n.Isolate(ctx), "no peers")
		require.True(t, has(t, n, "new"))

		require.NoError(t, s.Wipe(ctx))
		require.False(t, has(t, n, "old"))

		require.NoError(t, s.Restore(ctx, backup))
		require.True(t, has(t, n, "old"))
		require.False(t, has(t, n, "new"))

		require.NoError(t, s.Close())
		require.ErrorContains(t, s.Wipe(ctx), "closed")
	})
}
