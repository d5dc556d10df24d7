// Queue is a durable work queue. Jobs wait until a worker takes them, and the job
// of a worker that dies goes to another. Here a job is a time to sleep for.
//
//	go run ./examples/queue put 1s 5s 2s
//	go run ./examples/queue work
package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/examples/internal/program"
)

func main() { program.Main("queue put DURATION... | work", run) }

func run(ctx context.Context, c coord.Client, args []string) error {
	queue := c.Queue("jobs", coord.MaxAttempts(5))
	switch {
	case len(args) > 1 && args[0] == "put":
		for _, job := range args[1:] {
			if err := queue.Put(ctx, []byte(job)); err != nil {
				return err
			}
		}
		return nil
	case len(args) == 1 && args[0] == "work":
		for {
			job, err := queue.Take(ctx)
			if err != nil {
				return err
			}
			// A job that was lost is another worker's now.
			if err := work(ctx, job); err != nil && !errors.Is(err, coord.ErrLost) {
				return err
			}
		}
	}
	return program.ErrUsage
}

func work(ctx context.Context, job coord.Delivery) error {
	duration, err := time.ParseDuration(string(job.Body()))
	if err != nil {
		fmt.Printf("burying %q\n", job.Body())
		return job.Nack(ctx, coord.Bury(err.Error()))
	}
	fmt.Printf("started %v, attempt %d\n", duration, job.Attempt())
	select {
	case <-time.After(duration):
		fmt.Println("finished", duration)
		return job.Ack(ctx)
	case <-job.Context().Done():
		return context.Cause(job.Context())
	case <-ctx.Done():
		return ctx.Err() // closing the client hands the job back
	}
}
