package coordkit_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/coord"
)

func TestStoreOf(t *testing.T) {
	store, root, err := coordkit.StoreOf("etcd://user:secret@127.0.0.1/a/b?ttl=3s")
	require.NoError(t, err)
	require.Equal(t, "etcd://127.0.0.1:2379", store.String())
	require.Equal(t, "a/b", root)

	_, _, err = coordkit.StoreOf("127.0.0.1")
	require.ErrorIs(t, err, coord.ErrInvalid)
}
