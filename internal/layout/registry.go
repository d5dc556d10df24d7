package layout

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"path"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
)

// A Service is a folder of instances.
type Service struct {
	Name, Folder string
	layout       Layout
}

// Service places the service called name.
func (l Layout) Service(name string) (Service, error) {
	if l.Dialect == Kazoo {
		return Service{}, l.cannotShare("a registry")
	}
	folder, err := l.named("services", name)
	return Service{name, folder, l}, err
}

// AllServices asks for every instance, among other things.
func (l Layout) AllServices() (backend.Query, error) {
	switch l.Dialect {
	case Own:
		return twoLevels(l.folder("services"), backend.Names), nil
	case Kazoo:
		return backend.Query{}, l.cannotShare("a registry")
	}
	return l.foreignTree(l.Root), nil
}

// ServiceOf is false if a node from AllServices is not an instance of ours.
func (l Layout) ServiceOf(n backend.Node) (string, bool) {
	folder := backend.Parent(n.Path)
	name, ok := l.nameOf("services", folder)
	if ok && l.Dialect != Own {
		_, err := Service{name, folder, l}.Decode(n)
		// An Addr alone is too little to tell an endpoint from config.
		ok = err == nil && (l.Dialect != Etcd || bytes.Contains(n.Data, []byte(`"Op"`)))
	}
	return name, ok
}

// Query asks for the instances.
func (s Service) Query() backend.Query {
	if s.layout.Dialect == Etcd { // its endpoints' keys may have slashes
		return backend.Query{Path: s.Folder, Depth: backend.Tree}
	}
	return backend.Query{Path: s.Folder, Depth: backend.Children}
}

// Ignores reports whether the other library would send no request to what is in n.
func (s Service) Ignores(n backend.Node) bool {
	switch s.layout.Dialect {
	case Curator:
		theirs := struct{ Enabled bool }{true}
		return json.Unmarshal(n.Data, &theirs) == nil && !theirs.Enabled
	case Etcd:
		_, err := s.Decode(n)
		return err != nil
	}
	return false
}

// Keep is for the write of an instance's node.
func (s Service) Keep() backend.Keep { return s.layout.Keep() }

// Path is the node of the instance with this ID.
func (s Service) Path(id string) (string, error) {
	if err := CheckName(id); err != nil {
		return "", fmt.Errorf("instance ID: %w", err)
	}
	if s.layout.Dialect == Own {
		return s.Folder + "/" + Escape(id), nil
	}
	if strings.Contains(id, "/") {
		return "", fmt.Errorf("%w: layout=%s allows no slash in an instance ID", coord.ErrInvalid, s.layout.Dialect)
	}
	return s.Folder + "/" + id, checkPath(id)
}

// IDOf undoes Path.
func (s Service) IDOf(path string) (string, bool) {
	if s.layout.Dialect != Own {
		return strings.CutPrefix(path, s.Folder+"/")
	}
	return Unescape(backend.Node{Path: path}.Name())
}

// Twin is the node, unique to one registration, that a newer one deletes to say
// that it has taken over.
func (s Service) Twin(owner string) string {
	return s.layout.Private() + "/registrations/" + Escape(owner)
}

// A Record is what an instance's node holds. Other libraries find all but Addr
// under a key that they ignore.
type Record struct {
	ID   string            `json:"-"`
	Addr string            `json:"addr,omitempty"`
	Meta map[string]string `json:"meta,omitempty"`
	// Owner names the registration.
	Owner string `json:"owner"`
	// Born orders the registrations of one ID, by a number like a token. The first
	// write of a registration cannot know its revision, so it stores 0, and Floor
	// is what to add to the node's.
	Born  int64 `json:"born"`
	Floor int64 `json:"floor"`
}

