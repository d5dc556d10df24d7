package coordkit

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/backend/etcd"
	"github.com/coordkit/coordkit/backend/memory"
	"github.com/coordkit/coordkit/backend/zk"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/recipes"
)

// A scheme says which parameters and layouts fit a store.
type scheme struct {
	parameters, layouts []string
}

var schemes = map[string]scheme{
	"zk":    {[]string{"ttl", "layout", "password_file", "acl"}, []string{"curator", "kazoo"}},
	"zks":   {[]string{"ttl", "layout", "password_file", "acl", "ca", "cert", "key"}, []string{"curator", "kazoo"}},
	"etcd":  {[]string{"ttl", "layout", "password_file"}, []string{"etcd"}},
	"etcds": {[]string{"ttl", "layout", "password_file", "ca", "cert", "key"}, []string{"etcd"}},
	"mem":   {[]string{"ttl", "layout"}, nil},
}

// A storeURL is a URL taken apart. net/url cannot do it whole: it refuses a list
// of hosts, and its errors quote the password.
type storeURL struct {
	scheme, user, password, hosts, root string
	query                               url.Values
}

func invalidURL(format string, args ...any) error {
	return fmt.Errorf("%w URL: %w", coord.ErrInvalid, fmt.Errorf(format, args...))
}

func parseURL(text string, options Options) (backend.Store, recipes.Config, error) {
	cfg := recipes.Config{Identity: options.Identity, Logger: options.Logger, OnEvent: options.OnEvent}
	u, err := splitURL(text)
	if err != nil {
		return nil, cfg, err
	}
	cfg.Root, cfg.Layout = u.root, u.query.Get("layout")
	if fits := schemes[u.scheme].layouts; cfg.Layout != "" && !slices.Contains(fits, cfg.Layout) {
		return nil, cfg, invalidURL("layout %q does not fit %s://, which takes %s", cfg.Layout, u.scheme, cmp.Or(strings.Join(fits, " or "), "none"))
	}
	if cfg.TTL, err = parseTTL(u.query.Get("ttl")); err != nil {
		return nil, cfg, err
	}
	store, err := u.store(options.TLS)
	return store, cfg, err
}

// parseTTL gives 0, the default, for "".
func parseTTL(text string) (time.Duration, error) {
	ttl, err := time.ParseDuration(text)
	if text != "" && (err != nil || ttl <= 0) {
		return 0, invalidURL("ttl %q is not a duration such as 10s", text)
	}
	return ttl, nil
}

func splitURL(text string) (u storeURL, err error) {
	name, rest, found := strings.Cut(strings.TrimSpace(text), "://")
	u.scheme = strings.ToLower(name)
	known, ok := schemes[u.scheme]
	if !found || !ok {
		return u, invalidURL("it must begin with zk://, zks://, etcd://, etcds://, mem:// or migrate://")
	}
	rest, query, _ := strings.Cut(rest, "?")
	authority, root, _ := strings.Cut(rest, "/")
	parameter, _, _ := strings.Cut(query, "=")
	if strings.ContainsAny(root, "@#") || strings.Contains(query, "#") || strings.Contains(query, "@") && !slices.Contains(known.parameters, parameter) {
		// Probably the end of a password, so no later error may quote it.
		return u, invalidURL("write / ? # in a password, and @ # in a root, as %%2F %%3F %%23 %%40")
	}
	at := strings.LastIndexByte(authority, '@')
	user, password, _ := strings.Cut(authority[:max(at, 0)], ":")
	var errs [3]error
	u.hosts = authority[at+1:]
	u.user, errs[0] = url.PathUnescape(user)
	u.password, errs[1] = url.PathUnescape(password)
	u.root, errs[2] = url.PathUnescape(root)
	if errors.Join(errs[:]...) != nil {
		return u, invalidURL("a %% is not followed by two hex digits; write it as %%25")
	}
	u.query, err = parseQuery(query, u.scheme, known.parameters)
	return u, err
}

func parseQuery(query, scheme string, known []string) (url.Values, error) {
	values, err := url.ParseQuery(query)
	if err != nil {
		return nil, invalidURL("the parameters are malformed: separate them with & and write %% as %%25")
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		switch {
		case !slices.Contains(known, name) && strings.Contains(query, "@"): // the name may be from a password
			return nil, invalidURL("unknown parameter: %s:// takes %s; write ? in a password as %%3F", scheme, strings.Join(known, ", "))
		case !slices.Contains(known, name):
			return nil, invalidURL("unknown parameter %q: %s:// takes %s", name, scheme, strings.Join(known, ", "))
		case len(values[name]) > 1 || values.Get(name) == "":
			return nil, invalidURL("parameter %q needs exactly one value", name)
		}
	}
	return values, nil
}

func (u storeURL) store(base *tls.Config) (backend.Store, error) {
	if u.scheme == "mem" {
		if u.user != "" || u.password != "" {
			return nil, invalidURL("mem:// takes no credentials")
		}
		return memory.Named(u.hosts), nil
	}
	password, err := u.readPassword()
	if err != nil {
		return nil, err
	}
	config, err := u.tlsConfig(base)
	if err != nil {
		return nil, err
	}
	if u.hosts == "" {
		return nil, invalidURL("it has no host")
	}
	hosts := strings.Split(u.hosts, ",")
	if strings.HasPrefix(u.scheme, "zk") {
		// A digest is base64, and a query turns its + into a space.
		acl := strings.ReplaceAll(u.query.Get("acl"), " ", "+")
		return zk.New(zk.Config{Hosts: hosts, TLS: config, User: u.user, Password: password, ACL: acl})
	}
	return etcd.New(etcd.Config{Hosts: hosts, TLS: config, User: u.user, Password: password})
}

func (u storeURL) readPassword() (string, error) {
	file := u.query.Get("password_file")
	switch {
	case u.user == "" && (file != "" || u.password != ""):
		return "", invalidURL("a password needs a user, as in %s://user@host", u.scheme)
	case file == "":
		return u.password, nil
	case u.password != "":
		return "", invalidURL("it has both a password and password_file")
	}
	content, err := os.ReadFile(file)
	if err != nil {
		return "", invalidURL("password_file: %w", err)
	}
	// Editors add a byte-order mark and a line ending.
	password := strings.TrimRight(strings.TrimPrefix(string(content), "\ufeff"), "\r\n")
	// ZooKeeper accepts any password, and would make a new root that only this file opens.
	if password == "" || !utf8.ValidString(password) || strings.ContainsAny(password, "\x00\r\n") {
		return "", invalidURL("password_file: %q must hold one line of UTF-8", file)
	}
	return password, nil
}

func (u storeURL) tlsConfig(base *tls.Config) (*tls.Config, error) {
	if u.scheme != "zks" && u.scheme != "etcds" {
		if base != nil {
			return nil, invalidURL("WithTLS needs %ss://", u.scheme)
		}
		return nil, nil
	}
	config := cmp.Or(base.Clone(), &tls.Config{})
	if file := u.query.Get("ca"); file != "" {
		pem, err := os.ReadFile(file)
		if err != nil {
			return nil, invalidURL("ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, invalidURL("ca: %q has no PEM certificate", file)
		}
	}
	cert, key := u.query.Get("cert"), u.query.Get("key")
	if (cert == "") != (key == "") {
		return nil, invalidURL("cert and key go together")
	}
	if cert != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return nil, invalidURL("cert and key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
