package patterns_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"
	"time"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/coordtest"
	"github.com/coordkit/coordkit/patterns"
)

var ctx = context.Background()

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleBarrier() {
	sim := coordtest.NewSim()
	defer sim.Close()
	raised, err := patterns.NewBarrier(sim.NewClient("migrator"), "schema").Raise(ctx)
	check(err)
	defer raised.Break() // does nothing after Lower

	var server sync.WaitGroup
	server.Go(func() {
		check(patterns.NewBarrier(sim.NewClient("server"), "schema").Wait(ctx))
		fmt.Println("serving")
	})
	fmt.Println("changing the schema")
	check(raised.Lower(ctx))
	server.Wait()
	// Output:
	// changing the schema
	// serving
}

func ExampleDoubleBarrier() {
	sim := coordtest.NewSim()
	defer sim.Close()

	var workers sync.WaitGroup
	for _, name := range []string{"ann", "bob"} {
		workers.Go(func() {
			round, err := patterns.NewDoubleBarrier(sim.NewClient(name), "step", 2).Enter(ctx)
			check(err)
			defer round.Break() // does nothing after Leave
			fmt.Println("working")
			check(round.Leave(ctx))
			fmt.Println("all done")
		})
	}
	workers.Wait()
	// Output:
	// working
	// working
	// all done
	// all done
}

func ExampleCounter() {
	sim := coordtest.NewSim()
	defer sim.Close()
	visits := patterns.NewCounter(sim.NewClient("ann"), "visits")

	sum, err := visits.Add(ctx, 41)
	check(err)
	swapped, err := visits.CompareAndSwap(ctx, sum, sum+1)
	check(err)
	now, err := patterns.NewCounter(sim.NewClient("bob"), "visits").Get(ctx)
	check(err)
	fmt.Println(sum, swapped, now)
	// Output: 41 true 42
}

func ExampleTransaction() {
	sim := coordtest.NewSim()
	defer sim.Close()

	var sites sync.WaitGroup
	for name, prepare := range map[string]func(context.Context) error{
		"stock":   func(context.Context) error { return nil },
		"billing": func(context.Context) error { return errors.New("card declined") },
	} {
		sites.Go(func() {
			order := patterns.NewTransaction(sim.NewClient(name), "order 17", "stock", "billing")
			outcome, err := order.Participate(ctx, name, prepare)
			check(err)
			fmt.Printf("%+v\n", outcome)
		})
	}
	sites.Wait()
	check(patterns.NewTransaction(sim.NewClient("shop"), "order 17", "stock", "billing").Forget(ctx))
	// Output:
	// {Committed:false Reason:"billing" voted against: card declined}
	// {Committed:false Reason:"billing" voted against: card declined}
}

func ExamplePool() {
	sim := coordtest.NewSim()
	defer sim.Close()
	queue := sim.NewClient("ann").Queue("mail")
	check(queue.Put(ctx, []byte("invoice")))

	running, shutDown := context.WithCancel(ctx)
	defer shutDown()
	pool := patterns.Pool{
		Workers:    4,
		MinBackoff: 10 * time.Millisecond,
		OnError:    func(job patterns.Job, err error) { fmt.Printf("%s: %v\n", job.Body, err) },
	}
	err := pool.Run(running, queue, func(_ context.Context, job patterns.Job) error {
		if job.Attempt == 1 {
			return errors.New("mail server busy")
		}
		fmt.Printf("%s: sent on attempt %d\n", job.Body, job.Attempt)
		shutDown()
		return nil
	})
	fmt.Println(errors.Is(err, context.Canceled))
	// Unordered output:
	// invoice: mail server busy
	// invoice: sent on attempt 2
	// true
}

func ExampleTypedConfig() {
	sim := coordtest.NewSim()
	defer sim.Close()
	config := sim.NewClient("ann").Config()

	type Limits struct{ Connections int }
	refused := make(chan error, 1)
	limits, err := patterns.WatchConfig(ctx, config, "limits", patterns.ConfigOptions[Limits]{
		Default: &Limits{Connections: 10},
		Check: func(l Limits) error {
			if l.Connections < 1 {
				return errors.New("no connections")
			}
			return nil
		},
		OnError: func(err error) { refused <- err },
	})
	check(err)
	defer limits.Close()

	_, err = config.Set(ctx, "limits", []byte(`{"connections": 0}`))
	check(err)
	fmt.Println(errors.Is(<-refused, coord.ErrInvalid))
	fmt.Println(limits.Value().Connections)
	// Output:
	// true
	// 10
}
