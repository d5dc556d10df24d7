package backend

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestDeadlineFollowsTheGrantedTTL(t *testing.T) {
	lease := NewLease(slog.New(slog.DiscardHandler))
	defer lease.End(nil)
	hold, cancel := context.WithCancel(lease.Context())
	defer cancel()
	_, _, ok := Deadline(hold)
	require.False(t, ok)

	heard := time.Now()
	lease.Renew(heard, 100*time.Minute)
	deadline, margin, ok := Deadline(hold)
	require.True(t, ok)
	require.Equal(t, heard.Add(90*time.Minute), deadline)
	require.Equal(t, 10*time.Minute, margin)
}
