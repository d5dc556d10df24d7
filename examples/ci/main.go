// Invoices stands for your own program, in a module of its own. It prints the
// next invoice number from the store at COORDKIT_URL. workflow.yml runs its tests.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/coordkit/coordkit"
)

func nextInvoice(ctx context.Context, url string) (int64, error) {
	client, err := coordkit.Open(ctx, url)
	if err != nil {
		return 0, err
	}
	defer client.Close()
	return client.IDGen("invoices").Next(ctx)
}

func main() {
	number, err := nextInvoice(context.Background(), os.Getenv("COORDKIT_URL"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(number)
}
