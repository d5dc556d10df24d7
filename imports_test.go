package coordkit_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const thisModule = "github.com/coordkit/coordkit"

// linkedBy maps each package of the module to all that it links beyond the
// standard library. The module's own packages are written as "./coord".
func linkedBy(t *testing.T) map[string][]string {
	list := exec.CommandContext(t.Context(), "go", "list", "-buildvcs=false", "-deps", "-f", `{{.Standard}} {{.ImportPath}} {{join .Deps " "}}`, "./...")
	list.Stderr = t.Output()
	output, err := list.Output()
	require.NoError(t, err)

	standard, linked := map[string]bool{}, map[string][]string{}
	for line := range strings.Lines(strings.ReplaceAll(string(output), thisModule, ".")) {
		// A package is listed after all that it imports.
		fields := strings.Fields(line)
		standard[fields[1]] = fields[0] == "true"
		if strings.HasPrefix(fields[1], ".") {
			linked[fields[1]] = slices.DeleteFunc(fields[2:], func(dep string) bool { return standard[dep] })
		}
	}
	return linked
}

func TestImportsRunOneWay(t *testing.T) {
	var (
		store    = []string{"./internal/flow", "./internal/recent", "./coord", "./backend"}
		recipes  = append([]string{"./internal/batch", "./internal/layout", "./internal/link"}, store...)
		zkClient = []string{"./internal/dial", "github.com/go-zookeeper/zk"}
		// The etcd server is in go.etcd.io/etcd/server, which no rule allows.
		etcdClient = []string{
			"./internal/dial", "go.etcd.io/etcd/api/", "go.etcd.io/etcd/client/", "google.golang.org/", "golang.org/x/", "go.uber.org/",
			"github.com/coreos/", "github.com/gogo/protobuf/", "github.com/golang/protobuf/", "github.com/grpc-ecosystem/",
		}
	)
	// An entry that ends in a slash allows all below it.
	mayLink := map[string][]string{
		"./coord":          nil,
		"./patterns":       {"./coord"},
		"./backend":        {"./coord"},
		"./backend/memory": store,
		"./backend/zk":     slices.Concat(store, zkClient),
		"./backend/etcd":   slices.Concat(store, etcdClient),
		"./recipes":        recipes,
		"./migrate":        slices.Concat(recipes, []string{"./recipes"}),
		".":                slices.Concat(recipes, zkClient, etcdClient, []string{"./recipes", "./migrate", "./backend/"}),
	}
	linked := linkedBy(t)
	for pkg, allowed := range mayLink {
		assert.DirExists(t, pkg)
		for _, dep := range linked[pkg] {
			assert.True(t, slices.ContainsFunc(allowed, func(entry string) bool {
				return dep == entry || strings.HasSuffix(entry, "/") && strings.HasPrefix(dep, entry)
			}), "%s links %s", pkg, dep)
		}
	}
	assert.Contains(t, linked["./backend/zk"], "github.com/go-zookeeper/zk", "the listing must show other modules")

	// A user's unit tests need neither Docker nor a store's client.
	for _, dep := range linked["./coordtest"] {
		assert.NotRegexp(t, `dockertest|go-zookeeper|go\.etcd\.io`, dep, "./coordtest links it")
	}
}
