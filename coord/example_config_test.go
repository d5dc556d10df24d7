package coord_test

import (
	"errors"
	"fmt"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/coordtest"
)

func ExampleConfigWatch() {
	sim := coordtest.NewSim()
	defer sim.Close()
	operator, server := sim.NewClient("operator").Config(), sim.NewClient("server").Config()

	for event, err := range server.Watch(ctx, "log/level") {
		check(err)
		fmt.Printf("%v %q\n", event.Kind, event.Value)
		if event.Kind != coord.Deleted {
			break
		}
		_, err = operator.Set(ctx, "log/level", []byte("debug"))
		check(err)
	}
	// Output:
	// deleted ""
	// created "debug"
}

func ExampleOp() {
	sim := coordtest.NewSim()
	defer sim.Close()
	config := sim.NewClient("operator").Config()

	// Nobody sees the new host with the old port.
	check(config.Apply(ctx,
		coord.SetOp("db/host", []byte("db2")),
		coord.SetOp("db/port", []byte("5433")),
		coord.DeleteOp("db/readonly"),
	))
	entries, err := config.List(ctx, "db")
	check(err)
	for _, entry := range entries {
		fmt.Printf("%s=%s\n", entry.Key, entry.Value)
	}
	// Output:
	// db/host=db2
	// db/port=5433
}

func ExampleCondition() {
	sim := coordtest.NewSim()
	defer sim.Close()
	config := sim.NewClient("ann").Config()

	version, err := config.Set(ctx, "owner", []byte("ann"), coord.IfAbsent())
	check(err)
	_, err = config.Set(ctx, "owner", []byte("bob"), coord.IfVersion(version))
	check(err)
	_, err = config.Set(ctx, "owner", []byte("cat"), coord.IfVersion(version))
	fmt.Println(errors.Is(err, coord.ErrConflict))
	// Output: true
}

func ExampleWhile() {
	sim := coordtest.NewSim()
	defer sim.Close()
	c := sim.NewClient("ann")
	term, err := c.Election("master").Campaign(ctx, "ann")
	check(err)

	_, err = c.Config().Set(ctx, "shards", []byte("1-8"), coord.While(term))
	fmt.Println("as master:", err)
	check(sim.Lose(ctx, term))
	err = c.Queue("jobs").Put(ctx, []byte("rebalance"), coord.While(term))
	fmt.Println("refused afterwards:", errors.Is(err, coord.ErrLost))
	// Output:
	// as master: <nil>
	// refused afterwards: true
}
