package testserver

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

const loopback = "127.0.0.1"

// Host ports lie below the range that kernels give to outgoing connections, one of which
// could otherwise take a node's port while the node is stopped.
const firstHostPort, hostPortCount = 15000, 15000

// A hostPort is a loopback TCP port that stays a node's own, also while it is stopped.
type hostPort struct {
	number string
	// claim is the UDP port of the same number. It keeps other servers off, in any process.
	claim net.PacketConn
}

func (p hostPort) addr() string { return net.JoinHostPort(loopback, p.number) }

func reservePort() (p hostPort, err error) {
	for range 100 {
		p.number = strconv.Itoa(firstHostPort + rand.IntN(hostPortCount))
		if p.claim, err = net.ListenPacket("udp", p.addr()); err != nil {
			continue
		}
		var trial net.Listener
		if trial, err = net.Listen("tcp", p.addr()); err == nil {
			return p, trial.Close()
		}
		p.claim.Close()
	}
	return hostPort{}, fmt.Errorf("find a free port: %w", err)
}
