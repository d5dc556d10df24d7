package coord_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/coordtest"
)

func ExampleLock() {
	sim := coordtest.NewSim()
	defer sim.Close()
	ann, bob := sim.NewClient("ann"), sim.NewClient("bob")

	hold, err := ann.Lock("report").Acquire(ctx)
	check(err)
	_, err = bob.Lock("report").TryAcquire(ctx)
	fmt.Println("held:", errors.Is(err, coord.ErrHeld))

	contenders, err := bob.Lock("report").Contenders(ctx)
	check(err)
	fmt.Println("by:", contenders[0].Identity)
	check(hold.Release(ctx))
	// Output:
	// held: true
	// by: ann
}

func ExampleHold() {
	sim := coordtest.NewSim()
	defer sim.Close()
	ann, bob := sim.NewClient("ann"), sim.NewClient("bob")

	old, err := ann.Lock("report").Acquire(ctx)
	check(err)
	ann.Expire()
	<-old.Context().Done() // stop working now
	fmt.Println("lost:", errors.Is(context.Cause(old.Context()), coord.ErrLost))

	// A resource that remembers the greatest token can refuse the old holder.
	next, err := bob.Lock("report").Acquire(ctx)
	check(err)
	fmt.Println("greater token:", next.Token() > old.Token())
	// Output:
	// lost: true
	// greater token: true
}

func ExampleWithLock() {
	sim := coordtest.NewSim()
	defer sim.Close()
	c := sim.NewClient("ann")

	check(coord.WithLock(ctx, c.Lock("report"), func(ctx context.Context, hold coord.Hold) error {
		// ctx ends if the lock is lost.
		_, err := c.Config().Set(ctx, "report/state", []byte("sent"), coord.While(hold))
		fmt.Println("written:", err == nil)
		return err
	}))
	// Output: written: true
}

func ExampleUnfair() {
	sim := coordtest.NewSim()
	defer sim.Close()

	_, err := sim.NewClient("ann").Lock("report", coord.Unfair()).Acquire(ctx)
	check(err)
	// Fair and unfair callers exclude each other.
	_, err = sim.NewClient("bob").Lock("report").TryAcquire(ctx)
	fmt.Println(errors.Is(err, coord.ErrHeld))
	// Output: true
}

func ExampleRWLock() {
	sim := coordtest.NewSim()
	defer sim.Close()
	lock := sim.NewClient("ann").RWLock("catalogue")

	_, err := lock.Read().Acquire(ctx)
	check(err)
	_, err = lock.Read().TryAcquire(ctx)
	fmt.Println("second reader admitted:", err == nil)
	_, err = lock.Write().TryAcquire(ctx)
	fmt.Println("writer admitted:", err == nil)
	// Output:
	// second reader admitted: true
	// writer admitted: false
}

func ExampleClient_semaphore() {
	sim := coordtest.NewSim()
	defer sim.Close()
	licences := sim.NewClient("ann").Semaphore("licences", 2)

	for range 3 {
		_, err := licences.TryAcquire(ctx)
		fmt.Println("admitted:", err == nil)
	}
	// Output:
	// admitted: true
	// admitted: true
	// admitted: false
}

func ExampleClient_locks() {
	sim := coordtest.NewSim()
	defer sim.Close()
	ann, bob := sim.NewClient("ann"), sim.NewClient("bob")

	// A transfer the other way may list the names in the other order.
	both, err := ann.Locks("account/1", "account/2").Acquire(ctx)
	check(err)
	_, err = bob.Lock("account/2").TryAcquire(ctx)
	fmt.Println(errors.Is(err, coord.ErrHeld))
	check(both.Release(ctx))
	// Output: true
}

func ExampleAskedToRelease() {
	sim := coordtest.NewSim()
	defer sim.Close()
	batch, urgent := sim.NewClient("batch"), sim.NewClient("urgent")
	hold, err := batch.Lock("printer").Acquire(ctx)
	check(err)

	contenders, err := urgent.Lock("printer").Contenders(ctx)
	check(err)
	check(urgent.Admin().AskToRelease(ctx, contenders[0].ID))

	select {
	case <-coord.AskedToRelease(hold):
		fmt.Println("finishing the page, then giving way")
		check(hold.Release(ctx))
	case <-hold.Context().Done():
	}
	// Output: finishing the page, then giving way
}

func ExampleElection() {
	sim := coordtest.NewSim()
	defer sim.Close()
	term, err := sim.NewClient("ann").Election("master").Campaign(ctx, "ann.example:80")
	check(err)

	for leader, err := range sim.NewClient("bob").Election("master").Observe(ctx) {
		check(err)
		if leader == (coord.Leader{}) {
			fmt.Println("no leader")
			break
		}
		fmt.Println("leader:", leader.Value)
		check(term.Release(ctx))
	}
	// Output:
	// leader: ann.example:80
	// no leader
}

func ExampleLead() {
	sim := coordtest.NewSim()
	defer sim.Close()
	c := sim.NewClient("ann")

	terms := 0
	check(coord.Lead(ctx, c.Election("master"), "ann", func(ctx context.Context, _ coord.Hold) error {
		terms++
		fmt.Println("term", terms)
		if terms == 1 {
			c.Expire() // Lead campaigns again after a loss
			<-ctx.Done()
		}
		return nil
	}))
	// Output:
	// term 1
	// term 2
}

func ExampleTurnQueue() {
	sim := coordtest.NewSim()
	defer sim.Close()
	first, err := sim.NewClient("ann").TurnQueue("deploy").Join(ctx)
	check(err)
	second, err := sim.NewClient("bob").TurnQueue("deploy").Join(ctx)
	check(err)

	ahead, err := second.Ahead(ctx)
	check(err)
	fmt.Println("ahead of bob:", ahead)

	check(first.Leave(ctx))
	turn, err := second.Wait(ctx)
	check(err)
	fmt.Println("bob's turn")
	check(turn.Release(ctx))
	// Output:
	// ahead of bob: 1
	// bob's turn
}

func ExamplePlace() {
	sim := coordtest.NewSim()
	defer sim.Close()
	c := sim.NewClient("ann")
	place, err := c.TurnQueue("deploy").Join(ctx)
	check(err)

	// Unlike the caller of Acquire, a place does not line up again by itself.
	c.Expire()
	_, err = place.Wait(ctx)
	fmt.Println(errors.Is(err, coord.ErrLost))
	// Output: true
}
