package growth

import (
	"context"
	"fmt"
	"time"

	"github.com/coordkit/coordkit/coord"
)

func idle(ctx context.Context, p *probe, size int) error {
	const listenFor = 4 * time.Second
	before := liveMiB()
	for range size {
		if _, err := p.open(ctx, p.Metered); err != nil {
			return err
		}
	}
	if err := p.awaitQuiet(ctx); err != nil {
		return err
	}
	received := p.Received()
	err := sleep(ctx, listenFor)
	p.note("received by each", float64(p.Received()-received)/float64(size)/listenFor.Seconds(), "B/s")
	p.note("the memory of each", (liveMiB()-before)/float64(size), "MiB")
	return err
}

// blockIDs reads the clock after every thousand IDs. A wait for the store would
// show as a thousand that took a round trip.
func blockIDs(ctx context.Context, p *probe, size int) error {
	const stride = 1000
	client, err := p.open(ctx, p.Metered)
	if err != nil {
		return err
	}
	ids := client.IDGen("ids", coord.Block(1000))
	last, err := ids.Next(ctx)
	if err != nil {
		return err
	}
	before, slowest, drawn := liveMiB(), time.Duration(0), 0
	start := time.Now()
	for ; drawn < size; drawn += stride {
		began := time.Now()
		for range stride {
			id, err := ids.Next(ctx)
			if err != nil {
				return err
			}
			if id <= last {
				return fmt.Errorf("ID %d came after %d", id, last)
			}
			last = id
		}
		slowest = max(slowest, time.Since(began))
	}
	p.note("rate", float64(drawn)/time.Since(start).Seconds()/1e6, "million/s")
	p.note("the slowest thousand", milliseconds(slowest), "ms")
	p.note("memory gained", liveMiB()-before, "MiB")
	return nil
}
