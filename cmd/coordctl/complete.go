package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/coordkit/coordkit/cmd/coordctl/internal/safetext"
	"github.com/coordkit/coordkit/coord"
)

// A lister gives the words that may follow args, of which the user has typed a part.
type lister func(ctx context.Context, client coord.Client, args []string, typed string) ([]string, error)

// completeFirst completes a command's first argument from the store.
func (a *app) completeFirst(list lister) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveDefault
		}
		return a.complete(list)(cmd, args, typed)
	}
}

// complete offers nothing rather than keep a prompt waiting.
func (a *app) complete(list lister) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), 3*time.Second)
		defer cancel()
		client, err := a.open(ctx)
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		defer client.Close()
		words, _ := list(ctx, client, args, typed)
		words = slices.DeleteFunc(words, func(word string) bool {
			return !strings.HasPrefix(word, typed) || safetext.Cell(word) != word
		})
		slices.Sort(words)
		return slices.Compact(words), cobra.ShellCompDirectiveNoFileComp
	}
}

func listKeys(ctx context.Context, client coord.Client, _ []string, typed string) (keys []string, err error) {
	entries, err := client.Config().List(ctx, levelOf(typed))
	for _, e := range entries {
		keys = append(keys, e.Key)
	}
	return keys, err
}

// levelOf is the level that holds key; "" is the top.
func levelOf(key string) string { return key[:max(strings.LastIndexByte(key, '/'), 0)] }

func listLines(ctx context.Context, client coord.Client, _ []string, _ string) (names []string, err error) {
	status, err := client.Admin().Status(ctx, "")
	for _, line := range status.Lines {
		names = append(names, line.Name)
	}
	return names, err
}

func listQueues(ctx context.Context, client coord.Client, _ []string, _ string) (names []string, err error) {
	status, err := client.Admin().Status(ctx, "")
	for _, queue := range status.Queues {
		names = append(names, queue.Name)
	}
	return names, err
}

func listServices(ctx context.Context, client coord.Client, _ []string, _ string) ([]string, error) {
	return client.Registry().Services(ctx)
}

func listContenders(ctx context.Context, client coord.Client, args []string, _ string) (ids []string, err error) {
	contenders, err := contendersOf(ctx, client, optional(args, 0))
	for _, c := range contenders {
		ids = append(ids, c.ID)
	}
	return ids, err
}
