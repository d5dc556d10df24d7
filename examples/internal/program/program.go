// Package program is the start-up that the examples share.
package program

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/coord"
)

// ErrUsage makes [Main] print the usage.
var ErrUsage = errors.New("bad arguments")

// A Func is an example's work. Its context ends at an interrupt.
type Func func(ctx context.Context, c coord.Client, args []string) error

// Main calls run with a client of the store that -url or COORDKIT_URL names.
func Main(usage string, run Func) {
	log.SetFlags(0)
	url := flag.String("url", "", "")
	flag.Usage = func() {
		log.Printf("usage: %s\nName the store with -url URL or COORDKIT_URL, such as zk://localhost/demo.", usage)
	}
	flag.Parse()
	if *url == "" {
		*url = os.Getenv("COORDKIT_URL")
	}
	if err := connect(*url, run); errors.Is(err, ErrUsage) {
		flag.Usage()
		os.Exit(2)
	} else if err != nil {
		log.Fatal(err)
	}
}

func connect(url string, run Func) error {
	if url == "" {
		return ErrUsage
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	c, err := coordkit.Open(ctx, url)
	if err != nil {
		return fmt.Errorf("open the store: %w", err)
	}
	// Close gives up locks and registrations now, and not a ttl later.
	defer c.Close()
	err = run(ctx, c, flag.Args())
	if errors.Is(err, context.Canceled) && !errors.Is(err, coord.ErrUnknownOutcome) {
		return nil // an interrupt is how the long-running examples end
	}
	return err
}
