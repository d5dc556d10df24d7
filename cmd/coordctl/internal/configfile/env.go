package configfile

import (
	"regexp"
	"strings"

	"github.com/compose-spec/compose-go/v2/dotenv"
)

// parseEnv gives Docker Compose's parser one entry at a time, since it tells
// neither an entry's line nor that a key came twice. A $ is doubled first, so
// that the parser keeps it and fills in no variable.
func parseEnv(text string) (*node, error) {
	entry := regexp.MustCompile(`(?s)\A([^=:\n]*[=:])(?:` +
		`[ \t]*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')[ \t]*(?:#[^\n]*)?|([^\n]*))(?:\n|\z)`)
	comment := regexp.MustCompile(`[ \t]#.*`)
	inQuotes := strings.NewReplacer(`\\`, `\\`, `\$`, `$$`, `$`, `$$`)
	top := &node{}
	for line := 1; text != ""; {
		first, rest, _ := strings.Cut(text, "\n")
		if first = strings.TrimSpace(first); first == "" || first[0] == '#' {
			text, line = rest, line+1
			continue
		}
		parts := entry.FindStringSubmatch(text)
		if parts == nil {
			return nil, atLine(line, "not KEY=value")
		}
		whole, name, value, bare := parts[0], parts[1], parts[2], strings.TrimSpace(comment.ReplaceAllString(parts[3], ""))
		switch {
		case strings.HasPrefix(value, `"`):
			value = inQuotes.Replace(value)
		case strings.HasPrefix(bare, `"`) || strings.HasPrefix(bare, "'"):
			return nil, atLine(line, "a quote is not closed, or text follows it")
		case value == "":
			value = strings.ReplaceAll(bare, "$", "$$")
		}
		parsed, err := dotenv.UnmarshalWithLookup(name+value, nil)
		if err != nil { // which would quote the value, often a secret
			return nil, atLine(line, "not KEY=value with a key of letters, digits and _ . -")
		}
		for key, value := range parsed {
			top.addText(key, value, line)
		}
		text, line = text[len(whole):], line+strings.Count(whole, "\n")
	}
	return top, nil
}
