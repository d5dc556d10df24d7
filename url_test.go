package coordkit

import (
	"crypto/tls"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/coord"
)

// Nothing here connects: parsing only builds a store.

func TestParseURL(t *testing.T) {
	for text, want := range map[string]struct {
		store, root, layout string
		ttl                 time.Duration
	}{
		"zk://a,b:1/my/app?ttl=3s":      {"zk://a:2181,b:1", "my/app", "", 3 * time.Second},
		" ZKS://a?layout=kazoo\n":       {"zks://a:2181", "", "kazoo", 0},
		"etcd://u:p@ss@[::1]/a%20b%40":  {"etcd://[::1]:2379", "a b@", "", 0},
		"etcds://a:1/?layout=etcd":      {"etcds://a:1", "", "etcd", 0},
		"mem://name/app?ttl=500ms":      {"mem://name", "app", "", 500 * time.Millisecond},
		"zk://a?acl=sasl:u@REALM:cdrwa": {"zk://a:2181", "", "", 0},
	} {
		store, cfg, err := parseURL(text, Options{})
		require.NoError(t, err, text)
		require.Equal(t, []any{want.store, want.root, want.layout, want.ttl}, []any{store.String(), cfg.Root, cfg.Layout, cfg.TTL}, text)
	}
}

func TestBadURLSaysWhatIsWrong(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("empty", nil, 0o600))
	for text, want := range map[string]string{
		"":                                   "must begin with",
		"a:2181":                             "must begin with",
		"consul://a":                         "must begin with",
		"zk:///app":                          "no host",
		"zk://a,,b":                          "host 2 of 3",
		"zk://a:99999":                       "host 1 of 1",
		"zk://a/%zz":                         "hex digits",
		"zk://a/b#c":                         "%23",
		"zk://a?tll=1s":                      `unknown parameter "tll"`,
		"zk://a?ca=empty":                    `unknown parameter "ca"`,
		"zk://a?ttl=10":                      "not a duration",
		"zk://a?ttl=-1s":                     "not a duration",
		"zk://a?ttl=":                        "exactly one value",
		"zk://a?ttl=1s&ttl=2s":               "exactly one value",
		"zk://a?ttl=1s;layout=kazoo":         "malformed",
		"zk://a?layout=etcd":                 "does not fit",
		"zk://a?acl=world":                   "entry 1 of acl",
		"zk://:p@a":                          "needs a user",
		"zk://u:p@a?password_file=empty":     "both",
		"zk://u@a?password_file=missing":     "missing",
		"etcd://u@a":                         "no password",
		"etcds://a?ca=empty":                 "no PEM certificate",
		"etcds://a?cert=empty":               "go together",
		"etcds://a?cert=empty&key=empty":     "cert and key",
		"mem://u:p@name":                     "no credentials",
		"migrate://?from=mem://a":            "from=URL&to=URL",
		"migrate://?from=mem://a&to=bad://b": "must begin with",
	} {
		_, err := parseAny(text)
		require.ErrorIs(t, err, coord.ErrInvalid, text)
		require.ErrorContains(t, err, want, text)
	}
	_, _, err := parseURL("zk://a", Options{TLS: &tls.Config{}})
	require.ErrorContains(t, err, "needs zks://")
}

func TestPasswordFileLosesOnlyWhatAnEditorAdds(t *testing.T) {
	file := filepath.Join(t.TempDir(), "app@1")
	require.NoError(t, os.WriteFile(file, []byte("\ufeff pass word \r\n"), 0o600))
	u, err := splitURL("zk://u@a:1?password_file=" + file)
	require.NoError(t, err)
	password, err := u.readPassword()
	require.NoError(t, err)
	require.Equal(t, " pass word ", password)
}

// parseAny returns all that a URL could bring into an error or a log.
func parseAny(text string) (shown string, err error) {
	if isMigration(text) {
		from, to, err := parseMigration(text, Options{})
		return fmt.Sprint(from.Store, from.Config.Root, to.Store, to.Config.Root, err), err
	}
	store, cfg, err := parseURL(text, Options{})
	return fmt.Sprint(store, cfg.Root, err), err
}

// namesAFile keeps the fuzzer from having files read.
func namesAFile(text string) bool {
	for range 3 { // a migration's URLs are escaped once more
		if fileParameter.MatchString(text) {
			return true
		}
		text = escapedByte.ReplaceAllStringFunc(text, func(escaped string) string {
			plain, _ := url.PathUnescape(escaped)
			return plain
		})
	}
	return false
}

var (
	fileParameter = regexp.MustCompile(`(password_file|ca|cert|key)=`)
	escapedByte   = regexp.MustCompile(`%[[:xdigit:]]{2}`)
	// With one of these in it, what was meant as a password is a well-formed query.
	knownParameter = regexp.MustCompile(`\?(ttl|layout|acl)=|&(from|to|ttl)\b`)
)

func FuzzURL(f *testing.F) {
	for _, text := range []string{
		"", "://", "zk://", "zk://u:p@a,[::1]:2/r?ttl=1s&layout=curator&acl=world:anyone:r", "etcds://@:/?&", "mem://n/%00",
		"migrate://?from=zk://a/r?ttl=1s&layout=kazoo&to=etcd%3A%2F%2Fb&ttl=2s", "migrate://",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if namesAFile(text) {
			return
		}
		if _, err := parseAny(text); err != nil {
			require.ErrorIs(t, err, coord.ErrInvalid)
		}
	})
}

// The password is a secret on each side of any text, typed with or without escapes.
func FuzzPasswordIsNeverShown(f *testing.F) {
	for _, middle := range []string{"", "@", ":", "/", "?", "#", "%", "&", "=", ",", " ", "?a=", "/?a=b&", "@a/", "@a?b=", "://", "]"} {
		f.Add(middle, "host/root")
		f.Add(middle, "host:port?bad=1")
	}
	f.Fuzz(func(t *testing.T, middle, rest string) {
		const secret = "31337" // it could pass for a port
		if strings.Contains(middle+rest, secret) || namesAFile(middle+rest) {
			return
		}
		password := secret + middle + secret
		escaped := strings.ReplaceAll(url.QueryEscape(password), "+", "%20")
		u, err := splitURL("zk://user:" + escaped + "@host")
		require.NoError(t, err)
		require.Equal(t, password, u.password)

		spellings := []string{escaped}
		if !knownParameter.MatchString(password) {
			spellings = append(spellings, password)
		}
		for _, spelling := range spellings {
			for _, scheme := range []string{"zk", "etcds", "mem", "typo", "migrate"} {
				text := scheme + "://user:" + spelling + "@" + rest
				for _, text := range []string{text, "migrate://?to=mem://b&from=" + text, "migrate://?to=mem://b&from=" + url.QueryEscape(text)} {
					shown, _ := parseAny(text)
					require.NotContains(t, shown, secret, text)
				}
			}
		}
	})
}
