// Package recent remembers what has been used of late, in bounded memory.
package recent

import "time"

// A Map forgets its older half whenever the newer has Size entries or is older than
// Age. The caller guards it.
type Map[K comparable, V any] struct {
	Size int
	// Age is 0 for no limit.
	Age time.Duration

	since        time.Time
	newer, older map[K]V
}

// Take removes an entry and returns it.
func (m *Map[K, V]) Take(key K) (value V, found bool) {
	m.turnOver()
	if value, found = m.newer[key]; !found {
		value, found = m.older[key]
	}
	delete(m.newer, key)
	delete(m.older, key)
	return value, found
}

// Put adds an entry.
func (m *Map[K, V]) Put(key K, value V) {
	m.turnOver()
	m.newer[key] = value
}

func (m *Map[K, V]) turnOver() {
	ages := time.Duration(0)
	if m.Age > 0 {
		ages = time.Since(m.since) / m.Age
	}
	if m.newer == nil || ages > 0 || len(m.newer) >= m.Size {
		if m.since, m.newer, m.older = time.Now(), map[K]V{}, m.newer; ages > 1 {
			m.older = nil
		}
	}
}
