package testserver

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// One cluster goes through all faults in turn, since starting it is the slow part.
func TestClusterRecoversFromEachFault(t *testing.T) {
	forEachKind(t, func(t *testing.T, kind Kind) {
		s, ctx := New(t, kind, WithNodes(3)), t.Context()
		require.Len(t, s.Endpoints(), 3)
		if kind == ZooKeeper {
			logs, err := s.Nodes()[0].Logs(ctx)
			require.NoError(t, err)
			require.Contains(t, logs, "zookeeper.version=3.9.")
		}
		put(t, s.Nodes()[0], "old")
		backup, err := s.Backup(ctx)
		require.NoError(t, err)

		for _, fault := range []struct {
			name       string
			begin, end func(*Node, context.Context) error
			reachable  bool
		}{
			{"kill", (*Node).Kill, (*Node).Start, false},
			{"stop", (*Node).Stop, (*Node).Start, false},
			{"pause", (*Node).Pause, (*Node).Resume, false},
			{"isolate", (*Node).Isolate, (*Node).Rejoin, true},
			// After a start etcd answers no client until it has reached a quorum.
			{"isolate and restart", isolateAndRestart, (*Node).Rejoin, kind == ZooKeeper},
		} {
			require.True(t, t.Run(fault.name, func(t *testing.T) {
				victim, err := s.Leader(ctx)
				require.NoError(t, err)
				require.NoError(t, fault.begin(victim, ctx))
				require.NoError(t, fault.begin(victim, ctx), "a second time")

				successor, err := s.Leader(ctx)
				require.NoError(t, err)
				require.NotSame(t, victim, successor)
				put(t, successor, fault.name)
				if fault.reachable {
					require.Eventually(t, func() bool { return answers(victim) }, patience, probeInterval)
				} else {
					require.False(t, answers(victim))
				}
				require.Error(t, tryPut(victim, "refused "+fault.name, 500*time.Millisecond))

				require.NoError(t, fault.end(victim, ctx))
				require.NoError(t, s.WaitHealthy(ctx))
				require.True(t, has(t, victim, fault.name))
			}))
		}

		require.NoError(t, s.Nodes()[0].Pause(ctx))
		require.NoError(t, s.Nodes()[1].Isolate(ctx))
		require.NoError(t, s.Restore(ctx, backup))
		for _, n := range s.Nodes() {
			require.True(t, has(t, n, "old"))
			require.False(t, has(t, n, "kill"))
		}

		require.NoError(t, s.Wipe(ctx))
		require.False(t, has(t, s.Nodes()[0], "old"))

		require.NoError(t, s.Nodes()[0].Kill(ctx))
		require.NoError(t, s.Nodes()[1].Kill(ctx))
		require.Eventually(t, func() bool {
			brief, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			return s.WaitHealthy(brief) != nil
		}, patience, probeInterval, "healthy without a quorum")
	})
}

func isolateAndRestart(n *Node, ctx context.Context) error {
	if err := n.Isolate(ctx); err != nil {
		return err
	}
	if err := n.Kill(ctx); err != nil {
		return err
	}
	return n.Start(ctx)
}

// answers reports whether the store's process itself, not just Docker's port forwarder, replies on the clients' port.
func answers(n *Node) bool {
	ctx, cancel := context.WithTimeout(context.Background(), 500*time.Millisecond)
	defer cancel()
	if n.server.kind == ZooKeeper {
		reply, _ := fourLetterWord(ctx, n, "ruok")
		return reply == "imok"
	}
	_, err := httpGet(ctx, "http://"+n.Endpoint()+"/version")
	return err == nil
}
