package layout

import (
	"strings"

	"github.com/coordkit/coordkit/backend"
)

// twoLevels asks for the nodes in the folders in folder.
func twoLevels(folder string, detail backend.Detail) backend.Query {
	return backend.Query{Path: folder, Depth: backend.Tree, Detail: detail, Shape: foldersIn(folder)}
}

type foldersIn string

func (f foldersIn) RoleOf(path string) backend.Role {
	if backend.Parent(path) == string(f) {
		return backend.Folder
	}
	return backend.Leaf
}

// markedFolders is the shape of config in coordkit's layout.
type markedFolders struct{}

func (markedFolders) RoleOf(path string) backend.Role {
	if strings.HasSuffix(path, folderMark) {
		return backend.Folder
	}
	return backend.Leaf
}

// foreignShape is a root that another library shares.
type foreignShape struct{ private string }

func (s foreignShape) RoleOf(path string) backend.Role {
	if within(path, s.private) || within(path, "/zookeeper") { // the server's own
		return backend.Skip
	}
	return backend.Either
}

func (l Layout) foreignTree(path string) backend.Query {
	return backend.Query{Path: path, Depth: backend.Tree, Shape: foreignShape{l.Private()}}
}
