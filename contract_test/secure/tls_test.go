package secure_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/coord"
)

func TestTLSFromTheURLOrFromWithTLS(t *testing.T) {
	each(t, clusters, func(t *testing.T, c *cluster) {
		a, mine := c.overTLS(c.newAccount(t)), authority.issue("somebody")
		config := clientTLS()

		await := watch(t, open(t, a.url(), coordkit.WithTLS(config)), "key")
		large := strings.Repeat("x", coord.MaxValue)
		set(t, open(t, a.url(authority.asCA(t), mine.asClient(t))), "key", large)
		await(large)
		assert.Empty(t, config.NextProtos, "the caller's configuration was changed")
	})
}

func TestTLSIsVerifiedBothWays(t *testing.T) {
	each(t, clusters, func(t *testing.T, c *cluster) {
		a, ca, mine := c.overTLS(c.newAccount(t)), authority.asCA(t), authority.issue("somebody").asClient(t)
		misnamed := a
		misnamed.host = strings.Replace(a.host, "127.0.0.1", "localhost", 1)
		for name, test := range map[string]struct{ url, says string }{
			"the system's authorities":  {a.url(mine), "unknown authority"},
			"another authority":         {a.url(impostor.asCA(t), mine), "unknown authority"},
			"another name":              {misnamed.url(ca, mine), "localhost"},
			"no client certificate":     {a.url(ca), "tls: "},
			"forged client certificate": {a.url(ca, impostor.issue("somebody").asClient(t)), "tls: "},
		} {
			t.Run(name, func(t *testing.T) {
				err := openError(t, test.url)
				assert.ErrorIs(t, err, coord.ErrDenied)
				assert.ErrorContains(t, err, test.says)
				assert.NotContains(t, err.Error(), secret)
			})
		}
	})
}

func TestAClientCertificateIsAnIdentity(t *testing.T) {
	each(t, clusters, func(t *testing.T, c *cluster) {
		// etcd takes the common name as the user. ZooKeeper puts it in a new root's ACL.
		owner := c.newAccount(t)
		if c == zooKeeper {
			owner = owner.at(openFolder + owner.root)
		}
		urlFor := func(name string) string {
			return c.overTLS(owner).as("", "").url(authority.asCA(t), authority.issue(name).asClient(t))
		}
		set(t, open(t, urlFor(owner.user)), "key", "first")
		set(t, open(t, urlFor(owner.user)), "key", "second")
		require.ErrorIs(t, openError(t, urlFor("other")), coord.ErrDenied)
		require.ErrorIs(t, openError(t, owner.as("", "").url()), coord.ErrDenied)
	})
}

func TestTheWrongPortNamesTheHost(t *testing.T) {
	each(t, clusters, func(t *testing.T, c *cluster) {
		plain := c.newAccount(t)
		secured := c.overTLS(plain)
		plain.host, secured.host = secured.host, plain.host
		assert.ErrorContains(t, openError(t, plain.urlWithTTL("1s")), plain.host)
		assert.ErrorContains(t, openError(t, secured.urlWithTTL("1s", authority.asCA(t))), secured.host)
	})
}
