package devserver

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/coordkit/coordkit/coord"
)

func TestOnlyLoopback(t *testing.T) {
	for listen, want := range map[string]string{":1": "127.0.0.1:1", "localhost:0": "127.0.0.1:0", "[::1]:1": "[::1]:1"} {
		addr, err := loopback(listen)
		assert.NoError(t, err)
		assert.Equal(t, want, addr)
	}
	for _, listen := range []string{"0.0.0.0:1", "[::]:1", "example:1", "2379"} {
		_, err := loopback(listen)
		assert.ErrorIs(t, err, coord.ErrInvalid, listen)
	}
}
