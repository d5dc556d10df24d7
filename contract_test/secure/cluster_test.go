package secure_test

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/testserver"
)

// tlsPort needs a client certificate. The usual port stays in plain text.
const tlsPort = 2281

var (
	zooKeeper = newCluster("zookeeper", testserver.ZooKeeper,
		testserver.WithFlags("-Dfile.encoding=UTF-8"), // the server reads passwords in it
		testserver.WithSetting("secureClientPort", strconv.Itoa(tlsPort)),
		testserver.WithSetting("serverCnxnFactory", "org.apache.zookeeper.server.NettyServerCnxnFactory"),
		testserver.WithSetting("ssl.keyStore.location", "/tls/both.pem"),
		testserver.WithSetting("ssl.trustStore.location", "/tls/ca.pem"))
	etcd37 = newEtcd("etcd", testserver.Etcd, simpleTokens)
	etcd34 = newEtcd("etcd34", testserver.Etcd34, simpleTokens)

	clusters    = []*cluster{zooKeeper, etcd37, etcd34}
	etcds       = []*cluster{etcd37, etcd34, newEtcd("etcd-jwt", testserver.Etcd, signedTokens), newEtcd("etcd34-jwt", testserver.Etcd34, signedTokens)}
	allClusters = append([]*cluster{zooKeeper}, etcds...)

	// A simple token expires when it has been idle for a while, and a signed one whatever is done.
	simpleTokens = testserver.WithSetting("auth-token-ttl", "2")
	signedTokens = testserver.WithSetting("auth-token", "jwt,priv-key=/tls/key.pem,sign-method=ES256,ttl=3s")
)

// A cluster is a server on which a client without credentials can do nothing.
type cluster struct {
	name     string
	kind     testserver.Kind
	shared   *testserver.Shared
	securing sync.Once
	*testserver.Node
	admin
}

// An admin works through the store's own client.
type admin interface {
	// secure is called once, before the others.
	secure(endpoint string) error
	// enrol makes a user who has all rights on one root and no others.
	enrol(a account) error
	// makeReadOnly takes away all those rights but that to read.
	makeReadOnly(a account) error
}

func newCluster(name string, kind testserver.Kind, opts ...testserver.Option) *cluster {
	c := &cluster{name: name, kind: kind, admin: &etcdAdmin{}, shared: testserver.Share(kind, append(opts,
		testserver.WithPort(tlsPort),
		testserver.WithFile("/tls/ca.pem", authority.cert),
		testserver.WithFile("/tls/cert.pem", serverCertificate.cert),
		testserver.WithFile("/tls/key.pem", serverCertificate.key),
		testserver.WithFile("/tls/both.pem", slices.Concat(serverCertificate.key, serverCertificate.cert)),
	)...)}
	if kind == testserver.ZooKeeper {
		c.admin = &zkAdmin{}
	}
	return c
}

func newEtcd(name string, kind testserver.Kind, tokens testserver.Option) *cluster {
	return newCluster(name, kind, tokens, testserver.WithFlags(
		"--listen-client-urls=http://0.0.0.0:2379,https://0.0.0.0:"+strconv.Itoa(tlsPort),
		"--cert-file=/tls/cert.pem", "--key-file=/tls/key.pem", "--trusted-ca-file=/tls/ca.pem", "--client-cert-auth",
		"--bcrypt-cost=4"))
}

func (c *cluster) start(t *testing.T) *cluster {
	server := c.shared.Get(t)
	c.securing.Do(func() {
		require.NoError(t, c.secure(server.Endpoints()[0]))
		node := server.Nodes()[0]
		require.NoError(t, warmUp(t.Context(), node.Addr(tlsPort)))
		c.Node = node
	})
	require.NotNil(t, c.Node, "the server could not be secured")
	return c
}

// warmUp takes the first handshake, for which a JVM may need longer than a short session allows.
func warmUp(ctx context.Context, addr string) error {
	conn, err := (&tls.Dialer{Config: clientTLS()}).DialContext(ctx, "tcp", addr)
	if err != nil {
		return err
	}
	return conn.Close()
}

// each runs test on the clusters side by side.
func each(t *testing.T, clusters []*cluster, test func(*testing.T, *cluster)) {
	t.Parallel()
	var subtests sync.WaitGroup
	for _, c := range clusters {
		subtests.Go(func() { t.Run(c.name, func(t *testing.T) { test(t, c.start(t)) }) })
	}
	subtests.Wait()
}

// secret is in every password, so that one search finds any of them in any encoding.
const secret = "hunter2"

// An account makes URLs. Tests change a copy of it to get one thing wrong.
type account struct {
	scheme, user, password, host, root string
}

func (c *cluster) stranger() account {
	name := "u" + strings.ToLower(rand.Text())
	a := account{"etcd", name, secret + " :/?#@%&+=,é" + secret, c.Endpoint(), "/" + name}
	if c.kind == testserver.ZooKeeper {
		a.scheme = "zk"
	}
	return a
}

func (c *cluster) newAccount(t *testing.T) account {
	a := c.stranger()
	require.NoError(t, c.enrol(a))
	return a
}

func (c *cluster) overTLS(a account) account {
	a.scheme, a.host = a.scheme+"s", c.Addr(tlsPort)
	return a
}

func (a account) as(user, password string) account {
	a.user, a.password = user, password
	return a
}

func (a account) at(root string) account {
	a.root = root
	return a
}

// url asks for a session that a busy machine will not lose.
func (a account) url(parameters ...string) string { return a.urlWithTTL("60s", parameters...) }

func (a account) urlWithTTL(ttl string, parameters ...string) string {
	u := url.URL{Scheme: a.scheme, Host: a.host, Path: a.root, RawQuery: strings.Join(append(parameters, "ttl="+ttl), "&")}
	if a.password != "" {
		u.User = url.UserPassword(a.user, a.password)
	} else if a.user != "" {
		u.User = url.User(a.user)
	}
	return u.String()
}
