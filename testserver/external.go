package testserver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
)

// externalEndpoints returns the addresses in the kind's environment variable, or nil if it is not set.
// One of them must accept a connection.
func externalEndpoints(ctx context.Context, kind Kind) ([]string, error) {
	value := os.Getenv(kind.EnvVar())
	if value == "" {
		return nil, nil
	}
	endpoints := strings.Split(value, ",")
	for _, endpoint := range endpoints {
		if host, port, _ := net.SplitHostPort(endpoint); host == "" || port == "" || strings.ContainsAny(endpoint, "/@? ") {
			// The value is not shown: it may be a URL with a password.
			return nil, fmt.Errorf("%s must be a list of host:port, separated by commas", kind.EnvVar())
		}
	}
	dialer := net.Dialer{Timeout: probeTimeout}
	var failures error
	for _, endpoint := range endpoints {
		conn, err := dialer.DialContext(ctx, "tcp", endpoint)
		if err == nil {
			return endpoints, conn.Close()
		}
		failures = errors.Join(failures, err)
	}
	return nil, fmt.Errorf("no server at %s: %w", kind.EnvVar(), failures)
}
