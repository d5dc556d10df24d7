package koanfcoord_test

import (
	"context"
	"fmt"
	"log"

	"github.com/knadh/koanf/v2"

	"github.com/coordkit/coordkit/contrib/koanfcoord"
	"github.com/coordkit/coordkit/coordtest"
)

func ExampleTreeProvider_Watch() {
	ctx := context.Background()
	client := coordtest.NewSim().NewClient("example") // or coordkit.Open
	defer client.Close()
	setPort := func(port string) {
		if _, err := client.Config().Set(ctx, "app/db/port", []byte(port)); err != nil {
			log.Fatal(err)
		}
	}
	setPort("5432")

	for state, err := range koanfcoord.Tree(client.Config(), "app").Watch(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		k := koanf.New(".")
		if err := k.Load(state, nil); err != nil {
			log.Print("keeping the old settings: ", err)
			continue
		}
		fmt.Println(k.Int("db.port"))
		if k.Int("db.port") == 6543 {
			break
		}
		setPort("6543")
	}
	// Output:
	// 5432
	// 6543
}
