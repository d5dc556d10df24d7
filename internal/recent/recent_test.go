package recent_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/coordkit/coordkit/internal/recent"
)

func has(m *recent.Map[int, int], key int) bool {
	_, found := m.Take(key)
	return found
}

func TestAMapKeepsAtLeastSizeEntriesAndAtMostTwiceThat(t *testing.T) {
	m := &recent.Map[int, int]{Size: 10}
	for i := range 95 {
		m.Put(i, i)
	}
	for i := range 95 {
		assert.Equal(t, i >= 80, has(m, i), i)
		assert.False(t, has(m, i), "%d was taken", i)
	}
}

func TestAMapForgetsWithAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &recent.Map[int, int]{Size: 10, Age: time.Second}
		m.Put(1, 1)
		m.Put(2, 2)
		time.Sleep(1500 * time.Millisecond)
		assert.True(t, has(m, 1))
		m.Put(3, 3)
		time.Sleep(2 * time.Second)
		assert.False(t, has(m, 2))
		assert.False(t, has(m, 3))
	})
}
