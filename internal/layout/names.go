package layout

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/coordkit/coordkit/coord"
)

// Escape never gives these, so they cannot be part of a name.
const (
	spaceMark  = "@"
	folderMark = "+"
)

// CheckName applies the limits on a name.
func CheckName(name string) error {
	switch {
	case name == "":
		return fmt.Errorf("%w: the name is empty", coord.ErrInvalid)
	case len(name) > coord.MaxName:
		return fmt.Errorf("%w: the name has %d bytes, and the limit is %d", coord.ErrInvalid, len(name), coord.MaxName)
	case !utf8.ValidString(name):
		return fmt.Errorf("%w: the name is not UTF-8", coord.ErrInvalid)
	}
	return nil
}

// CheckValue applies the limit on a value or item of size bytes.
func CheckValue(size int) error {
	if size > coord.MaxValue {
		return fmt.Errorf("%w: %d bytes of data, and the limit is %d (512 KiB)", coord.ErrInvalid, size, coord.MaxValue)
	}
	return nil
}

// Escape makes a name one part of a path that every store takes.
func Escape(name string) string {
	escaped := strings.ReplaceAll(url.QueryEscape(name), "+", "%20")
	if strings.HasPrefix(escaped, ".") { // ZooKeeper refuses "." and ".."
		return "%2E" + escaped[1:]
	}
	return escaped
}

// Unescape is false for what Escape cannot have given.
func Unescape(escaped string) (string, bool) {
	name, err := url.PathUnescape(escaped)
	return name, err == nil && Escape(name) == escaped
}

// checkPath applies ZooKeeper's rules to a path that is stored unescaped.
func checkPath(path string) error {
	for part := range strings.SplitSeq(path, "/") {
		if part == "" || part == "." || part == ".." {
			return fmt.Errorf("%w: the path %q has an empty or relative part", coord.ErrInvalid, path)
		}
	}
	for _, r := range path {
		if unicode.IsControl(r) || r >= 0xd800 && r <= 0xf8ff || r >= 0xfff0 {
			return fmt.Errorf("%w: the path %q has the character %U, which ZooKeeper refuses", coord.ErrInvalid, path, r)
		}
	}
	return nil
}

// marshal is for this package's types, which always encode.
func marshal(v any) []byte {
	data, _ := json.Marshal(v)
	return data
}

// frame stores a line of JSON and then any bytes.
func frame(header any, body []byte) []byte { return append(append(marshal(header), '\n'), body...) }

func unframe(data []byte, header any) (body []byte, ok bool) {
	line, body, ok := bytes.Cut(data, []byte("\n"))
	return body, ok && json.Unmarshal(line, header) == nil
}
