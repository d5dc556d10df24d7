// Package configfile turns files into config keys, and keys into a file.
package configfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/coordkit/coordkit/cmd/coordctl/internal/safetext"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/layout"
)

// Formats are the names of those that [Parse] reads.
var Formats = []string{"json", "yaml", "properties", "env"}

var parsers = map[string]func(text string) (*node, error){
	"json": parseJSON, "yaml": parseYAML, "properties": parseProperties, "env": parseEnv,
}

// FormatOf goes by a file's name. It is "" if that does not tell.
func FormatOf(path string) string {
	name := strings.ToLower(filepath.Base(path))
	switch ext := strings.TrimPrefix(filepath.Ext(name), "."); {
	case parsers[ext] != nil:
		return ext
	case ext == "yml":
		return "yaml"
	case ext == "jsonc":
		return "json"
	case strings.HasPrefix(name, ".env."):
		return "env"
	}
	return ""
}

// Options say how to read a file.
type Options struct {
	// Format is one of [Formats].
	Format string
	// Encoding is that of a file with no byte-order mark; nil is UTF-8.
	Encoding encoding.Encoding
	// Prefix is the level that the keys go below.
	Prefix string
}

// A Pair is a key, its value, and the line that gave it.
type Pair struct {
	Key, Value string
	Line       int
}

// Parse returns a file's keys in its order, all within the store's limits.
func Parse(data []byte, options Options) ([]Pair, error) {
	text, err := decode(data, options.Encoding)
	if err != nil {
		return nil, err
	}
	if strings.TrimSpace(text) == "" { // which is what a failed export leaves
		return nil, errors.New("the file is empty")
	}
	top, err := parsers[options.Format](text)
	if err != nil {
		return nil, err
	}
	if top.kind != mapping {
		return nil, atLine(top.line, "the file must hold keys with values, not a list or a lone value")
	}
	f := flattener{lines: map[string]int{}}
	if err := f.addMembers(layout.CleanKey(options.Prefix), top); err != nil {
		return nil, err
	}
	return f.pairs, nil
}

// decode gives UTF-8 with LF line endings.
func decode(data []byte, from encoding.Encoding) (string, error) {
	if from == nil || from == unicode.UTF8 { // whose decoder would hide bad bytes
		from = encoding.Nop
	}
	// BOMOverride would hide them too, behind UTF-8's mark.
	if rest, marked := bytes.CutPrefix(data, []byte("\ufeff")); marked {
		data, from = rest, encoding.Nop
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(from.NewDecoder()), data)
	if err != nil {
		return "", err
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	number := 0
	for line := range strings.Lines(text) {
		if number++; !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			return "", atLine(number, "not UTF-8 text: save the file as UTF-8, or name its encoding, as in --encoding latin1")
		}
	}
	return text, nil
}

func atLine(line int, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", line, fmt.Sprintf(format, args...))
}

// binaryKey is the only key of an object that stands for bytes.
const binaryKey = "$base64"

// A Value is bytes in JSON: a string if they are UTF-8, else {"$base64": "..."}.
type Value []byte

// MarshalJSON implements [json.Marshaler].
func (v Value) MarshalJSON() ([]byte, error) {
	if utf8.Valid(v) {
		return safetext.JSON(string(v), "")
	}
	return json.Marshal(map[string][]byte{binaryKey: v})
}

// Export gives JSON from which [Parse] reads the same keys and bytes. It is flat,
// because a key may have the name of a level.
func Export(entries []coord.Entry) ([]byte, error) {
	values := make(map[string]Value, len(entries))
	for _, e := range entries {
		values[e.Key] = e.Value
	}
	return safetext.JSON(values, "  ")
}
