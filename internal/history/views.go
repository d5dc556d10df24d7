package history

import (
	"fmt"
	"sync"
)

// views has what each watcher last showed, as text.
type views struct {
	mu    sync.Mutex
	shown map[*member]string
}

func (v *views) show(m *member, view any) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.shown == nil {
		v.shown = map[*member]string{}
	}
	v.shown[m] = fmt.Sprint(view)
}

// agree returns an error unless the watcher of each live client shows truth.
func (v *views) agree(s scope, truth any) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, m := range s.round.fleet.members() {
		if want := fmt.Sprint(truth); v.shown[m] != want {
			return fmt.Errorf("%s: the watch of %s shows %q, and the store has %q", s.name, m, v.shown[m], want)
		}
	}
	return nil
}
