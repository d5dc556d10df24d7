package configfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/coordkit/coordkit/coord"
)

func values(t require.TestingT, text string, options Options) map[string]string {
	pairs, err := Parse([]byte(text), options)
	require.NoError(t, err)
	values := map[string]string{}
	for _, p := range pairs {
		values[p.Key] = p.Value
	}
	return values
}

var samples = []struct {
	format, text string
	want         map[string]string
}{
	{"json", `// settings
{"db": {"port": 1.10, "id": 12345678901234567890, "on": true, "none": null, "empty": {}},
 "hosts": ["a", {"b": "\ud83d\udd11\n"}], /* why */ "名前": "é", "raw": {"$base64": "/w=="},
} // end`, map[string]string{
		"db/port": "1.10", "db/id": "12345678901234567890", "db/on": "true", "db/none": "null",
		"hosts/0": "a", "hosts/1/b": "🔑\n", "名前": "é", "raw": "\xff",
	}},
	{"yaml", `---
base: &base {zip: 00501, country: NO}
site:
  <<: *base
  country: SE # why
  since: 2024-01-02
  empty:
  1.0: 0x1F
  text: |
    два
    lines
raw: !!binary /w==
list: [~, '1']
---`, map[string]string{
		"base/zip": "00501", "base/country": "NO", "site/zip": "00501", "site/country": "SE", "site/since": "2024-01-02",
		"site/empty": "", "site/1.0": "0x1F", "site/text": "два\nlines\n", "raw": "\xff", "list/0": "~", "list/1": "1",
	}},
	{"properties", `# not continued \
db.url = jdbc:x?a=${b}#c
! why
long: one, \
      two
path=c:\\ud83d\\
emoji \ud83d\udd11 \u00e9
a\ b/ключ=
bare`, map[string]string{
		"db.url": "jdbc:x?a=${b}#c", "long": "one, two", "path": `c:\ud83d\`, "emoji": "🔑 é", "a b/ключ": "", "bare": "",
	}},
	{"env", `# it's a comment
export A=pa$WORD$$ # why
B = two words#1
C="x\n\"y\" $A \$A \\"  # why
  D='$A \n'
E= # nothing
ИМЯ="first
second"
F-G=http://h/?a=b&c
H=it's`, map[string]string{
		"A": "pa$WORD$$", "B": "two words#1", "C": "x\n\"y\" $A $A \\", "D": `$A \n`, "E": "", "ИМЯ": "first\nsecond",
		"F-G": "http://h/?a=b&c", "H": "it's",
	}},
}

func TestFilesAsTheyAreSaved(t *testing.T) {
	for _, sample := range samples {
		utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample.text)
		require.NoError(t, err)
		for name, text := range map[string]string{
			"plain": sample.text, "newlines": sample.text + "\n\n", "bom": "\ufeff" + sample.text, "utf16": utf16,
			"crlf": strings.ReplaceAll(sample.text+"\n", "\n", "\r\n"),
		} {
			t.Run(sample.format+"/"+name, func(t *testing.T) {
				assert.Equal(t, sample.want, values(t, text, Options{Format: sample.format}))
			})
		}
	}
}

func TestEncodingAndPrefix(t *testing.T) {
	assert.Equal(t, map[string]string{"p/q/a": "é"}, values(t, "a=\xe9", Options{Format: "properties", Encoding: charmap.Windows1252, Prefix: "/p/q/"}))
}

