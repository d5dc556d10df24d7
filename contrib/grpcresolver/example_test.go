package grpcresolver_test

import (
	"context"
	"fmt"
	"log"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/contrib/grpcresolver"
	"github.com/coordkit/coordkit/coord"
)

func Example() {
	ctx := context.Background()
	client, err := coordkit.Open(ctx, "mem://grpc/shop")
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	// Each server listens, and then registers.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	server := grpc.NewServer()
	healthpb.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	defer server.GracefulStop()
	registration, err := client.Registry().Register(ctx, "billing", coord.Instance{Addr: listener.Addr().String()})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = registration.Deregister(ctx) }()

	// A caller needs only the service's name.
	conn, err := grpc.NewClient("coordkit:///billing",
		grpc.WithResolvers(grpcresolver.New(client.Registry())),
		grpc.WithDefaultServiceConfig(`{"loadBalancingConfig": [{"round_robin": {}}]}`),
		grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	reply, err := healthpb.NewHealthClient(conn).Check(ctx, &healthpb.HealthCheckRequest{})
	fmt.Println(reply.GetStatus(), err)
	// Output: SERVING <nil>
}
