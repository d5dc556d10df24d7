package layout

import (
	"bytes"
	"encoding/binary"
	"strings"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
)

// CleanKey drops the outer slashes.
func CleanKey(key string) string { return strings.Trim(key, "/") }

// configTop is the folder of the keys that have one level.
func (l Layout) configTop() string {
	switch {
	case l.Dialect != Own:
		return l.Root
	case l.space != "":
		return l.folder("config") + "/" + l.space + folderMark
	}
	return l.folder("config")
}

// Key asks for the node of a clean key. Each level but the last is a folder with
// a mark after its name, so a key and a level never share a node.
func (l Layout) Key(key string) (backend.Query, error) {
	if l.Dialect != Own {
		path, err := l.named("", key)
		return backend.Query{Path: path, Shape: foreignShape{l.Private()}}, err
	}
	if err := CheckName(key); err != nil {
		return backend.Query{}, err
	}
	levels := strings.Split(key, "/")
	for i, level := range levels {
		levels[i] = Escape(level)
	}
	return backend.Query{Path: l.configTop() + "/" + strings.Join(levels, folderMark+"/")}, nil
}

// Dir asks for all below a clean dir, which may be "".
func (l Layout) Dir(dir string) (backend.Query, error) {
	path := l.configTop()
	if dir != "" {
		key, err := l.Key(dir)
		if err != nil {
			return key, err
		}
		path = key.Path
	}
	q := l.foreignTree(path)
	if l.Dialect == Own {
		if q.Shape = (markedFolders{}); dir != "" {
			q.Path += folderMark
		}
	}
	q.Whole = true
	return q, nil
}

// KeyOf undoes Key.
func (l Layout) KeyOf(path string) (string, error) {
	rest := strings.TrimPrefix(path, l.configTop()+"/")
	if l.Dialect != Own {
		return rest, nil
	}
	levels := strings.Split(rest, folderMark+"/")
	for i, level := range levels {
		var ok bool
		if levels[i], ok = Unescape(level); !ok || strings.Contains(levels[i], "/") {
			return "", Corrupt(path, "a config key")
		}
	}
	return strings.Join(levels, "/"), nil
}

// IsKey is false for the contenders and instances that share the tree in another
// library's layout.
func (l Layout) IsKey(n backend.Node) bool { return l.Dialect == Own || n.Owner == "" }

// A value is stored as it is, unless its version is not simply the node's
// revision or it begins like a header. Then a header comes first: this mark, a
// letter, and a number as a varint.
const (
	headerMark = "\x00ck"
	addedFloor = 'f'
	ownVersion = 'v'
)

func withHeader(letter byte, number int64, value []byte) []byte {
	data := append(make([]byte, 0, len(value)+16), headerMark...)
	return append(binary.AppendVarint(append(data, letter), number), value...)
}

// EncodeValue gives the data, a copy, of a key written under floor.
func (l Layout) EncodeValue(value []byte, floor int64) []byte {
	if l.Dialect != Own || floor == 0 && !bytes.HasPrefix(value, []byte(headerMark)) {
		return append([]byte{}, value...)
	}
	return withHeader(addedFloor, floor, value)
}

// EncodeCopy gives the data of a key that keeps its version from another store.
// Another library's layout has no room for it: there the version rises.
func (l Layout) EncodeCopy(e coord.Entry) []byte {
	if l.Dialect != Own {
		return e.Value
	}
	return withHeader(ownVersion, e.Version, e.Value)
}

// Entry reads a key's node. It uses floor where the node cannot record its own.
func (l Layout) Entry(n backend.Node, floor int64) (coord.Entry, error) {
	key, err := l.KeyOf(n.Path)
	if err != nil {
		return coord.Entry{}, err
	}
	entry, err := l.keyless(n, floor)
	entry.Key = key
	return entry, err
}

func (l Layout) keyless(n backend.Node, floor int64) (coord.Entry, error) {
	value, version := n.Data, n.Rev
	if l.Dialect != Own {
		version += floor
	} else if header, ok := bytes.CutPrefix(value, []byte(headerMark)); ok {
		number, size := binary.Varint(header[min(1, len(header)):])
		if size <= 0 || number < 0 || header[0] != addedFloor && header[0] != ownVersion {
			return coord.Entry{}, Corrupt(n.Path, "a config value")
		}
		if value, version = header[1+size:], version+number; header[0] == ownVersion {
			version = number
		}
	}
	return coord.Entry{Value: append([]byte{}, value...), Version: version}, nil
}