func TestBadFilesNameTheLine(t *testing.T) {
	for _, bad := range []struct{ format, text, want string }{
		{"json", "{\n\"a\": 1\n\"b\": 2}", "line 3"},
		{"json", "{\"a\": {\"x\": 1},\n\"a\": {\"y\": 2}}", `line 2: key "a" was already given on line 1`},
		{"json", "{\"a/b\": 1,\n\"a\": {\n\"b\": 2}}", `line 3: key "a/b" was already given on line 1`},
		{"json", "{\"a\": 1,\n\"/a/\": 2}", `line 2: key "a" was already`},
		{"json", "\n[1]", "line 2: the file must hold keys"},
		{"json", "{}\n{}", "line 2"},
		{"json", "{\n\"\": 1}", "line 2: a key is empty"},
		{"json", "{\n\"a\": {\"$base64\": \"!\"}}", "line 2: illegal base64"},
		{"yaml", "a: 1\nb: [\nc: 2: 3\n", "line 3"},
		{"yaml", "a: 1\nb: 2\na: 3\n", `line 3: key "a" was already given on line 1`},
		{"yaml", "a: 1\n---\nb: 2\n", "line 2: a second document"},
		{"yaml", "a: &a\n  b: *a\n", "line 2: *a is used inside itself"},
		{"yaml", "a: 1\nb: *nowhere\n", "line 2"},
		{"yaml", "a: 1\nb: !secret x\n", "line 2: the tag !secret"},
		{"yaml", "a: 1\nb: \x01\n", "line 2"},
		{"yaml", "a:\n\tb: 1\n", "line 2: it is indented with a tab"},
		{"yaml", "a:\n  b:\u00a01\n  c: 2\n", "line 2: a no-break space"},
		{"yaml", "a:\n\u00a0\u00a0b: 1\n", "line 2: it is indented with no-break"},
		{"env", "\n", "the file is empty"},
		{"yaml", "a: 1\n<<: 2\n", "line 2: << needs a mapping"},
		{"yaml", "a: 1\nb: {{ template }}\n", "line 2: a key is a list or a mapping"},
		{"properties", "a=1\\\n2\nb=c:\\users\n", "line 3"},
		{"properties", "a=1\na=1\n", `line 2: key "a" was already`},
		{"properties", "a=1\n=2\n", "line 2"},
		{"properties", "\ufeffa=1\nb=\xe9\n", "line 2: not UTF-8"},
		{"env", "A='1\n2'\nB\n", "line 3: not KEY=value"},
		{"env", "A=1\nB=\"open\nC=2\n", "line 2: a quote is not closed"},
		{"env", "A=1\nB C=2\n", "line 2"},
		{"env", "A=1\nA=2\n", `line 2: key "A" was already`},
		{"env", "A=1\n" + strings.Repeat("K", coord.MaxName+1) + "=2", "line 2"},
		{"json", "{\n\"a\": \"" + strings.Repeat("v", coord.MaxValue+1) + "\"}", "line 2"},
	} {
		_, err := Parse([]byte(bad.text), Options{Format: bad.format})
		assert.ErrorContains(t, err, bad.want, "%.80q", bad.text)
	}
}

func TestAliasesCannotMultiplyWithoutEnd(t *testing.T) {
	text := "l0: &l0 {}\n"
	for i := range 40 {
		text += fmt.Sprintf("l%d: &l%[1]d [*l%d, *l%[2]d]\n", i+1, i)
	}
	_, err := Parse([]byte(text), Options{Format: "yaml"})
	assert.ErrorContains(t, err, "more than")
}

func TestFormatOf(t *testing.T) {
	for name, want := range map[string]string{"a/B.YML": "yaml", ".env": "env", ".env.local": "env", ".env.json": "json", "env": "", "a.ini": ""} {
		assert.Equal(t, want, FormatOf(name), name)
	}
}

func TestExportIsReadBack(t *testing.T) {
	key := rapid.StringN(1, 20, -1).Filter(func(key string) bool { return strings.Trim(key, "/") == key })
	value := rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }))
	for seed := range 200 {
		want := rapid.MapOf(key, value).Example(seed)
		var entries []coord.Entry
		for key, value := range want {
			entries = append(entries, coord.Entry{Key: key, Value: []byte(value)})
		}
		file, err := Export(entries)
		require.NoError(t, err)
		require.Equal(t, want, values(t, string(file), Options{Format: "json"}), "seed %d", seed)
	}
}
