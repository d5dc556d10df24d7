package migration_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/faultproxy"
	"github.com/coordkit/coordkit/internal/history"
	"github.com/coordkit/coordkit/migrate"
	"github.com/coordkit/coordkit/testserver"
)

var duration = flag.Duration("duration", 15*time.Minute, "how long to move to and fro with COORDKIT_SOAK=1")

const (
	clients = 3
	ttl     = 4 * time.Second
)

// The fleet moves from ZooKeeper to etcd, and back to a fresh root, each in one
// checked history.
func TestHistoryThroughMigrationsOnClusters(t *testing.T) {
	_, err := buildCoordctl()
	require.NoError(t, err)
	m := &mover{T: t, Rand: rand.New(rand.NewPCG(*seed, 0))}
	m.from, m.to = newCluster(t, testserver.ZooKeeper), newCluster(t, testserver.Etcd)
	m.from.url, m.to.url = m.from.freshURL(), m.to.freshURL()
	fleet, err := history.Start(t.Context(), history.Options{
		Seed: *seed, Clients: clients, Open: m.open, TTL: ttl, Pause: 400 * time.Millisecond, Patience: patience, Artifacts: "../../artifacts",
	})
	require.NoError(t, err)
	defer func() { require.NoError(t, fleet.Close()) }()

	for start, moves := time.Now(), 0; moves < 2 || soak && time.Since(start) < *duration; moves++ {
		progress, err := fleet.Run(t.Context(), func(r *history.Round) error {
			if moves > 0 {
				m.turnRound(r)
			}
			return m.move(r)
		})
		require.NoError(t, err)
		t.Logf("seed %d: the move from %v is clean at %v: %+v", *seed, m.from.Kind(), time.Since(start).Round(time.Second), progress)
		require.Len(t, progress.Done, len(history.Workloads()), "each workload must get something done")
	}
}

// A cluster is reached through one route, by which it is cut off from everybody.
type cluster struct {
	*testserver.Server
	front *route
	// url names the root in use, and leads straight to the servers.
	url string
}

func newCluster(t *testing.T, kind testserver.Kind) cluster {
	server := testserver.New(t, kind, testserver.WithNodes(3))
	front, err := newRoute(server.Endpoints())
	require.NoError(t, err)
	t.Cleanup(func() { front.Close() })
	return cluster{Server: server, front: front}
}

func (c cluster) freshURL() string { return fmt.Sprintf("%s?ttl=%v", c.URL(), ttl) }

type mover struct {
	*testing.T
	*rand.Rand
	// mu is for open, which runs beside the steps.
	mu       sync.Mutex
	from, to cluster
}

type routedClient struct {
	coord.Client
	from, to *route
}

func (c routedClient) Close() error {
	return errors.Join(c.Client.Close(), c.from.Close(), c.to.Close())
}

func (c routedClient) sever() {
	c.from.each((*faultproxy.Proxy).Swallow)
	c.to.each((*faultproxy.Proxy).Swallow)
}

func (m *mover) open(ctx context.Context, slot int) (_ history.Process, err error) {
	m.mu.Lock()
	from, to := m.from, m.to
	m.mu.Unlock()
	var c routedClient
	if c.from, err = newRoute(from.front.hosts); err != nil {
		return history.Process{}, err
	}
	if c.to, err = newRoute(to.front.hosts); err != nil {
		return history.Process{}, errors.Join(err, c.from.Close())
	}
	c.Client, err = coordkit.Open(ctx, migrationURL(c.from.url(from.url), c.to.url(to.url)), coordkit.WithIdentity(fmt.Sprint("slot ", slot)))
	if err != nil {
		return history.Process{}, errors.Join(err, c.from.Close(), c.to.Close())
	}
	return history.Process{Client: c, Sever: c.sever}, nil
}

// turnRound rolls out the URL of the way back.
func (m *mover) turnRound(r *history.Round) {
	m.mu.Lock()
	m.from, m.to = m.to, m.from
	m.to.url = m.to.freshURL()
	m.mu.Unlock()
	for slot := range clients {
		r.Restart(slot)
	}
}

