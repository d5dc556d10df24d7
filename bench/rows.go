package main

import (
	"fmt"
	"strings"

	"github.com/coordkit/coordkit/bench/internal/workload"
)

// A row is one job with the peers that it is timed against.
type row struct {
	name, title string
	job         workload.Job
	// Each store's first peer is its main one.
	onZooKeeper, onEtcd []peer
}

// A peer is a way to do a row's job without coordkit.
type peer struct {
	name string
	// goal is the ratio to reach with an added round trip, or 0 if the peer is only shown.
	goal    float64
	curator bool
	// adapt changes the job for this peer.
	adapt func(*workload.Job)
}

const (
	// level is also the goal of every row on loopback.
	level     = 0.95
	batchSize = 100
)

func zkLock(goal float64) peer    { return peer{name: "go-zookeeper Lock", goal: goal} }
func etcdMutex(goal float64) peer { return peer{name: "concurrency.Mutex", goal: goal} }

func curatorLock(goal float64) peer {
	return peer{name: "Curator InterProcessMutex", goal: goal, curator: true}
}

func curatorQueue(goal float64) peer {
	return peer{name: "Curator SimpleDistributedQueue", goal: goal, curator: true}
}

func gated(p peer) peer {
	return peer{name: p.name + " behind a local mutex", adapt: func(job *workload.Job) { job.Gated = true }}
}

// storeLimit has one caller do the work of all in one transaction, with no safeguard.
func storeLimit(callers int) peer {
	return peer{name: "the store's limit", adapt: func(job *workload.Job) { job.Workers, job.Batch = 1, callers }}
}

func singly(p peer) peer {
	p.name, p.adapt = p.name+", singly", func(job *workload.Job) { job.Batch = 1 }
	return p
}

func allRows() []row {
	rows := []row{{
		"lock-alone", "lock, no contention", workload.Job{Kind: workload.OwnLocks, Clients: 1, Workers: 1},
		[]peer{zkLock(1.2), curatorLock(1.2)}, []peer{etcdMutex(level)},
	}}
	rows = append(rows, handOffs(8), handOffs(64), sharedLock(8), sharedLock(1000), row{
		"own-locks-64", "64 goroutines, each on its own lock", workload.Job{Kind: workload.OwnLocks, Clients: 1, Workers: 64},
		[]peer{zkLock(level)}, []peer{etcdMutex(2), storeLimit(64)},
	})
	rows = append(rows, ids(64), ids(512), puts(64), puts(512), takes(1, 1), takes(16, 4), batches(1, 1), batches(16, 4))
	return append(rows, row{
		"watch", "config change to watcher", workload.Job{Kind: workload.Watch, Clients: 2},
		[]peer{{name: "plain watch", goal: level}}, []peer{{name: "plain watch", goal: level}},
	}, row{
		"failover", "failover after a clean resign", workload.Job{Kind: workload.Failover, Clients: 2},
		[]peer{zkLock(level)}, []peer{{name: "concurrency.Election", goal: level}},
	})
}

func handOffs(clients int) row {
	return row{
		fmt.Sprint("handoff-", clients), fmt.Sprintf("lock hand-offs, %d clients", clients),
		workload.Job{Kind: workload.HandOffs, Clients: clients, Workers: clients},
		[]peer{zkLock(1.7), curatorLock(1.7)}, []peer{etcdMutex(2)},
	}
}

func sharedLock(goroutines int) row {
	return row{
		fmt.Sprint("goroutines-", goroutines), fmt.Sprintf("one lock, %d goroutines of one client and a rival", goroutines),
		workload.Job{Kind: workload.SharedLock, Clients: 1, Workers: goroutines},
		[]peer{zkLock(1.7), gated(zkLock(0))}, []peer{etcdMutex(2), gated(etcdMutex(0))},
	}
}

func ids(callers int) row {
	oneWrite := []peer{{name: "plain client, one write an ID", goal: 2}}
	return row{
		fmt.Sprint("ids-", callers), fmt.Sprintf("strict IDs, %d callers", callers),
		workload.Job{Kind: workload.IDs, Clients: 1, Workers: callers}, oneWrite, oneWrite,
	}
}

func puts(callers int) row {
	r := row{
		fmt.Sprint("put-", callers), fmt.Sprintf("Put, %d callers", callers),
		workload.Job{Kind: workload.Puts, Clients: 1, Workers: callers},
		[]peer{{name: "plain recipe", goal: 2}}, []peer{{name: "recipes.Queue", goal: 2}},
	}
	if callers <= 64 {
		limit := storeLimit(callers)
		r.onZooKeeper, r.onEtcd = append(r.onZooKeeper, curatorQueue(2), limit), append(r.onEtcd, limit)
	}
	return r
}

func takes(workers, clients int) row {
	who, goal := "1 worker", level
	if workers > 1 {
		who, goal = fmt.Sprintf("%d workers on %d clients", workers, clients), 5
	}
	return row{
		fmt.Sprint("take-", workers), "take and ack singly, " + who,
		workload.Job{Kind: workload.Takes, Clients: clients, Workers: workers, Batch: 1},
		[]peer{{name: "plain recipe", goal: goal}, curatorQueue(goal)}, []peer{{name: "recipes.Queue", goal: 20}},
	}
}

// batches has its goals against the recipes as they are documented, which take
// singly. It also shows what the plain clients can do in batches.
func batches(workers, clients int) row {
	r := takes(workers, clients)
	r.name, r.job.Batch = fmt.Sprint("batch-", workers), batchSize
	r.title = strings.Replace(r.title, "singly", fmt.Sprint("in batches of ", batchSize), 1)
	r.onZooKeeper = []peer{singly(r.onZooKeeper[0]), {name: "plain recipe, pipelined batches"}}
	r.onEtcd = []peer{singly(r.onEtcd[0]), {name: "plain client, range deletes"}}
	return r
}
