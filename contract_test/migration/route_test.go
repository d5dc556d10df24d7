package migration_test

import (
	"errors"
	"strings"

	"github.com/coordkit/coordkit/internal/faultproxy"
)

// A route leads to a store through a proxy for each of its hosts.
type route struct {
	hosts   []string
	proxies []*faultproxy.Proxy
}

func newRoute(targets []string) (*route, error) {
	r := &route{}
	for _, target := range targets {
		proxy, err := faultproxy.Start(target)
		if err != nil {
			return nil, errors.Join(err, r.Close())
		}
		r.hosts, r.proxies = append(r.hosts, proxy.Addr()), append(r.proxies, proxy)
	}
	return r, nil
}

// url gives a URL of the store the route's hosts.
func (r *route) url(direct string) string {
	scheme, rest, _ := strings.Cut(direct, "://")
	_, root, _ := strings.Cut(rest, "/")
	return scheme + "://" + strings.Join(r.hosts, ",") + "/" + root
}

func (r *route) each(fn func(*faultproxy.Proxy)) {
	for _, proxy := range r.proxies {
		fn(proxy)
	}
}

func (r *route) Cut()  { r.each((*faultproxy.Proxy).Stall) }
func (r *route) Heal() { r.each((*faultproxy.Proxy).Heal) }

func (r *route) Close() (err error) {
	r.each(func(proxy *faultproxy.Proxy) { err = errors.Join(err, proxy.Close()) })
	return err
}
