package configfile

import (
	"encoding/base64"
	"errors"
	"strconv"
	"strings"

	"github.com/coordkit/coordkit/internal/layout"
)

// A node is a part of a file, in any format.
type node struct {
	kind kind
	line int
	// text is a scalar's, as it was typed but for quotes and escapes.
	text    string
	members []member
}

type kind int

const (
	mapping kind = iota
	list
	scalar
)

// A member is a node in a mapping, or in a list, where its name is its index.
type member struct {
	name  string
	line  int
	value *node
}

func (n *node) addItem(item *node) {
	n.members = append(n.members, member{strconv.Itoa(len(n.members)), item.line, item})
}

func (n *node) addText(name, text string, line int) {
	n.members = append(n.members, member{name, line, &node{kind: scalar, line: line, text: text}})
}

func binary(encoded string, line int) (*node, error) {
	data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(encoded), ""))
	if err != nil {
		return nil, atLine(line, "%v", err)
	}
	return &node{kind: scalar, line: line, text: string(data)}, nil
}

// maxNodes stops a small YAML file whose aliases multiply without end.
const maxNodes = 2_000_000

// A flattener turns nesting into a/b keys.
type flattener struct {
	pairs []Pair
	lines map[string]int
	nodes int
}

func (f *flattener) addMembers(level string, n *node) error {
	names := make(map[string]int, len(n.members))
	for _, m := range n.members {
		key := layout.CleanKey(m.name)
		if key == "" {
			return atLine(m.line, "a key is empty")
		}
		if level != "" {
			key = level + "/" + key
		}
		if first, seen := names[m.name]; seen {
			return twice(key, first, m.line)
		}
		names[m.name] = m.line
		if err := f.add(key, m.line, m.value); err != nil {
			return err
		}
	}
	return nil
}

func (f *flattener) add(key string, line int, n *node) (err error) {
	if f.nodes++; f.nodes > maxNodes {
		return atLine(line, "the file has more than %d keys and levels", maxNodes)
	}
	if len(n.members) == 1 && n.members[0].name == binaryKey && n.members[0].value.kind == scalar {
		if n, err = binary(n.members[0].value.text, line); err != nil {
			return err
		}
	}
	if err := errors.Join(layout.CheckName(key), layout.CheckValue(len(n.text))); err != nil {
		return atLine(line, "key %.60q: %v", key, err)
	}
	if n.kind != scalar {
		return f.addMembers(key, n)
	}
	if first, seen := f.lines[key]; seen {
		return twice(key, first, line)
	}
	f.lines[key], f.pairs = line, append(f.pairs, Pair{key, n.text, line})
	return nil
}

func twice(key string, first, again int) error {
	return atLine(again, "key %q was already given on line %d", key, first)
}
