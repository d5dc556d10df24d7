// Discovery is service discovery. Each server listens on a free port and
// registers it. A client follows the list, and a server that dies drops out.
//
//	go run ./examples/discovery serve web-1
//	go run ./examples/discovery follow
package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/examples/internal/program"
)

const service = "greeter"

func main() { program.Main("discovery serve NAME | follow", run) }

func run(ctx context.Context, c coord.Client, args []string) error {
	switch {
	case len(args) == 2 && args[0] == "serve":
		return serve(ctx, c.Registry(), args[1])
	case len(args) == 1 && args[0] == "follow":
		return follow(ctx, c.Registry())
	}
	return program.ErrUsage
}

func serve(ctx context.Context, registry coord.Registry, name string) error {
	// Listen first, so that the address works as soon as anybody can see it.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	registration, err := registry.Register(ctx, service, coord.Instance{ID: name, Addr: listener.Addr().String()})
	if err != nil {
		return err
	}
	fmt.Println("serving on", listener.Addr())

	server := http.Server{
		ReadHeaderTimeout: 10 * time.Second,
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "hello from", name) }),
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-registration.Context().Done(): // a newer server took the name
		return context.Cause(registration.Context())
	case <-ctx.Done():
		return nil
	}
}

func follow(ctx context.Context, registry coord.Registry) error {
	for instances, err := range registry.Watch(ctx, service) {
		if err != nil {
			return err
		}
		addrs := map[string]string{}
		for _, instance := range instances {
			addrs[instance.ID] = instance.Addr
		}
		fmt.Printf("instances: %q\n", addrs)
	}
	return nil
}
