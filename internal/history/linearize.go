package history

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"
)

const checkTimeout = time.Minute

// A journal is the operations on one object. Each describes itself, result included.
type journal[Op fmt.Stringer] struct {
	mu  sync.Mutex
	ops []porcupine.Operation
}

func (j *journal[Op]) add(m *member, when span, op Op) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.ops = append(j.ops, porcupine.Operation{ClientId: m.slot, Call: when.call, Return: when.ret, Input: op})
}

// linearize fails the round with kind unless the operations have an order, true to
// their spans, in which step always has a next state. The first state is zero.
func linearize[State comparable, Op fmt.Stringer](s scope, kind error, object string, j *journal[Op], step func(State, Op) []State) {
	var zero State
	model := (&porcupine.NondeterministicModel{
		Init: func() []any { return []any{zero} },
		Step: func(state, op, _ any) (next []any) {
			for _, state := range step(state.(State), op.(Op)) {
				next = append(next, state)
			}
			return next
		},
		DescribeOperation: func(op, _ any) string { return op.(Op).String() },
		DescribeState:     func(state any) string { return fmt.Sprintf("%+v", state) },
	}).ToModel()
	switch porcupine.CheckOperationsTimeout(model, j.ops, checkTimeout) {
	case porcupine.Ok:
	case porcupine.Unknown:
		s.failf(ErrUndecided, "%s has %d operations", object, len(j.ops))
	case porcupine.Illegal:
		_, info := porcupine.CheckOperationsVerbose(model, j.ops, checkTimeout)
		s.failf(kind, "%s: %s; %s", object, longestOrder(info), s.savePicture(object, model, info))
	}
}

// longestOrder tells where the best attempt got stuck.
func longestOrder(info porcupine.LinearizationInfo) string {
	var longest []porcupine.Operation
	for _, order := range info.PartialLinearizationsOperations()[0] {
		if len(order) > len(longest) {
			longest = order
		}
	}
	var last []string
	for _, op := range longest[max(0, len(longest)-3):] {
		last = append(last, fmt.Sprint(op.Input))
	}
	return fmt.Sprintf("no order gets past operation %d [... %s]", len(longest), strings.Join(last, ", "))
}

func (s scope) savePicture(object string, model porcupine.Model, info porcupine.LinearizationInfo) string {
	options := s.round.fleet.options
	if options.Artifacts == "" {
		return "no picture was asked for"
	}
	info.AddAnnotations(s.round.notes)
	path, err := filepath.Abs(filepath.Join(options.Artifacts, fmt.Sprintf("seed%d-%s-%s.html", options.Seed, s.name, object)))
	if err == nil {
		err = os.MkdirAll(options.Artifacts, 0o755)
	}
	if err == nil {
		err = porcupine.VisualizePath(model, info, path)
	}
	if err != nil {
		return fmt.Sprintf("the picture was not saved: %v", err)
	}
	return "see " + path
}

// only is the result of a step that has one next state, or none.
func only[State any](next State, legal bool) []State {
	if !legal {
		return nil
	}
	return []State{next}
}
