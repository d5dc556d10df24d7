package coordkit

import (
	"net/url"
	"strings"

	"github.com/coordkit/coordkit/migrate"
)

const migrateScheme = "migrate://"

func isMigration(text string) bool {
	return strings.HasPrefix(strings.ToLower(strings.TrimSpace(text)), migrateScheme)
}

// parseMigration takes each of the two URLs escaped, or as it is. In the second
// case the parameters after its "?" are its own.
func parseMigration(text string, options Options) (from, to migrate.End, err error) {
	usage := invalidURL("a migration is migrate://?from=URL&to=URL, with an optional ttl for both")
	text = strings.TrimSpace(text)
	if !isMigration(text) {
		return from, to, usage
	}
	query, ok := strings.CutPrefix(strings.TrimPrefix(text[len(migrateScheme):], "/"), "?")
	values, open := map[string]string{}, ""
	for part := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(part, "=")
		_, repeated := values[name]
		switch {
		case name != "from" && name != "to" && open != "":
			values[open] += "&" + part
		case !ok || repeated || name != "from" && name != "to" && name != "ttl":
			return from, to, usage
		case strings.Contains(value, "://"):
			if values[name], open = value, ""; strings.Contains(value, "?") {
				open = name
			}
		default:
			if values[name], err = url.QueryUnescape(value); err != nil {
				return from, to, usage
			}
			open = ""
		}
	}
	if values["from"] == "" || values["to"] == "" {
		return from, to, usage
	}
	if from, err = parseEnd(values["from"], values["ttl"], options); err != nil {
		return from, to, err
	}
	to, err = parseEnd(values["to"], values["ttl"], options)
	return from, to, err
}

func parseEnd(text, ttl string, options Options) (end migrate.End, err error) {
	if scheme, _, _ := strings.Cut(text, "://"); !strings.HasSuffix(scheme, "s") {
		options.TLS = nil // it is for the other end
	}
	if end.Store, end.Config, err = parseURL(text, options); err == nil && end.Config.TTL == 0 {
		end.Config.TTL, err = parseTTL(ttl)
	}
	return end, err
}
