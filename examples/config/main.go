// Config is a configuration centre. Servers follow a tree of settings, and an
// operator changes several of them in one step, which no server sees half of.
//
//	go run ./examples/config follow
//	go run ./examples/config publish db/host=db2 db/port=5433
package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/examples/internal/program"
)

const dir = "settings/"

func main() { program.Main("config follow | publish KEY=VALUE...", run) }

func run(ctx context.Context, c coord.Client, args []string) error {
	switch {
	case len(args) == 1 && args[0] == "follow":
		return follow(ctx, c.Config())
	case len(args) > 1 && args[0] == "publish":
		return publish(ctx, c.Config(), args[1:])
	}
	return program.ErrUsage
}

func publish(ctx context.Context, config coord.ConfigWatch, pairs []string) error {
	var ops []coord.Op
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || strings.Trim(key, "/") == "" {
			return program.ErrUsage
		}
		ops = append(ops, coord.SetOp(dir+key, []byte(value)))
	}
	return config.Apply(ctx, ops...)
}

// follow keeps a copy of the settings. The first batch has all that exist.
func follow(ctx context.Context, config coord.ConfigWatch) error {
	settings := map[string]string{}
	for events, err := range config.WatchTree(ctx, dir) {
		if err != nil {
			return err
		}
		for _, event := range events {
			key := strings.TrimPrefix(event.Key, dir)
			if event.Kind == coord.Deleted {
				delete(settings, key)
			} else {
				settings[key] = string(event.Value)
			}
		}
		fmt.Printf("settings: %q\n", settings)
	}
	return nil
}
