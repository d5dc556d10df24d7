package testserver

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/ory/dockertest/v3/docker"
)

// createPeerNetwork creates the network that a cluster's nodes talk on, and returns an address for each.
//
// The network is internal. A node that is taken off it sends its peer traffic to the host, which has
// a route to this subnet and a Docker rule that drops whatever comes from outside it: nothing is routed out.
func (b *sandbox) createPeerNetwork(ctx context.Context, nodes int) (id string, ips []string, err error) {
	id, subnet, err := b.claimSubnet()
	// Someone else may take the subnet in the moment that it is free.
	for err != nil && strings.Contains(err.Error(), "overlap") && ctx.Err() == nil {
		id, subnet, err = b.claimSubnet()
	}
	if err != nil {
		return "", nil, fmt.Errorf("create the peer network: %w", err)
	}
	ip := subnet.Addr().Next() // the gateway
	for range nodes {
		ip = ip.Next()
		ips = append(ips, ip.String())
	}
	return id, ips, nil
}

// claimSubnet lets Docker pick a free subnet, then creates the network again with that subnet spelled out,
// because Docker gives containers fixed addresses only in such a network.
func (b *sandbox) claimSubnet() (id string, subnet netip.Prefix, err error) {
	opts := docker.CreateNetworkOptions{Name: b.name(), Driver: "bridge", Internal: true, Labels: b.labels()}
	network, err := b.docker.CreateNetwork(opts)
	if err != nil {
		return "", subnet, err
	}
	if network, err = b.docker.NetworkInfo(network.ID); err != nil {
		return "", subnet, err
	}
	if len(network.IPAM.Config) == 0 {
		return "", subnet, errors.New("it was given no subnet")
	}
	if subnet, err = netip.ParsePrefix(network.IPAM.Config[0].Subnet); err != nil {
		return "", subnet, err
	}
	if err := b.docker.RemoveNetwork(network.ID); err != nil {
		return "", subnet, err
	}
	opts.IPAM = &docker.IPAMOptions{Driver: "default", Config: []docker.IPAMConfig{{Subnet: subnet.String()}}}
	if network, err = b.docker.CreateNetwork(opts); err != nil {
		return "", subnet, err
	}
	return network.ID, subnet, nil
}

func (n *Node) joinPeers(ctx context.Context) error {
	return n.docker().ConnectNetwork(n.server.network, docker.NetworkConnectionOptions{
		Container:      n.container,
		EndpointConfig: &docker.EndpointConfig{IPAMConfig: &docker.EndpointIPAMConfig{IPv4Address: n.peerIP}},
		Context:        ctx,
	})
}

func (n *Node) leavePeers(ctx context.Context) error {
	return n.docker().DisconnectNetwork(n.server.network, docker.NetworkConnectionOptions{Container: n.container, Context: ctx})
}
