package testserver

import (
	"context"
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"
)

type zooKeeper struct{}

const zooKeeperPort = 2181

func (zooKeeper) scheme() string     { return "zk" }
func (zooKeeper) ports() []int       { return []int{zooKeeperPort} }
func (zooKeeper) dataDirs() []string { return []string{"/data", "/datalog"} }

func (zooKeeper) command(n *Node) (cmd, env []string) {
	// Of two equal keys in zoo.cfg, and of two equal JVM flags, the later wins.
	settings := append([]string{
		"maxSessionTimeout=60000",
		"quorumListenOnAllIPs=true", // an isolated node has no peer address to bind
	}, n.server.config.settings...)
	flags := append([]string{
		"-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
		"-Dznode.container.checkIntervalMs=1000",
		"-Dzookeeper.preAllocSize=4096", // KiB; the default of 64 MiB makes backups slow
		// By default a node that finds no quorum backs off for up to a minute.
		"-Dzookeeper.fastleader.maxNotificationInterval=1000",
		"-Dzookeeper.cnxTimeout=1000",
	}, n.server.config.flags...)
	env = []string{
		"ZOO_TICK_TIME=200",
		"ZOO_INIT_LIMIT=50",
		"ZOO_SYNC_LIMIT=10",
		"ZOO_MAX_CLIENT_CNXNS=0",
		"ZOO_ADMINSERVER_ENABLED=false",
		"ZOO_4LW_COMMANDS_WHITELIST=*",
		"ZOO_CFG_EXTRA=" + strings.Join(settings, " "),
		"JMXDISABLE=true",
		"JVMFLAGS=" + strings.Join(flags, " "),
		fmt.Sprintf("ZOO_MY_ID=%d", n.index+1),
	}
	if n.peerIP != "" {
		var servers []string
		for _, peer := range n.server.nodes {
			servers = append(servers, fmt.Sprintf("server.%d=%s:2888:3888;%d", peer.index+1, peer.peerIP, zooKeeperPort))
		}
		env = append(env, "ZOO_SERVERS="+strings.Join(servers, " "))
	}
	return []string{"zkServer.sh", "start-foreground"}, env
}

var zooKeeperMode = regexp.MustCompile(`(?m)^Mode: (leader|standalone|follower|observer)$`)

func (zooKeeper) probe(ctx context.Context, n *Node) (bool, error) {
	reply, err := fourLetterWord(ctx, n, "srvr")
	if err != nil {
		return false, err
	}
	mode := zooKeeperMode.FindStringSubmatch(reply)
	if mode == nil {
		return false, fmt.Errorf("srvr answered %q", reply)
	}
	return mode[1] == "leader" || mode[1] == "standalone", nil
}

func fourLetterWord(ctx context.Context, n *Node, word string) (string, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", n.Endpoint())
	if err != nil {
		return "", err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if _, err := io.WriteString(conn, word); err != nil {
		return "", err
	}
	reply, err := io.ReadAll(conn)
	return string(reply), err
}