// A fault strikes while coordctl runs, and returns when the networks are whole.
type fault struct {
	name   string
	strike func(killCoordctl func())
}

func (m *mover) faults(r *history.Round) []fault {
	cut := func(c cluster) fault {
		lasts := ttl / 5
		if soak {
			lasts = []time.Duration{ttl / 5, ttl * 6 / 10, ttl * 3 / 2}[m.IntN(3)]
		}
		return fault{fmt.Sprintf("cut off %v for %v", c.Kind(), lasts), func(func()) {
			c.front.Cut()
			time.Sleep(lasts)
			c.front.Heal()
		}}
	}
	faults := []fault{{"kill coordctl and a client", func(killCoordctl func()) {
		killCoordctl()
		r.Kill(m.IntN(clients))
	}}, cut(m.from), cut(m.to)}
	if soak {
		faults = append(faults,
			fault{"kill coordctl", func(killCoordctl func()) { killCoordctl() }},
			fault{"kill a client", func(func()) { r.Kill(m.IntN(clients)) }})
		m.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	}
	return faults
}

func (m *mover) move(r *history.Round) error {
	sh := shell{m.T, migrationURL(m.from.front.url(m.from.url), m.to.front.url(m.to.url))}
	for _, phase := range []migrate.Phase{migrate.Both, migrate.Switched, migrate.New} {
		for _, f := range m.faults(r) {
			_ = m.advance(r, sh, phase, f) // it may well fail
		}
		var err error
		for range 5 { // a fault may cost the next coordctl its session, too
			if err = m.advance(r, sh, phase, fault{"no fault", func(func()) {}}); err == nil {
				break
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// advance has f strike as soon as the source records the step, or a seal. If an
// earlier try has come that far already, it strikes at once.
func (m *mover) advance(r *history.Round, sh shell, phase migrate.Phase, f fault) error {
	ctx, kill := context.WithTimeout(m.Context(), patience)
	defer kill()
	p := sh.start(ctx, "migrate", "advance", "--to", string(phase))
	running, exited := context.WithCancel(ctx)
	outcome := make(chan error, 1)
	go func() {
		outcome <- p.Wait()
		exited()
	}()
	awaited := []migrate.Phase{phase}
	if phase == migrate.Switched {
		awaited = append(awaited, migrate.Sealed)
	}
	seen := m.awaitPhase(running, awaited)
	r.Note(f.name)
	f.strike(kill)
	err := <-outcome
	m.Logf("to %s, in %q: %s: coordctl: %v\n%s", phase, seen, f.name, err, &p.stderr)
	if err != nil {
		return fmt.Errorf("advance to %s: %w: %s", phase, err, &p.stderr)
	}
	return nil
}

// awaitPhase returns "" if ctx ends first.
func (m *mover) awaitPhase(ctx context.Context, phases []migrate.Phase) (seen migrate.Phase) {
	store, root, err := coordkit.StoreOf(m.from.url)
	require.NoError(m, err)
	root = path.Join("/", root)
	session, err := store.Connect(ctx, backend.SessionConfig{
		Root: root, Private: root + "/_coordkit", TTL: 30 * time.Second, Logger: slog.New(slog.DiscardHandler), OnConnection: func(bool) {},
	})
	if err != nil {
		return ""
	}
	watching, stop := context.WithCancel(ctx)
	defer stop()
	_ = session.Watch(watching, backend.Query{Path: root + "/_coordkit/guard"}, func(u backend.Update) {
		for _, n := range u.Nodes {
			at := slices.IndexFunc(phases, func(phase migrate.Phase) bool {
				return bytes.Contains(n.Data, fmt.Appendf(nil, `"destination":false,"phase":%q`, phase))
			})
			if at >= 0 && seen == "" {
				seen = phases[at]
				stop()
			}
		}
	})
	_ = session.Close(watching) // it has no nodes, and the fault must not wait
	return seen
}
