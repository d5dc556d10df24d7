package zk

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/internal/dial"
)

// prepareRoot creates what is missing of the root and of this backend's own
// nodes. It returns the ACL for new nodes, since ZooKeeper inherits none.
func (s *session) prepareRoot() (acl []zk.ACL, err error) {
	var prepared bool
	err = s.pipeline(2, func(i int) (err error) {
		if i == 0 {
			acl, _, err = s.zk.GetACL(orTop(s.cfg.Root))
		} else {
			prepared, _, err = s.zk.Exists(s.editionPath())
		}
		return err
	})
	if errors.Is(err, zk.ErrNoNode) {
		if _, err = s.makeFolder(s.cfg.Root, true, s.newRootACL()); err == nil {
			acl, _, err = s.zk.GetACL(s.cfg.Root)
		}
	}
	if err == nil {
		acl, err = s.inherit(acl)
	}
	if err == nil && !prepared {
		err = s.makeOwnNodes(acl)
	}
	return acl, err
}

func orTop(path string) string {
	if path == "" {
		return "/"
	}
	return path
}

func (s *session) newRootACL() []zk.ACL {
	switch cfg := s.store.cfg; {
	case s.store.acl != nil:
		return s.store.acl
	case cfg.User != "" || cfg.TLS != nil && (len(cfg.TLS.Certificates) > 0 || cfg.TLS.GetClientCertificate != nil):
		return zk.AuthACL(zk.PermAll)
	}
	return zk.WorldACL(zk.PermAll)
}

// inherit deals with the server hiding digests from a user who is not an admin.
func (s *session) inherit(root []zk.ACL) ([]zk.ACL, error) {
	if s.store.acl != nil {
		return s.store.acl, nil
	}
	for i, entry := range root {
		user, hidden := strings.CutSuffix(entry.ID, ":x")
		switch {
		case entry.Scheme != "digest" || !hidden:
		case user == s.store.cfg.User:
			root[i] = zk.DigestACL(entry.Perms, user, s.store.cfg.Password)[0]
		default:
			return nil, fmt.Errorf("%w: copying the root's ACL needs the admin permission on it; or give acl=", coord.ErrDenied)
		}
	}
	return root, nil
}

// parseACL reads scheme:id:permissions, separated by commas, as zkCli.sh does.
func parseACL(text string) (acl []zk.ACL, err error) {
	if text == "" {
		return nil, nil
	}
	for i, entry := range strings.Split(text, ",") {
		first, last := strings.IndexByte(entry, ':'), strings.LastIndexByte(entry, ':')
		letters := entry[last+1:]
		if first < 1 || first == last || letters == "" || strings.Trim(letters, permissionLetters) != "" {
			return nil, fmt.Errorf("%w: entry %d of acl is not scheme:id:permissions, with permissions from cdrwa", coord.ErrInvalid, i+1)
		}
		var perms int32
		for _, letter := range letters {
			perms |= 1 << strings.IndexRune(permissionLetters, letter)
		}
		acl = append(acl, zk.ACL{Scheme: entry[:first], ID: entry[first+1 : last], Perms: perms})
	}
	return acl, nil
}

// permissionLetters are in the order of their bits.
const permissionLetters = "rwcda"

// makeFolder creates a folder and those above it, and lists what it created from
// the top down. Unless it is to last, the server reaps it once it is empty again.
func (s *session) makeFolder(path string, lasting bool, acl []zk.ACL) (made []string, err error) {
	for path != "" {
		if lasting || len(path) <= len(s.cfg.Root) {
			_, err = s.zk.Create(path, s.filler(path), zk.FlagPersistent, acl)
		} else {
			s.containers.pass(func() { err = s.createContainer(path, acl) }, func() {})
		}
		switch {
		case err == nil:
			return append(made, path), nil
		case errors.Is(err, zk.ErrNodeExists):
			return made, nil
		case !errors.Is(err, zk.ErrNoNode):
			return made, err
		}
		above, err := s.makeFolder(backend.Parent(path), lasting, acl)
		if made = append(made, above...); err != nil {
			return made, err
		}
	}
	return nil, nil
}

// createContainer never overlaps the client's Close. Unlike its other calls, this
// one would then read its reply while the client is still writing it.
func (s *session) createContainer(path string, acl []zk.ACL) error {
	s.closing.RLock()
	defer s.closing.RUnlock()
	if s.Context().Err() != nil {
		return dial.ErrSessionEnded
	}
	_, err := s.zk.CreateContainer(path, s.filler(path), zk.FlagContainer, acl)
	return err
}

// unmake removes folders that were made in vain: the server reaps only those that
// have had a child. One that is in use by now stays.
func (s *session) unmake(folders []string) {
	slices.Sort(folders)
	for _, path := range slices.Backward(folders) {
		_ = s.zk.Delete(path, 0)
	}
}
