package coord_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/coordtest"
)

var ctx = context.Background()

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleClient() {
	// Only the URL differs on a real store: zk://host/myapp or etcd://host/myapp.
	c, err := coordkit.Open(ctx, "mem://example/myapp")
	check(err)
	hold, err := c.Lock("report").Acquire(ctx)
	check(err)

	check(c.Close()) // gives up everything
	fmt.Println(errors.Is(context.Cause(hold.Context()), coord.ErrClosed))
	// Output: true
}

func ExampleClient_space() {
	sim := coordtest.NewSim()
	defer sim.Close()
	c := sim.NewClient("ann")

	_, err := c.Lock("leader").Acquire(ctx)
	check(err)
	// A library that keeps its names in a space never meets the application's.
	_, err = c.Space("mylibrary").Lock("leader").TryAcquire(ctx)
	fmt.Println(err)
	// Output: <nil>
}

func ExampleIDGen() {
	sim := coordtest.NewSim()
	defer sim.Close()

	first, err := sim.NewClient("ann").IDGen("orders").Next(ctx)
	check(err)
	second, err := sim.NewClient("bob").IDGen("orders").Next(ctx)
	check(err)
	fmt.Println(0 < first && first < second)
	// Output: true
}

func ExampleBlock() {
	sim := coordtest.NewSim()
	defer sim.Close()
	ids := sim.NewClient("ann").IDGen("events", coord.Block(1000))

	first, err := ids.Next(ctx)
	check(err)
	second, err := ids.Next(ctx) // from memory
	check(err)
	fmt.Println(second - first)
	// Output: 1
}

func ExampleRegistry() {
	sim := coordtest.NewSim()
	defer sim.Close()
	server, client := sim.NewClient("server"), sim.NewClient("client")

	_, err := server.Registry().Register(ctx, "api", coord.Instance{ID: "api-1", Addr: "api-1.example:443"})
	check(err)
	for instances, err := range client.Registry().Watch(ctx, "api") {
		check(err)
		fmt.Println(instances)
		if len(instances) == 0 {
			break
		}
		check(server.Close())
	}
	// Output:
	// [{api-1 api-1.example:443 map[]}]
	// []
}

func ExampleRegistration() {
	sim := coordtest.NewSim()
	defer sim.Close()
	registry := sim.NewClient("server").Registry()

	registration, err := registry.Register(ctx, "api", coord.Instance{Addr: "api-1.example:443"})
	check(err)
	check(registration.Update(ctx, coord.Instance{Addr: "api-1.example:443", Meta: map[string]string{"state": "draining"}}))
	instances, err := registry.Instances(ctx, "api")
	check(err)
	fmt.Println(instances[0].Meta["state"])

	check(registration.Deregister(ctx))
	fmt.Println(context.Cause(registration.Context()))
	// Output:
	// draining
	// released
}

func ExampleAdmin() {
	sim := coordtest.NewSim()
	defer sim.Close()
	hold, err := sim.NewClient("stuck job").Lock("report").Acquire(ctx)
	check(err)

	admin := sim.NewClient("operator").Admin()
	status, err := admin.Status(ctx, "report")
	check(err)
	holder := status.Lines[0].Contenders[0]
	fmt.Println("evicting", holder.Identity)
	check(admin.Evict(ctx, holder.ID))

	<-hold.Context().Done()
	fmt.Println(errors.Is(context.Cause(hold.Context()), coord.ErrLost))
	// Output:
	// evicting stuck job
	// true
}

func ExamplePolled() {
	inner, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	leaseRanOut := false
	held := coord.Polled(inner, func() {
		if leaseRanOut {
			cancel(coord.ErrLost)
		}
	})

	fmt.Println(held.Err())
	leaseRanOut = true // no timer has fired
	fmt.Println(held.Err(), "-", context.Cause(held))
	// Output:
	// <nil>
	// context canceled - hold lost
}
