package gocroncoord_test

import (
	"fmt"
	"log"
	"sync"
	"time"

	"github.com/go-co-op/gocron/v2"

	"github.com/coordkit/coordkit/contrib/gocroncoord"
	"github.com/coordkit/coordkit/coordtest"
)

func ExampleNewElector() {
	client := coordtest.NewSim().NewClient("example") // or coordkit.Open
	defer client.Close()
	elector := gocroncoord.NewElector(client.Election("scheduler"), "host-1")
	defer elector.Close()

	scheduler, err := gocron.NewScheduler(gocron.WithDistributedElector(elector))
	if err != nil {
		log.Fatal(err)
	}
	reportOnce(scheduler)
	// Output: the report ran
}

func ExampleNewLocker() {
	client := coordtest.NewSim().NewClient("example") // or coordkit.Open
	defer client.Close()

	scheduler, err := gocron.NewScheduler(gocron.WithDistributedLocker(gocroncoord.NewLocker(client, 5*time.Millisecond)))
	if err != nil {
		log.Fatal(err)
	}
	reportOnce(scheduler)
	// Output: the report ran
}

func reportOnce(scheduler gocron.Scheduler) {
	ran := make(chan struct{})
	task := gocron.NewTask(sync.OnceFunc(func() { close(ran) }))
	if _, err := scheduler.NewJob(gocron.DurationJob(10*time.Millisecond), task, gocron.WithName("report")); err != nil {
		log.Fatal(err)
	}
	scheduler.Start()
	<-ran
	fmt.Println("the report ran")
	if err := scheduler.Shutdown(); err != nil {
		log.Fatal(err)
	}
}
