package faults

import (
	"archive/tar"
	"bytes"
	"context"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/ory/dockertest/v3/docker"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/testserver"
)

// etcd's only read-only state is that of a full store. ZooKeeper has ACLs, and a mode for a server without a quorum.

func TestCase12RootIsMadeReadOnly(t *testing.T) {
	t.Parallel()
	at := newSite(t, freshRoot(singles[testserver.ZooKeeper].Get(t)))
	c, ctx := at.other, bounded(t)
	version := got(c.Config().Set(ctx, "key", ours))(t)
	must(t, c.Queue("jobs").Put(ctx, ours))
	held := got(takeLock(ctx, c, "lock"))(t)
	reg := got(c.Registry().Register(ctx, "api", instanceAt("ours:1")))(t)
	permit := func(perms int32) {
		for _, n := range got(at.outside.nodes(ctx, ""))(t) {
			got(at.outside.(zkOutsider).SetACL(n.path, zk.WorldACL(perms|zk.PermAdmin), -1))(t)
		}
	}

	permit(zk.PermRead)
	wantError(t, "Set", setKey(t, c)(), coord.ErrDenied)
	wantError(t, "Put", c.Queue("jobs").Put(ctx, theirs), coord.ErrDenied)
	_, err := c.Queue("jobs").Take(ctx)
	wantError(t, "Take", err, coord.ErrDenied)
	_, err = c.IDGen("ids").Next(ctx)
	wantError(t, "Next", err, coord.ErrDenied)
	_, err = takeLock(ctx, c, "lock")
	wantError(t, "Acquire", err, coord.ErrDenied)
	wantError(t, "Release", held.Release(ctx), coord.ErrDenied)
	wantError(t, "Deregister", reg.Deregister(ctx), coord.ErrDenied)
	must(t, unless(got(c.Config().Get(ctx, "key"))(t).Version == version, "the key has changed"))

	permit(zk.PermAll)
	got(takeLock(ctx, c, "lock"))(t)
	if stats := got(c.Queue("jobs").Stats(ctx))(t); stats != (coord.QueueStats{Ready: 1}) {
		t.Errorf("the queue has %+v, want its one item", stats)
	}
	figures.count("12 read-only ACL: ErrDenied, nothing lost", at.Kind, !t.Failed())
}

// restartWith gives a ZooKeeper node these lines in its zoo.cfg.
func restartWith(t *testing.T, n *testserver.Node, lines ...string) {
	config := "dataDir=/data\ndataLogDir=/datalog\ntickTime=200\ninitLimit=50\nsyncLimit=10\nmaxSessionTimeout=60000\n" +
		"clientPort=2181\nadmin.enableServer=false\n4lw.commands.whitelist=*\n" + strings.Join(lines, "\n")
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	must(t, w.WriteHeader(&tar.Header{Name: "zoo.cfg", Mode: 0o644, Size: int64(len(config))}))
	got(w.Write([]byte(config)))(t)
	must(t, w.Close())
	must(t, got(docker.NewClientFromEnv())(t).UploadToContainer(n.ContainerID(), docker.UploadToContainerOptions{InputStream: &archive, Path: "/conf"}))
	must(t, n.Restart(t.Context()))
}

func TestCase12ServerIsReadOnly(t *testing.T) {
	if !soak {
		t.Skip("COORDKIT_SOAK=1 runs this")
	}
	t.Parallel()
	srv := ownServer(t, testserver.ZooKeeper, testserver.WithFlags("-Dreadonlymode.enabled=true"))
	n, a := srv.Nodes()[0], freshRoot(srv)
	c := a.open(t)
	version := got(c.Config().Set(bounded(t), "key", ours))(t)
	// The other two members are closed ports in its own container.
	restartWith(t, n, "server.1=127.0.0.1:2888:3888", "server.2=127.0.0.1:2889:3889", "server.3=127.0.0.1:2890:3890")
	eventually(t, func() error {
		mode := askZooKeeper(t, n, "isro")
		return unless(string(mode) == "ro", "the server says %q", mode)
	})

	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	_, err := c.Config().Set(ctx, "key", theirs)
	wantError(t, "a write", err, context.DeadlineExceeded)
	_, err = a.lasting(time.Second).connect(t)
	must(t, unless(err != nil && strings.Contains(err.Error(), n.Endpoint()), "Open does not name the server: %v", err))

	restartWith(t, n)
	must(t, unless(got(c.Config().Get(bounded(t), "key"))(t).Version == version, "the key has changed"))
	figures.note("12 read-only server: nothing lost; Open says", a.Kind, "%s", strings.ReplaceAll(err.Error(), n.Endpoint(), "HOST"))
}
