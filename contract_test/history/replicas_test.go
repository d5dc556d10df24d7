package history_test

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/coordkit/coordkit/backend/zk"
	"github.com/coordkit/coordkit/coordtest"
	"github.com/coordkit/coordkit/testserver"
)

// compareReplicas tells a fault of ZooKeeper's from one of ours. It reads the root
// from each server alone, once the clients have gone, and lists what they disagree on.
func (c *cluster) compareReplicas(ctx context.Context) string {
	if c.server.Kind() != testserver.ZooKeeper {
		return ""
	}
	endpoints := c.server.Endpoints()
	revs := map[string][]int64{}
	for i, endpoint := range endpoints {
		store, err := zk.New(zk.Config{Hosts: []string{endpoint}})
		if err != nil {
			return err.Error()
		}
		nodes, err := coordtest.ForStore(store, "", nil).Nodes(ctx, path.Base(c.url))
		if err != nil {
			return fmt.Sprintf("server %d cannot be read: %v", i, err)
		}
		for _, n := range nodes {
			if revs[n.Path] == nil {
				revs[n.Path] = make([]int64, len(endpoints))
			}
			revs[n.Path][i] = n.Rev
		}
	}
	var differences []string
	for _, at := range slices.Sorted(maps.Keys(revs)) {
		if slices.Min(revs[at]) != slices.Max(revs[at]) {
			differences = append(differences, fmt.Sprintf("%s has the zxids %x", at, revs[at]))
		}
	}
	return fmt.Sprintf("the servers disagree on %d of %d nodes\n%s", len(differences), len(revs), strings.Join(differences, "\n"))
}