type curatorInstance struct {
	Name        string          `json:"name"`
	ID          string          `json:"id"`
	Address     string          `json:"address"`
	Port        *int            `json:"port"`
	SSLPort     *int            `json:"sslPort"`
	Payload     json.RawMessage `json:"payload"`
	Registered  int64           `json:"registrationTimeUTC"`
	ServiceType string          `json:"serviceType"`
	URISpec     json.RawMessage `json:"uriSpec"`
	Ours        *Record         `json:"coordkit,omitempty"`
}

type etcdEndpoint struct {
	Op       *int            `json:"Op"`
	Addr     string          `json:"Addr"`
	Metadata json.RawMessage `json:"Metadata"`
	Ours     *Record         `json:"coordkit,omitempty"`
}

// Encode gives the node's data.
func (s Service) Encode(r Record) ([]byte, error) {
	valid, size := utf8.ValidString(r.Addr), len(r.Addr)
	for key, value := range r.Meta {
		valid = valid && utf8.ValidString(key) && utf8.ValidString(value)
		size += len(key) + len(value)
	}
	if !valid {
		return nil, fmt.Errorf("%w: the address or metadata is not UTF-8", coord.ErrInvalid)
	}
	if err := CheckValue(size); err != nil {
		return nil, err
	}
	switch s.layout.Dialect {
	case Curator:
		// Curator would need a Java class for a payload, so Meta stays under our key.
		theirs := curatorInstance{Name: path.Base(s.Folder), ID: r.ID, Address: r.Addr, Registered: time.Now().UnixMilli(), ServiceType: "DYNAMIC", Ours: &r}
		if host, port, err := net.SplitHostPort(r.Addr); err == nil {
			if number, err := strconv.ParseUint(port, 10, 16); err == nil {
				theirs.Address, theirs.Port = host, new(int(number))
			}
		}
		return marshal(theirs), nil
	case Etcd:
		theirs := etcdEndpoint{Op: new(0), Addr: r.Addr, Metadata: marshal(r.Meta), Ours: &r}
		r.Addr, r.Meta = "", nil
		return marshal(theirs), nil
	}
	return marshal(r), nil
}

// Decode reads an instance's node.
func (s Service) Decode(n backend.Node) (Record, error) {
	var r Record
	var ok bool
	switch s.layout.Dialect {
	case Curator:
		theirs := curatorInstance{Ours: &r}
		ok = json.Unmarshal(n.Data, &theirs) == nil && theirs.ServiceType != ""
		if r.Owner == "" {
			r.Addr, r.Meta = theirs.addr(), flatten(theirs.Payload)
			if delete(r.Meta, "@class"); len(r.Meta) == 0 {
				r.Meta = nil
			}
		}
	case Etcd:
		theirs := etcdEndpoint{Ours: &r}
		ok = json.Unmarshal(n.Data, &theirs) == nil && (theirs.Op != nil || theirs.Addr != "")
		r.Addr, r.Meta = theirs.Addr, flatten(theirs.Metadata)
	default:
		ok = json.Unmarshal(n.Data, &r) == nil && r.Owner != ""
	}
	id, named := s.IDOf(n.Path)
	if !ok || !named {
		return Record{}, Corrupt(n.Path, "a service instance")
	}
	if r.ID = id; r.Born == 0 {
		r.Born = r.Floor + n.Rev
	}
	return r, nil
}

func (c curatorInstance) addr() string {
	for _, port := range []*int{c.Port, c.SSLPort} {
		if port != nil {
			return net.JoinHostPort(c.Address, strconv.Itoa(*port))
		}
	}
	return c.Address
}

// flatten turns another library's metadata into Meta. What is not a string stays
// JSON, and what is not an object goes under the key "value".
func flatten(data json.RawMessage) map[string]string {
	var fields map[string]json.RawMessage
	if len(data) > 0 && json.Unmarshal(data, &fields) != nil {
		fields = map[string]json.RawMessage{"value": data}
	}
	if len(fields) == 0 {
		return nil
	}
	meta := make(map[string]string, len(fields))
	for key, raw := range fields {
		text := string(raw)
		_ = json.Unmarshal(raw, &text) // it leaves text alone unless raw is a string
		meta[key] = text
	}
	return meta
}
