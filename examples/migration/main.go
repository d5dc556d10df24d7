// Migration moves a busy system from one store to another. Its workers know
// nothing of that: each counts under a lock, and passes the counts through a queue.
// At the end, no count is missing or doubled.
//
//	go run ./examples/migration
//	go run ./examples/migration zk://localhost/demo etcd://localhost/demo
//
// By default both stores are in memory. Give roots that nothing else uses: the
// first stays closed for good.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/url"
	"os"
	"os/signal"
	"time"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/migrate"
)

func main() {
	log.SetFlags(0)
	from, to := "mem://old/demo", "mem://new/demo"
	if len(os.Args) == 3 {
		from, to = os.Args[1], os.Args[2]
	} else if len(os.Args) != 1 {
		log.Print("usage: migration [FROM_URL TO_URL]")
		os.Exit(2)
	}
	if err := run(from, to); err != nil {
		log.Fatal(err)
	}
}

func run(from, to string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	both := "migrate://?from=" + url.QueryEscape(from) + "&to=" + url.QueryEscape(to)
	work, err := startLoad(ctx, both)
	if err != nil {
		return err
	}
	if err := errors.Join(move(work.ctx, both, work), work.stop()); err != nil {
		return err
	}

	// The last step: the programs get the plain URL of the new store.
	c, err := coordkit.Open(ctx, to)
	if err != nil {
		return err
	}
	defer c.Close()
	return work.audit(ctx, c)
}

// move does what coordctl migrate advance does, once for each step.
func move(ctx context.Context, both string, work *load) error {
	operator, err := coordkit.Operate(ctx, both)
	if err != nil {
		return err
	}
	defer operator.Close()
	showPause := func(p migrate.Progress) {
		if p.Pause > 0 {
			fmt.Printf("%-9s calls paused for %v\n", migrate.Sealed, p.Pause.Round(time.Microsecond))
		}
	}
	for phase := migrate.Old; err == nil; phase, err = operator.Advance(ctx, migrate.AdvanceOptions{Progress: showPause}) {
		last, err := work.await(50)
		if err != nil {
			return err
		}
		fmt.Printf("%-9s the count is %d, written with token %d\n", phase, last.count, last.token)
		if phase == migrate.New {
			return nil
		}
	}
	return err
}
