package coordtest_test

import (
	"context"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/coordkit/coordkit/backend/memory"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/coordtest"
)

// A consumer dies with an item in hand, and another gets it.
func ExampleSim() {
	ctx := context.Background()
	sim := coordtest.NewSim()
	defer sim.Close()
	a, b := sim.NewClient("a"), sim.NewClient("b")

	if err := a.Queue("mail").Put(ctx, []byte("welcome")); err != nil {
		log.Fatal(err)
	}
	first, err := a.Queue("mail").Take(ctx)
	if err != nil {
		log.Fatal(err)
	}
	a.Expire()
	second, err := b.Queue("mail").Take(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("a:", context.Cause(first.Context()))
	fmt.Printf("b: %s, attempt %d\n", second.Body(), second.Attempt())
	// Output:
	// a: hold lost
	// b: welcome, attempt 2
}

// A leader loses its first term and wins a second.
func ExampleSim_Lose() {
	sim := coordtest.NewSim()
	defer sim.Close()

	terms := 0
	election := sim.NewClient("a").Election("scheduler")
	err := coord.Lead(context.Background(), election, "a", func(_ context.Context, term coord.Hold) error {
		terms++
		fmt.Println("term", terms)
		if terms == 1 {
			return sim.Lose(context.Background(), term)
		}
		return nil
	})
	fmt.Println(err)
	// Output:
	// term 1
	// term 2
	// <nil>
}

// A holder that is cut off knows it before its rival starts. Inside
// synctest.Test the default ttl would be as quick.
func ExampleSimClient_Cut() {
	ctx := context.Background()
	sim := coordtest.NewSim()
	defer sim.Close()
	a, b := sim.NewClient("a", coordtest.WithTTL(time.Second)), sim.NewClient("b")

	hold, err := a.Lock("report").Acquire(ctx)
	if err != nil {
		log.Fatal(err)
	}
	a.Cut()
	if _, err := b.Lock("report").Acquire(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println("b holds; a:", context.Cause(hold.Context()))
	// Output: b holds; a: hold lost
}

func ExampleCheck() {
	target := coordtest.ForStore(memory.New(), "/scratch", nil)
	cases := slices.DeleteFunc(coordtest.Cases(), func(c coordtest.Case) bool { return c.Promise != coordtest.IDs })

	var passed, leftOut int
	for result := range coordtest.Check(context.Background(), target, cases) {
		switch {
		case result.Err != nil:
			fmt.Printf("%s failed after %s: %v\n", result.Case, result.Took, result.Err)
		case result.LeftOut != "":
			leftOut++
		default:
			passed++
		}
	}
	fmt.Println(passed, "passed,", leftOut, "left out")
	// Output: 3 passed, 2 left out
}
