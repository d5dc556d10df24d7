package testserver

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
)

type etcd struct{}

const (
	etcdPort = 2379
	// The metrics port answers in plain HTTP even when clients need TLS or a password.
	etcdMetricsPort = 2381
	etcdDataDir     = "/etcd-data"
)

func (etcd) scheme() string     { return "etcd" }
func (etcd) ports() []int       { return []int{etcdPort, etcdMetricsPort} }
func (etcd) dataDirs() []string { return []string{etcdDataDir} }

func (etcd) command(n *Node) (cmd, env []string) {
	var members []string
	for _, peer := range n.server.nodes {
		members = append(members, peer.String()+"="+etcdPeerURL(peer))
	}
	// Of two equal flags the later wins.
	cmd = []string{
		"/usr/local/bin/etcd",
		"--name=" + n.String(),
		"--data-dir=" + etcdDataDir,
		fmt.Sprintf("--listen-client-urls=http://0.0.0.0:%d", etcdPort),
		"--advertise-client-urls=http://" + n.Endpoint(),
		fmt.Sprintf("--listen-metrics-urls=http://0.0.0.0:%d", etcdMetricsPort),
		"--listen-peer-urls=http://0.0.0.0:2380",
		"--initial-advertise-peer-urls=" + etcdPeerURL(n),
		"--initial-cluster=" + strings.Join(members, ","),
		"--pre-vote=true", // the default since 3.5: a node that rejoins does not unseat the leader
	}
	for _, setting := range n.server.config.settings {
		cmd = append(cmd, "--"+setting)
	}
	return append(cmd, n.server.config.flags...), nil
}

func etcdPeerURL(n *Node) string {
	return "http://" + cmp.Or(n.peerIP, loopback) + ":2380"
}

func (etcd) probe(ctx context.Context, n *Node) (bool, error) {
	base := "http://" + n.Addr(etcdMetricsPort)
	// A full store still serves reads and deletes.
	if _, err := httpGet(ctx, base+"/health?exclude=NOSPACE"); err != nil {
		return false, err
	}
	metrics, err := httpGet(ctx, base+"/metrics")
	return strings.Contains(metrics, "\netcd_server_is_leader 1\n"), err
}

// probeClient keeps no connection, and so no goroutine, between probes.
var probeClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true}}

func httpGet(ctx context.Context, url string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	resp, err := probeClient.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answered %s: %q", url, resp.Status, body)
	}
	return string(body), err
}
