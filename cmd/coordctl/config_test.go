//go:build unix

package main

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/coord"
)

func (s shell) stored() map[string]string {
	entries, err := s.client().Config().List(s.Context(), "")
	require.NoError(s, err)
	values := map[string]string{}
	for _, e := range entries {
		values[e.Key] = string(e.Value)
	}
	return values
}

func TestConfigKeys(t *testing.T) {
	onBoth(t, func(s shell) {
		const value = "\x00\xff line\r\n"
		s.feed(value, "config", "set", "db/key", "-").exits(0)
		assert.Equal(s, value, s.ok("config", "get", "db/key"))
		s.fails(1, "config", "set", "db/key", "x", "--if-absent")

		version := decoded[struct{ Version int }](s, s.ok("config", "set", "db/key", "plain", "--json")).Version
		assert.JSONEq(s, fmt.Sprintf(`[{"key":"db/key","value":"plain","version":%d}]`, version), s.ok("config", "list", "db", "--json"))
		s.fails(1, "config", "delete", "db/key", "--if-version", strconv.Itoa(version+1))
		s.ok("config", "delete", "db/key", "--if-version", strconv.Itoa(version))
		assert.Contains(s, s.fails(1, "config", "get", "db/key"), "not found")
	})
}

func TestConfigWatch(t *testing.T) {
	s := onDev(t)
	key, tree := s.start("config", "watch", "db/a"), s.start("config", "watch", "db/", "--json")
	key.prints("deleted db/a\n")
	_, err := s.client().Config().Set(t.Context(), "db/a", []byte("1\n2"))
	require.NoError(t, err)
	key.prints(`created db/a = "1\n2"`)
	tree.prints(`{"event":"created","key":"db/a","value":"1\n2"`)
	key.signal(syscall.SIGINT)
	key.exits(0)
}

func TestExportThenImportIsExact(t *testing.T) {
	onBoth(t, func(s shell) {
		want := map[string]string{
			"a": "", "a/b": "\xff\x00", "a//c": " 007\r\n", "$base64": "AA==", "d/$base64": "AA==", "ключ\n🔑": "\ufeff\u2028\x7f",
			"e": `{"$base64":"AA=="}`, "big/1": strings.Repeat("\xfe", coord.MaxValue), "big/2": strings.Repeat("x", coord.MaxValue),
		}
		for i := range 250 {
			want[fmt.Sprint("many/", i)] = fmt.Sprint(i)
		}
		config := s.client().Config()
		for key, value := range want {
			_, err := config.Set(s.Context(), key, []byte(value))
			require.NoError(s, err)
		}
		exported, other := s.ok("config", "export"), s.at(s.url+"-copy")
		assert.Equal(s, "259 created, 0 changed, 0 unchanged.\n", other.feed(exported, "config", "import", "-").exits(0).stdout.String())
		assert.True(s, assert.ObjectsAreEqual(want, other.stored()), "the copy differs")
		assert.JSONEq(s, `{"b": {"$base64": "/wA="}, "/c": " 007\r\n"}`, s.ok("config", "export", "a", "--relative"))
	})
}

func TestImport(t *testing.T) {
	s := onDev(t)
	s.write("old.env", "port=1\nhost=h\nextra=stays\n")
	s.ok("config", "import", "old.env", "--prefix", "db")
	before := s.stored()

	s.write("new.yml", "db:\n  port: 007\n  host: h\n  user: u\n")
	assert.Equal(t, "- db/port = 1\n+ db/port = 007\n+ db/user = u\nDry run: 1 to create, 1 to change, 1 unchanged.\n",
		s.ok("config", "import", "new.yml", "--dry-run"))
	s.write("bad.yml", "db:\n  port: 2\ndb/port: 3\n")
	assert.Contains(t, s.fails(1, "config", "import", "bad.yml"), `line 3: key "db/port" was already given on line 2`)
	s.write("quotes.properties", `a="b"`)
	assert.Contains(t, s.start("config", "import", "quotes.properties", "--dry-run").exits(0).stderr.String(), "quotes are part of the value")
	assert.Equal(t, before, s.stored())

	assert.JSONEq(t, `{"created":1,"changed":1,"unchanged":1,"dry_run":false}`, s.ok("config", "import", "new.yml", "--json"))
	assert.Equal(t, map[string]string{"db/port": "007", "db/host": "h", "db/user": "u", "db/extra": "stays"}, s.stored())
}

func TestImportOfAKeyThatTheLayoutRefuses(t *testing.T) {
	t.Parallel()
	s := newShell(t, zooKeeper.Get(t).URL()+"?layout=curator")
	s.write("f.properties", "a=1\nb/../c=2\n")
	assert.Contains(t, s.fails(1, "config", "import", "f.properties"), "line 2")
	assert.Equal(t, "{}\n", s.ok("config", "export"))
}
