package configfile

import (
	"errors"
	"strings"

	"github.com/tailscale/hujson"
)

// parseJSON allows comments and trailing commas.
func parseJSON(text string) (*node, error) {
	// The parser wants a newline after a last comment.
	top, err := hujson.Parse([]byte(strings.TrimSuffix(text, "\n") + "\n"))
	if err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
	}
	r := jsonReader{text: text, line: 1}
	return r.read(top), nil
}

// A jsonReader counts lines as it goes through the values in order.
type jsonReader struct {
	text         string
	offset, line int
}

func (r *jsonReader) read(v hujson.Value) *node {
	r.line += strings.Count(r.text[r.offset:v.StartOffset], "\n")
	r.offset = v.StartOffset
	n := &node{line: r.line}
	switch v := v.Value.(type) {
	case hujson.Literal:
		if n.kind, n.text = scalar, string(v); v.Kind() == '"' {
			n.text = v.String()
		}
	case *hujson.Object:
		for _, m := range v.Members {
			name := r.read(m.Name)
			n.members = append(n.members, member{name.text, name.line, r.read(m.Value)})
		}
	case *hujson.Array:
		n.kind = list
		for _, item := range v.Elements {
			n.addItem(r.read(item))
		}
	}
	return n
}
