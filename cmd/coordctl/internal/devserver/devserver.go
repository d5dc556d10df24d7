// Package devserver runs a single etcd inside this process, for development.
package devserver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"github.com/coordkit/coordkit/coord"
)

// Serve calls ready with the address that it listens on, and runs until ctx
// ends. Without a dir, the data lasts only as long as that.
func Serve(ctx context.Context, listen, dir string, ready func(addr string) error) (err error) {
	addr, err := loopback(listen)
	if err != nil {
		return err
	}
	cfg := newConfig(addr)
	if cfg.Dir = dir; dir == "" {
		if cfg.Dir, err = os.MkdirTemp("", "coordctl-dev-"); err != nil {
			return err
		}
		defer os.RemoveAll(cfg.Dir)
		cfg.UnsafeNoFsync = true
	}
	lock, err := lockDir(cfg.Dir)
	if err != nil {
		return err
	}
	defer lock.Close()

	server, err := embed.StartEtcd(cfg)
	if err != nil {
		return fmt.Errorf("start etcd: %w", err)
	}
	defer server.Close()
	for started := server.Server.ReadyNotify(); ; started = nil {
		select {
		case <-started:
			if err := ready(server.Clients[0].Addr().String()); err != nil {
				return err
			}
		case <-ctx.Done():
			return nil
		case err := <-server.Err():
			return fmt.Errorf("serve etcd: %w", err)
		case <-server.Server.StopNotify():
			return errors.New("etcd has stopped")
		}
	}
}

// loopback refuses other addresses, because the server asks for no password.
func loopback(listen string) (string, error) {
	host, port, err := net.SplitHostPort(listen)
	if host == "" || host == "localhost" {
		host = "127.0.0.1"
	}
	if err != nil || !net.ParseIP(host).IsLoopback() {
		return "", fmt.Errorf("%w: %q is not a loopback address with a port, such as 127.0.0.1:2379", coord.ErrInvalid, listen)
	}
	return net.JoinHostPort(host, port), nil
}

func newConfig(addr string) *embed.Config {
	cfg := embed.NewConfig()
	cfg.ListenClientUrls = []url.URL{{Scheme: "http", Host: addr}}
	cfg.AdvertiseClientUrls = cfg.ListenClientUrls
	cfg.ListenPeerUrls = nil
	// A lone member needs no patience in elections, and the shortest lease follows from it.
	cfg.TickMs, cfg.ElectionMs = 10, 100
	cfg.AutoCompactionMode, cfg.AutoCompactionRetention = embed.CompactorModePeriodic, "5m"
	// etcd reports an ordinary shutdown as errors.
	cfg.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewExample(zap.IncreaseLevel(zap.PanicLevel)))
	return cfg
}

// lockDir fails where a second etcd would wait for ever, in silence.
func lockDir(dir string) (*fileutil.LockedFile, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := fileutil.TryLockFile(filepath.Join(dir, "lock"), os.O_WRONLY|os.O_CREATE, 0o600)
	if errors.Is(err, fileutil.ErrLocked) {
		return nil, fmt.Errorf("another server is using %q", dir)
	}
	return lock, err
}
