package zk

import (
	"math"
	"strconv"
	"strings"

	"github.com/coordkit/coordkit/backend"
)

// sequenceOf reads the number that the server put at the end of a name. A folder's
// counter sticks at the end of its 31 bits: from then on names end in that number,
// or in a negative one while several creations are in flight, and spent is true.
func sequenceOf(name string) (number int64, spent bool) {
	if len(name) < 10 {
		return 0, false
	}
	for _, digit := range []byte(name[len(name)-10:]) {
		if digit < '0' || digit > '9' {
			return 0, false
		}
		number = number*10 + int64(digit-'0')
	}
	const nearMinInt32 = math.MaxInt32 - 1<<24
	negative := number > nearMinInt32 && strings.HasSuffix(name[:len(name)-10], "--")
	return number, number >= math.MaxInt32 || negative
}

// rankOf puts the nodes of a spent counter after all others, by their creation.
func rankOf(n backend.Node) int64 {
	number, spent := sequenceOf(n.Path)
	if spent {
		return math.MaxInt32 + n.Created
	}
	return number
}

// drawFolder is where the session draws at a path: ephemeral sequential nodes in a
// lasting folder. When that folder is spent, everybody finds it so and moves on to
// the next, with no need to agree on it.
func (s *session) drawFolder(path string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return path + "/" + strconv.FormatInt(s.generations[path], 10)
}

func (s *session) moveOn(path string, spent int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.generations[path] = max(s.generations[path], spent+1)
}

// drawn gives the number of the node that a Draw created, and the nodes to delete.
func (s *session) drawn(op backend.Op, created string) (number int64, litter []string) {
	folder, generation := backend.Parent(created), generationOf(op.Path, created)
	sequence, spent := sequenceOf(created)
	number, litter = generation<<31+sequence+1, []string{created}
	if spent {
		s.moveOn(op.Path, generation)
		number = 0
	}
	if !op.Redraw {
		return number, litter
	}
	names, _, err := s.zk.Children(folder)
	if err != nil {
		return 0, litter
	}
	for _, name := range names {
		if stray := folder + "/" + name; strings.HasPrefix(name, s.id+"-") && stray != created {
			litter = append(litter, stray)
		}
	}
	return number, litter
}

func generationOf(path, node string) int64 {
	generation, _ := strconv.ParseInt(backend.Parent(node)[len(path)+1:], 10, 64)
	return generation
}

// leaveSpent is for a draw whose name was taken. Only a spent counter repeats a name,
// and the node is from a draw of this session whose reply is lost or still unread.
func (s *session) leaveSpent(path, prefix string) error {
	s.moveOn(path, generationOf(path, prefix))
	return unlessMissing(s.zk.Delete(prefix+strconv.Itoa(math.MaxInt32), anyVersion))
}
