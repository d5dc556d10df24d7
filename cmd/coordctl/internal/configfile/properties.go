package configfile

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/magiconair/properties"
)

// parseProperties gives the parser one entry at a time, since it tells neither
// an entry's line nor that a key came twice.
func parseProperties(text string) (*node, error) {
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	escapes := regexp.MustCompile(`\\\\|\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}`)
	top, lines := &node{}, strings.Split(text, "\n")
	for i := 0; i < len(lines); i++ {
		first, line := i+1, strings.TrimLeft(lines[i], " \t\f")
		if line == "" || line[0] == '#' || line[0] == '!' {
			continue
		}
		var entry strings.Builder
		for continues(line) {
			entry.WriteString(line[:len(line)-1])
			if i, line = i+1, ""; i < len(lines) {
				line = strings.TrimLeft(lines[i], " \t\f")
			}
		}
		entry.WriteString(line)
		parsed, err := loader.LoadBytes([]byte(escapes.ReplaceAllStringFunc(entry.String(), joinSurrogates)))
		if err != nil {
			return nil, atLine(first, `not key=value, or \u without four hex digits (write a backslash as \\)`)
		}
		for key, value := range parsed.Map() {
			top.addText(key, value, first)
		}
	}
	return top, nil
}

func continues(line string) bool { return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1 }

// joinSurrogates reads the two escapes that Java writes for an emoji, say, which
// the parser would turn into two replacement characters.
func joinSurrogates(escape string) string {
	if escape == `\\` {
		return escape
	}
	high, _ := strconv.ParseUint(escape[2:6], 16, 16) // the pattern has checked both
	low, _ := strconv.ParseUint(escape[8:], 16, 16)
	return string(utf16.DecodeRune(rune(high), rune(low)))
}
