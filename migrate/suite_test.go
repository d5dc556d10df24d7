package migrate_test

import (
	"testing"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/backend/memory"
	"github.com/coordkit/coordkit/coordtest"
	"github.com/coordkit/coordkit/internal/phased"
)

func memoryEnd() phased.End {
	store := memory.New()
	return phased.End{Store: store, Dial: func() (backend.Store, coordtest.Network, error) {
		wire := store.NewWire()
		return wire, wire, nil
	}}
}

func TestContractInEachRestingPhase(t *testing.T) {
	for _, phase := range phased.Resting {
		t.Run(string(phase), func(t *testing.T) {
			coordtest.RunSynctest(t, func() coordtest.Target { return phased.Target(memoryEnd(), memoryEnd(), phase) })
		})
	}
}
