package testserver

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"
)

// An Option changes how a server is started. With any option, the server gets containers of its own,
// whatever [Kind.EnvVar] says.
type Option func(*config) error

type config struct {
	nodes           int
	image           string
	env             map[string]string
	files           map[string][]byte
	settings, flags []string
	ports           []int
}

const maxNodes = 9

func newConfig(opts []Option) (config, error) {
	c := config{nodes: 1, env: map[string]string{}, files: map[string][]byte{}}
	var err error
	for _, opt := range opts {
		err = errors.Join(err, opt(&c))
	}
	return c, err
}

// Dedicated asks for containers even if [Kind.EnvVar] is set, for a test that stops or wipes its server.
func Dedicated() Option { return func(*config) error { return nil } }

// WithNodes asks for a cluster of 1 to 9 nodes.
func WithNodes(n int) Option {
	return func(c *config) error {
		if n < 1 || n > maxNodes {
			return fmt.Errorf("%d nodes: want 1 to %d", n, maxNodes)
		}
		c.nodes = n
		return nil
	}
}

// WithImage runs another image, which must take the same settings as the official one.
func WithImage(image string) Option {
	return func(c *config) error {
		if image == "" {
			return errors.New("empty image name")
		}
		c.image = image
		return nil
	}
}

// WithEnv sets an environment variable in each container, in place of any default.
// etcd refuses a variable whose flag is also given; use [WithSetting] for it.
func WithEnv(name, value string) Option {
	return func(c *config) error {
		if name == "" || strings.Contains(name, "=") {
			return fmt.Errorf("invalid environment variable name %q", name)
		}
		c.env[name] = value
		return nil
	}
}

// WithSetting adds the line key=value to ZooKeeper's zoo.cfg, or the flag --key=value to etcd, overriding any default.
// Neither may hold white space, at which ZooKeeper's image would split it.
func WithSetting(key, value string) Option {
	return func(c *config) error {
		if key == "" || strings.ContainsFunc(key+value, unicode.IsSpace) {
			return fmt.Errorf("setting %q: want a key, and no white space in the key or value", key)
		}
		c.settings = append(c.settings, key+"="+value)
		return nil
	}
}

// WithFlags adds flags to ZooKeeper's JVM or to etcd, after the defaults. ZooKeeper's image splits them at white space.
func WithFlags(flags ...string) Option {
	return func(c *config) error {
		c.flags = append(c.flags, flags...)
		return nil
	}
}

// WithFile puts a world-readable file at an absolute path in each container before it first starts.
func WithFile(name string, content []byte) Option {
	return func(c *config) error {
		if !path.IsAbs(name) || path.Clean(name) == "/" {
			return fmt.Errorf("file %q: want the absolute path of a file", name)
		}
		c.files[path.Clean(name)] = slices.Clone(content)
		return nil
	}
}

// WithPort publishes one more TCP port of each container, such as ZooKeeper's secureClientPort. See [Node.Addr].
func WithPort(port int) Option {
	return func(c *config) error {
		if port < 1 || port > 65535 {
			return fmt.Errorf("port %d: want 1 to 65535", port)
		}
		c.ports = append(c.ports, port)
		return nil
	}
}
