// Package secure_test runs coordkit against servers with TLS, users and ACLs.
package secure_test

import (
	"context"
	"iter"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/testserver"
)

// patience bounds every wait. It is long because the machine may be busy.
const patience = 90 * time.Second

func TestMain(m *testing.M) {
	var servers []*testserver.Shared
	for _, c := range allClusters {
		servers = append(servers, c.shared)
	}
	os.Exit(testserver.Run(m, servers...))
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, patience, 10*time.Millisecond, what)
}

func open(t *testing.T, url string, opts ...coordkit.Option) coord.Client {
	t.Helper()
	client, err := coordkit.Open(t.Context(), url, opts...)
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func openError(t *testing.T, url string, opts ...coordkit.Option) error {
	t.Helper()
	client, err := coordkit.Open(t.Context(), url, opts...)
	if err == nil {
		_ = client.Close()
	}
	require.Error(t, err)
	return err
}

func set(t *testing.T, client coord.Client, key, value string) {
	t.Helper()
	_, err := client.Config().Set(bounded(t), key, []byte(value))
	require.NoError(t, err)
}

// watch starts one watch on key. The result waits until it has shown a value.
func watch(t *testing.T, client coord.Client, key string) (await func(value string)) {
	next, stop := iter.Pull2(client.Config().Watch(bounded(t), key))
	t.Cleanup(stop)
	await = func(value string) {
		t.Helper()
		for {
			event, err, _ := next()
			require.NoError(t, err)
			if string(event.Value) == value {
				return
			}
		}
	}
	await("")
	return await
}
