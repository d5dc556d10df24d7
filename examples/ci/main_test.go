package main

import (
	"os"
	"testing"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/coordtest"
	"github.com/coordkit/coordkit/testserver"
)

// It starts in Docker, unless COORDKIT_TEST_ETCD names a server that is running.
var server = testserver.Share(testserver.Etcd)

func TestMain(m *testing.M) { os.Exit(testserver.Run(m, server)) }

func TestInvoiceNumbersRise(t *testing.T) {
	url := server.Get(t).URL()
	var last int64
	for range 3 {
		number, err := nextInvoice(t.Context(), url)
		if err != nil || number <= last {
			t.Fatalf("after %d: %d, %v", last, number, err)
		}
		last = number
	}
}

// The contract suite shows that this version and these settings of the store keep coordkit's promises.
func TestContract(t *testing.T) {
	store, root, err := coordkit.StoreOf(server.Get(t).URL())
	if err != nil {
		t.Fatal(err)
	}
	coordtest.Run(t, coordtest.ForStore(store, root, nil))
}
