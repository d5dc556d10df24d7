// Package layout is the stored format: where each recipe's nodes are, what they
// are called and what they hold. docs/format.md describes it.
package layout

import (
	"fmt"
	"strings"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
)

// A Dialect is coordkit's own layout, or that of another library.
type Dialect string

// The dialects.
const (
	Own     Dialect = ""
	Curator Dialect = "curator"
	Kazoo   Dialect = "kazoo"
	Etcd    Dialect = "etcd"
)

// maxRoot keeps the largest Apply within one write.
const maxRoot = 256

// A Layout places the nodes of one root, or of a space in it. It is comparable.
type Layout struct {
	Root    string
	Dialect Dialect
	// base holds the recipes' folders, and space goes before each name in them.
	base, space string
}

// New checks root, which is "" or begins with a slash.
func New(root string, dialect Dialect) (Layout, error) {
	switch dialect {
	case Own, Curator, Kazoo, Etcd:
	default:
		return Layout{}, fmt.Errorf("%w: unknown layout %q: use curator, kazoo or etcd", coord.ErrInvalid, dialect)
	}
	if root = strings.Trim(root, "/"); root != "" {
		if len(root) > maxRoot {
			return Layout{}, fmt.Errorf("%w: the root has %d bytes, and the limit is %d", coord.ErrInvalid, len(root), maxRoot)
		}
		if err := checkPath(root); err != nil {
			return Layout{}, fmt.Errorf("root: %w", err)
		}
		root = "/" + root
	}
	return Layout{Root: root, Dialect: dialect, base: root}, nil
}

const privateName = "_coordkit"

// Private is the folder of the nodes that are not any recipe's.
func (l Layout) Private() string { return l.Root + "/" + privateName }

// Filler is for Curator's ServiceDiscovery. It takes Private for a service if the
// root is its base path, and throws on a child that is not an instance.
func (l Layout) Filler() []byte {
	if l.Dialect != Curator {
		return nil
	}
	return []byte(`{"name":"` + privateName + `","enabled":false}`)
}

// Spaces is the layout of all spaces together. Their names are the same in
// every dialect, because no other library reads them.
func (l Layout) Spaces() Layout { return Layout{Root: l.Root, base: l.Private() + "/spaces"} }

// Space is the layout of one space.
func (l Layout) Space(name string) (Layout, error) {
	inner := l.Spaces()
	inner.space = l.space + Escape(name) + spaceMark
	return inner, CheckName(name)
}

// Keep says which folders outlast their nodes. In another library's layout a
// folder may get a value, and a kazoo Lock fails for good once its folder is gone.
func (l Layout) Keep() backend.Keep {
	switch l.Dialect {
	case Curator:
		return backend.KeepAbove
	case Kazoo:
		return backend.KeepAll
	}
	return 0
}

// folder is where all that one recipe stores is.
func (l Layout) folder(recipe string) string { return l.base + "/" + recipe }

// named is where the recipe called name is. In another library's layout that is
// the name itself, as a path below the root.
func (l Layout) named(folder, name string) (string, error) {
	if err := CheckName(name); err != nil {
		return "", err
	}
	if l.Dialect == Own {
		return l.folder(folder) + "/" + l.space + Escape(name), nil
	}
	if l.Dialect != Etcd {
		name = strings.Trim(name, "/")
		if err := checkPath(name); err != nil {
			return "", err
		}
	} else if l.Root != "" {
		name = strings.TrimPrefix(name, "/")
	}
	path := l.Root + "/" + name
	if within(path, l.Private()) || strings.Contains(name, "\x00") {
		return "", fmt.Errorf("%w: layout=%s reserves the name %q", coord.ErrInvalid, l.Dialect, name)
	}
	return path, nil
}

// nameOf undoes named. It is false for a name in another space.
func (l Layout) nameOf(folder, path string) (string, bool) {
	if l.Dialect != Own {
		return strings.CutPrefix(path, l.Root+"/")
	}
	escaped, ok := strings.CutPrefix(path, l.folder(folder)+"/"+l.space)
	if !ok {
		return "", false
	}
	return Unescape(escaped)
}

// own is named for a recipe that only coordkit's layout has.
func (l Layout) own(what, folder, name string) (string, error) {
	if l.Dialect != Own {
		return "", l.cannotShare(what)
	}
	return l.named(folder, name)
}

func (l Layout) cannotShare(what string) error {
	return fmt.Errorf("%w: layout=%s cannot share %s with that library; Client.Space gives one that only coordkit clients see",
		coord.ErrInvalid, l.Dialect, what)
}

// IDs is where the numbers of the IDGen called name are drawn.
func (l Layout) IDs(name string) (string, error) { return l.own("an ID generator", "ids", name) }

// IDsPerDraw is how many IDs one drawn number stands for, so that any crowd of
// callers needs one write and no compare-and-swap. It is prime so that the IDs
// of a lone caller spread evenly under a modulus.
const IDsPerDraw = 1_000_003

func within(path, folder string) bool {
	rest, ok := strings.CutPrefix(path, folder)
	return ok && (rest == "" || rest[0] == '/')
}

// Corrupt is the error for a node that does not belong where it is.
func Corrupt(path, want string) error {
	return fmt.Errorf("%w: node %q is not %s", coord.ErrInvalid, path, want)
}
