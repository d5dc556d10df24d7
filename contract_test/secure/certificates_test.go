package secure_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var (
	authority = newCertificate(nil, &x509.Certificate{
		Subject: pkix.Name{CommonName: "authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	// impostor has the authority's name, so a client does offer what it has signed.
	impostor = newCertificate(nil, &x509.Certificate{
		Subject: authority.parsed.Subject, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	// serverCertificate is valid for 127.0.0.1, and not for localhost.
	serverCertificate = newCertificate(authority, &x509.Certificate{
		Subject: pkix.Name{CommonName: "server"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	})
)

// A certificate has its cert and key as PEM.
type certificate struct {
	cert, key []byte
	parsed    *x509.Certificate
	signer    *ecdsa.PrivateKey
}

// newCertificate signs itself if there is no issuer.
func newCertificate(issuer *certificate, template *x509.Certificate) *certificate {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	if issuer == nil {
		issuer = &certificate{parsed: template, signer: key}
	}
	der := must(x509.CreateCertificate(rand.Reader, template, issuer.parsed, key.Public(), issuer.signer))
	return &certificate{
		cert:   pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		key:    pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))}),
		parsed: must(x509.ParseCertificate(der)),
		signer: key,
	}
}

func (c *certificate) issue(name string) *certificate {
	return newCertificate(c, &x509.Certificate{Subject: pkix.Name{CommonName: name}})
}

func clientTLS() *tls.Config {
	roots, mine := x509.NewCertPool(), authority.issue("somebody")
	roots.AddCert(authority.parsed)
	return &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{must(tls.X509KeyPair(mine.cert, mine.key))}}
}

// asCA and asClient give URL parameters.
func (c *certificate) asCA(t *testing.T) string { return "ca=" + file(t, c.cert) }

func (c *certificate) asClient(t *testing.T) string {
	return "cert=" + file(t, c.cert) + "&key=" + file(t, c.key)
}

// file returns the path of a new file, escaped for a URL's query.
func file(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return url.QueryEscape(path)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
