// Tour shows coordkit's six interfaces at work among three clients. It runs in
// memory, or on the store that a URL names:
//
//	go run ./examples/tour
//	go run ./examples/tour zk://localhost/demo
//	go run ./examples/tour etcd://localhost/demo
package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log"
	"os"
	"time"

	"github.com/coordkit/coordkit"
	"github.com/coordkit/coordkit/coord"
)

func main() {
	log.SetFlags(0)
	url := "mem://tour/demo"
	switch {
	case len(os.Args) > 2:
		log.Fatal("usage: tour [URL]")
	case len(os.Args) == 2:
		url = os.Args[1]
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	// Each client has a session of its own, as a separate process would.
	ann, bob, cat := must(coordkit.Open(ctx, url)), must(coordkit.Open(ctx, url)), must(coordkit.Open(ctx, url))
	defer ann.Close()
	defer bob.Close()
	defer cat.Close()

	config(ctx, ann, bob)
	lock(ctx, ann, bob)
	queue(ctx, ann, bob, cat)
	ids(ctx, ann, bob)
	failover(ctx, ann, bob, cat)
}

func config(ctx context.Context, ann, bob coord.Client) {
	version := must(ann.Config().Set(ctx, "tour/colour", []byte("red")))
	next, stop := iter.Pull2(bob.Config().Watch(ctx, "tour/colour"))
	defer stop()
	before := pull(next)
	must(ann.Config().Set(ctx, "tour/colour", []byte("green"), coord.IfVersion(version)))
	say("config", "ann changes a key; bob's watch goes from %s to %s", before.Value, pull(next).Value)
	check(ann.Config().Delete(ctx, "tour/colour"))
}

func lock(ctx context.Context, ann, bob coord.Client) {
	first := must(ann.Lock("tour").Acquire(ctx))
	_, err := bob.Lock("tour").TryAcquire(ctx)
	say("lock", "ann holds it with token %d; bob is refused: %t", first.Token(), errors.Is(err, coord.ErrHeld))
	check(first.Release(ctx))
	check(coord.WithLock(ctx, bob.Lock("tour"), func(_ context.Context, second coord.Hold) error {
		say("lock", "ann releases it; bob holds it with token %d", second.Token())
		return nil
	}))
}

func queue(ctx context.Context, ann, bob, cat coord.Client) {
	check(ann.Queue("tour").Put(ctx, []byte("resize photo")))
	item := must(bob.Queue("tour").Take(ctx))
	say("queue", "ann puts an item; bob takes %q and hands it back", item.Body())
	check(item.Nack(ctx))
	item = must(cat.Queue("tour").Take(ctx))
	say("queue", "cat takes %q on attempt %d and finishes it", item.Body(), item.Attempt())
	check(item.Ack(ctx))
}

func ids(ctx context.Context, ann, bob coord.Client) {
	first := must(ann.IDGen("tour").Next(ctx))
	say("ids", "ann draws %d; then bob draws %d", first, must(bob.IDGen("tour").Next(ctx)))
}

// failover has ann and bob serve and campaign while cat looks on. Then ann stops.
func failover(ctx context.Context, ann, bob, cat coord.Client) {
	must(ann.Registry().Register(ctx, "tour", coord.Instance{ID: "ann", Addr: "ann.example:80"}))
	must(bob.Registry().Register(ctx, "tour", coord.Instance{ID: "bob", Addr: "bob.example:80"}))
	next, stop := iter.Pull2(cat.Registry().Watch(ctx, "tour"))
	defer stop()
	say("registry", "cat finds %v", addresses(pull(next)))

	must(ann.Election("tour").Campaign(ctx, "ann"))
	elected := make(chan coord.Hold)
	go func() { elected <- must(bob.Election("tour").Campaign(ctx, "bob")) }()
	say("election", "ann and bob campaign; cat sees %s lead", must(cat.Election("tour").Leader(ctx)).Value)

	check(ann.Close())
	<-elected
	say("election", "ann shuts down; cat sees %s lead", must(cat.Election("tour").Leader(ctx)).Value)
	say("registry", "cat's watch now has %v", addresses(pull(next)))
}

func addresses(instances []coord.Instance) (addrs []string) {
	for _, instance := range instances {
		addrs = append(addrs, instance.Addr)
	}
	return addrs
}

func say(topic, format string, args ...any) {
	fmt.Printf("%-9s %s\n", topic, fmt.Sprintf(format, args...))
}

// pull waits for a watch's next item.
func pull[T any](next func() (T, error, bool)) T {
	item, err, _ := next()
	return must(item, err)
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
