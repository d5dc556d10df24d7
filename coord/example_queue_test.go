package coord_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/coordtest"
)

func ExampleQueue() {
	sim := coordtest.NewSim()
	defer sim.Close()
	producer, consumer := sim.NewClient("producer").Queue("mail"), sim.NewClient("consumer").Queue("mail")

	_, err := producer.PutAll(ctx, [][]byte{[]byte("welcome"), []byte("invoice")})
	check(err)
	items, err := consumer.TakeUpTo(ctx, 10)
	check(err)
	for _, item := range items {
		fmt.Printf("%s\n", item.Body())
	}
	check(consumer.AckAll(ctx, items))
	// Output:
	// welcome
	// invoice
}

func ExampleDelivery() {
	sim := coordtest.NewSim()
	defer sim.Close()
	ann, bob := sim.NewClient("ann"), sim.NewClient("bob")
	check(ann.Queue("mail").Put(ctx, []byte("invoice")))

	_, err := ann.Queue("mail").Take(ctx)
	check(err)
	ann.Expire() // as if it had crashed

	item, err := bob.Queue("mail").Take(ctx)
	check(err)
	fmt.Printf("%s, attempt %d\n", item.Body(), item.Attempt())
	check(item.Ack(ctx))
	// Output: invoice, attempt 2
}

func ExamplePutOption() {
	sim := coordtest.NewSim()
	defer sim.Close()
	queue := sim.NewClient("ann").Queue("mail")

	check(queue.Put(ctx, []byte("reminder"), coord.Delay(time.Hour)))
	check(queue.Put(ctx, []byte("newsletter")))
	check(queue.Put(ctx, []byte("password reset"), coord.Priority(-1))) // lowest first

	item, err := queue.Take(ctx)
	check(err)
	stats, err := queue.Stats(ctx)
	check(err)
	fmt.Printf("%s\n%+v\n", item.Body(), stats)
	// Output:
	// password reset
	// {Ready:1 Taken:1 Delayed:1 Dead:0}
}

func ExampleNackOption() {
	sim := coordtest.NewSim()
	defer sim.Close()
	queue := sim.NewClient("ann").Queue("mail")
	check(queue.Put(ctx, []byte("invoice")))

	for _, how := range []coord.NackOption{coord.Uncounted(), coord.After(time.Millisecond), coord.Bury("no such address")} {
		item, err := queue.Take(ctx)
		check(err)
		fmt.Println("attempt", item.Attempt())
		check(item.Nack(ctx, how))
	}
	for dead, err := range queue.Dead(ctx) {
		check(err)
		fmt.Printf("%s: %s\n", dead.Body, dead.Reason)
	}
	// Output:
	// attempt 1
	// attempt 1
	// attempt 2
	// invoice: no such address
}

func ExampleMaxAttempts() {
	sim := coordtest.NewSim()
	defer sim.Close()
	queue := sim.NewClient("ann").Queue("mail", coord.MaxAttempts(2))
	check(queue.Put(ctx, []byte("invoice")))

	for range 2 {
		item, err := queue.Take(ctx)
		check(err)
		check(item.Nack(ctx))
	}
	for dead, err := range queue.Dead(ctx) {
		check(err)
		fmt.Printf("%s is dead after %d attempts\n", dead.Body, dead.Attempts)
	}

	check(queue.Redrive(ctx))
	item, err := queue.Take(ctx)
	check(err)
	fmt.Println("redriven: attempt", item.Attempt())
	// Output:
	// invoice is dead after 2 attempts
	// redriven: attempt 1
}

func ExampleAckTimeout() {
	sim := coordtest.NewSim()
	defer sim.Close()
	queue := sim.NewClient("ann").Queue("mail", coord.AckTimeout(10*time.Millisecond))
	check(queue.Put(ctx, []byte("invoice")))

	item, err := queue.Take(ctx)
	check(err)
	<-item.Context().Done() // a handler that hangs
	fmt.Println(errors.Is(context.Cause(item.Context()), coord.ErrLost))
	// Output: true
}
