// Package safetext keeps stored text from acting on a terminal, and passwords
// out of messages.
package safetext

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// acts is true for control codes, and for what breaks or reorders a line.
func acts(r rune) bool {
	return unicode.IsControl(r) || r >= '\u061c' && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Cell gives text as it is, or as a quoted string where that could mislead.
func Cell(text string) string {
	if text == "" || text[0] == '"' || strings.TrimSpace(text) != text || !utf8.ValidString(text) || strings.ContainsFunc(text, acts) {
		return strconv.Quote(text)
	}
	return text
}

// Block escapes all that acts on a terminal, but for newlines and tabs.
func Block(text string) string {
	var safe strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		piece := text[:size]
		if r == utf8.RuneError && size == 1 || acts(r) && r != '\n' && r != '\t' {
			piece = strings.Trim(strconv.Quote(piece), `"`)
		}
		safe.WriteString(piece)
		text = text[size:]
	}
	return safe.String()
}

// JSON encodes v and a newline. It also escapes the control codes that JSON allows.
func JSON(v any, indent string) ([]byte, error) {
	var plain bytes.Buffer
	encoder := json.NewEncoder(&plain)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(v); err != nil {
		return nil, err
	}
	safe := make([]byte, 0, plain.Len())
	for _, r := range plain.String() {
		if r != '\n' && acts(r) {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = utf8.AppendRune(safe, r)
		}
	}
	return safe, nil
}

// Redact hides the password of each URL in a message, also in a URL that is
// escaped inside another. A URL typed in the wrong place gets quoted by errors.
func Redact(message string) string {
	password := regexp.MustCompile(`(?i)(://[^:/\s]*:).*(@)|(%3A%2F%2F\S*?%3A)\S*(%40)`)
	return password.ReplaceAllString(message, "${1}${3}xxxxx${2}${4}")
}
