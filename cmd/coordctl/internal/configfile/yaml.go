package configfile

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"
)

func parseYAML(text string) (*node, error) {
	var top *yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && top == nil:
			return &node{}, nil
		case errors.Is(err, io.EOF):
			return yamlReader{}.read(top)
		case err != nil:
			return nil, yamlError(err, text)
		case len(document.Content) == 0 || document.Content[0].ShortTag() == "!!null": // a stray ---
		case top != nil:
			return nil, atLine(document.Line, "a second document begins: import one at a time")
		default:
			top = document.Content[0]
		}
	}
}

// yamlError adds the line, and a likely cause that cannot be seen in an editor.
func yamlError(err error, text string) error {
	bad, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return err
	}
	line, message := bad.Mark.Line, bad.Message
	if line == 0 { // the parser does not say where it met a control code
		at := strings.IndexFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' })
		line = 1 + strings.Count(text[:max(at, 0)], "\n")
	}
	if bad.ContextMsg != "" && bad.ContextMark.Line != line {
		message += fmt.Sprintf(", %s that begins on line %d", bad.ContextMsg, bad.ContextMark.Line)
	}
	lines := strings.Split(text, "\n")
	for i := min(line, len(lines)); i >= max(line-1, 1); i-- {
		if strings.HasPrefix(strings.TrimLeft(lines[i-1], " "), "\t") {
			return atLine(i, "it is indented with a tab, and YAML needs spaces (%s)", message)
		}
		if strings.Contains(lines[i-1], ":"+noBreakSpace) {
			return atLine(i, "a no-break space follows the colon, and YAML needs a plain one (%s)", message)
		}
	}
	return atLine(line, "%s", message)
}

// noBreakSpace comes with text that was copied from a web page.
const noBreakSpace = "\u00a0"

// A yamlReader remembers what it has read, for aliases; nil is being read.
type yamlReader map[*yaml.Node]*node

func (r yamlReader) read(y *yaml.Node) (n *node, err error) {
	if y.Kind == yaml.AliasNode {
		if known, seen := r[y.Alias]; seen && known == nil {
			return nil, atLine(y.Line, "*%s is used inside itself", y.Value)
		} else if seen {
			return known, nil
		}
		y = y.Alias
	}
	r[y] = nil
	switch {
	case y.Kind == yaml.MappingNode:
		n, err = r.readMapping(y)
	case y.Kind == yaml.SequenceNode:
		n, err = r.readList(y)
	case y.ShortTag() == "!!binary":
		n, err = binary(y.Value, y.Line)
	case !strings.HasPrefix(y.ShortTag(), "!!"):
		err = atLine(y.Line, "the tag %s has no meaning here: put the value in quotes", y.Tag)
	default:
		n = &node{kind: scalar, line: y.Line, text: y.Value}
	}
	r[y] = n
	return n, err
}

func (r yamlReader) readList(y *yaml.Node) (*node, error) {
	n := &node{kind: list, line: y.Line}
	for _, content := range y.Content {
		item, err := r.read(content)
		if err != nil {
			return nil, err
		}
		n.addItem(item)
	}
	return n, nil
}

func (r yamlReader) readMapping(y *yaml.Node) (*node, error) {
	n := &node{line: y.Line}
	var merged []member
	for i := 0; i < len(y.Content); i += 2 {
		key := y.Content[i]
		name, err := r.read(key)
		if err != nil {
			return nil, err
		}
		value, err := r.read(y.Content[i+1])
		switch {
		case err != nil:
			return nil, err
		case name.kind != scalar:
			return nil, atLine(key.Line, "a key is a list or a mapping")
		case key.Style == 0 && strings.HasPrefix(name.text, noBreakSpace):
			return nil, atLine(key.Line, "it is indented with no-break spaces, and YAML needs plain ones")
		case key.ShortTag() != "!!merge":
			n.members = append(n.members, member{name.text, key.Line, value})
		case value.kind == list:
			merged = append(merged, value.members...)
		default:
			merged = append(merged, member{line: key.Line, value: value})
		}
	}
	return n, n.merge(merged)
}

// merge adds the members of other mappings. Its own come first, then the earliest.
func (n *node) merge(others []member) error {
	if len(others) == 0 {
		return nil
	}
	taken := map[string]bool{}
	for _, m := range n.members {
		taken[m.name] = true
	}
	for _, other := range others {
		if other.value.kind != mapping {
			return atLine(other.line, "<< needs a mapping, or a list of them")
		}
		for _, m := range other.value.members {
			if !taken[m.name] {
				taken[m.name], n.members = true, append(n.members, m)
			}
		}
	}
	return nil
}
