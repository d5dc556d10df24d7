package safetext

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCell(t *testing.T) {
	for text, want := range map[string]string{
		"日本語 نامه\u200cها": "日本語 نامه\u200cها", "": `""`, "a ": `"a "`, `"a"`: `"\"a\""`, "a\nb": `"a\nb"`, "\x9b": `"\x9b"`, "a\u202e": `"a\u202e"`,
	} {
		assert.Equal(t, want, Cell(text))
	}
}

func TestBlockKeepsLines(t *testing.T) {
	assert.Equal(t, "é\t\"\n\\r\\x1b\\xff", Block("é\t\"\n\r\x1b\xff"))
}

func TestJSONEscapesAllControlCodes(t *testing.T) {
	line, err := JSON("é<\x1b\x7f\u009b\u202e", "")
	require.NoError(t, err)
	assert.Equal(t, `"é<\u001b\u007f\u009b\u202e"`+"\n", string(line))
}

func TestRedact(t *testing.T) {
	for text, want := range map[string]string{
		`bad "zk://me:p@ss/w rd@host/a"`:            `bad "zk://me:xxxxx@host/a"`,
		"migrate://?from=zk%3A%2F%2Fme%3Apw%40host": "migrate://?from=zk%3A%2F%2Fme%3Axxxxx%40host",
		"etcd://host:2379/a is down":                "etcd://host:2379/a is down",
	} {
		assert.Equal(t, want, Redact(text))
	}
}
