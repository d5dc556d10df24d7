package secure_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/faultproxy"
	"github.com/coordkit/coordkit/internal/textlog"
)

type logBuffer struct{ textlog.Log }

func (b *logBuffer) option() coordkit.Option {
	return coordkit.WithLogger(slog.New(slog.NewTextHandler(b, &slog.HandlerOptions{Level: slog.LevelDebug})))
}

type noticeLog struct {
	mu      sync.Mutex
	notices []coord.Notice
}

func (l *noticeLog) add(notice coord.Notice) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.notices = append(l.notices, notice)
}

func (l *noticeLog) all() []coord.Notice {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.notices)
}

func (l *noticeLog) kinds() (kinds []coord.NoticeKind) {
	for _, notice := range l.all() {
		kinds = append(kinds, notice.Kind)
	}
	return kinds
}

// await waits for notices of these kinds in this order, with any others between.
func (l *noticeLog) await(t *testing.T, kinds ...coord.NoticeKind) {
	t.Helper()
	eventually(t, fmt.Sprint(kinds), func() bool {
		missing := kinds
		for _, kind := range l.kinds() {
			if len(missing) > 0 && kind == missing[0] {
				missing = missing[1:]
			}
		}
		return len(missing) == 0
	})
}

func TestCredentialsSurviveReconnects(t *testing.T) {
	each(t, clusters, func(t *testing.T, c *cluster) {
		url, proxies := faultproxy.ForURL(t, c.overTLS(c.newAccount(t)).url(authority.asCA(t), authority.issue("somebody").asClient(t)))
		client := open(t, url)
		hold, err := client.Lock("l").Acquire(bounded(t))
		require.NoError(t, err)
		await := watch(t, client, "key")
		for round := range 10 {
			proxies[0].Reset()
			set(t, client, "key", fmt.Sprint(round))
			await(fmt.Sprint(round))
		}
		assert.Greater(t, proxies[0].Stats().Accepted, 10)
		assert.NoError(t, hold.Release(bounded(t)))
	})
}

// weatherAnOutage takes a client through a broken connection and a lost session.
// Its short sessions leave a busy JVM too little time for a TLS handshake.
func weatherAnOutage(t *testing.T, direct string, opts ...coordkit.Option) []coord.Notice {
	var notices noticeLog
	url, proxies := faultproxy.ForURL(t, direct)
	client, ctx := open(t, url, append(opts, coordkit.OnEvent(notices.add))...), bounded(t)
	require.NoError(t, failure(client.Registry().Register(ctx, "service", coord.Instance{ID: "one", Addr: "a:1"})))
	await := watch(t, client, "key")

	proxies[0].Reset()
	notices.await(t, coord.Connected, coord.Disconnected, coord.Connected)

	proxies[0].Stall()
	hopeless, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	require.Error(t, failure(client.Config().Get(hopeless, "key")))
	notices.await(t, coord.SessionLost)
	proxies[0].Heal()
	notices.await(t, coord.SessionLost, coord.Connected, coord.RegistrationHealed)

	set(t, client, "key", "after")
	await("after")
	proxies[0].Refuse()
	proxies[0].Reset()
	require.NoError(t, client.Close())
	return notices.all()
}

func TestAnOutageIsReportedWithoutThePassword(t *testing.T) {
	each(t, clusters, func(t *testing.T, c *cluster) {
		var log logBuffer
		notices := weatherAnOutage(t, c.newAccount(t).urlWithTTL("10s"), log.option())
		for _, notice := range notices {
			assert.Contains(t, log.String(), string(notice.Kind))
			assert.NotEmpty(t, notice.Detail)
		}
		fromTheClient := "retrying of unary invoker failed"
		if c == zooKeeper {
			fromTheClient = "ZooKeeper client"
		}
		assert.Contains(t, log.String(), fromTheClient)
		assert.NotContains(t, log.String()+fmt.Sprint(notices), secret)
	})
}

// A library can keep hold of the real standard error, so only another process can hear it.
func TestSilentByDefault(t *testing.T) {
	const variable = "COORDKIT_TEST_SILENT_URL"
	if url := os.Getenv(variable); url != "" {
		weatherAnOutage(t, url)
		require.ErrorIs(t, openError(t, strings.Replace(url, secret, "wrong", 1)), coord.ErrDenied)
		return
	}
	each(t, clusters, func(t *testing.T, c *cluster) {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestSilentByDefault$")
		child.Env = append(os.Environ(), variable+"="+c.newAccount(t).urlWithTTL("10s"))
		output, err := child.CombinedOutput()
		assert.NoError(t, err)
		assert.Regexp(t, `^PASS\n(coverage: .*\n)?$`, string(output))
	})
}
