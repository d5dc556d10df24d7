package memory

import "github.com/coordkit/coordkit/backend"

// A tree maps the path of each folder that is not empty to its content.
type tree map[string]*folder

type folder struct {
	nodes   map[string]*backend.Node
	folders map[string]struct{}
}

func (t tree) get(path string) *backend.Node {
	if f := t[backend.Parent(path)]; f != nil {
		return f.nodes[path]
	}
	return nil
}

func (t tree) put(n *backend.Node) { t.open(backend.Parent(n.Path)).nodes[n.Path] = n }

func (t tree) open(path string) *folder {
	if t[path] == nil {
		t[path] = &folder{map[string]*backend.Node{}, map[string]struct{}{}}
		if path != "" {
			t.open(backend.Parent(path)).folders[path] = struct{}{}
		}
	}
	return t[path]
}

func (t tree) remove(path string) {
	dir := backend.Parent(path)
	delete(t[dir].nodes, path)
	for dir != "" && len(t[dir].nodes)+len(t[dir].folders) == 0 {
		delete(t, dir)
		delete(t[backend.Parent(dir)].folders, dir)
		dir = backend.Parent(dir)
	}
}

func (t tree) answer(q backend.Query) []backend.Node {
	if q.Depth == backend.One {
		if n := t.get(q.Path); n != nil {
			return []backend.Node{*n}
		}
		return nil
	}
	nodes := t.collect(nil, q, q.Path)
	backend.Sort(nodes)
	return nodes
}

func (t tree) collect(nodes []backend.Node, q backend.Query, dir string) []backend.Node {
	f := t[dir]
	if f == nil {
		return nodes
	}
	for path, n := range f.nodes {
		if q.Matches(path) {
			nodes = append(nodes, *n)
		}
	}
	if q.Depth == backend.Tree {
		for sub := range f.folders {
			nodes = t.collect(nodes, q, sub)
		}
	}
	return nodes
}
