package gocroncoord_test

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-co-op/gocron/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/contrib/gocroncoord"
	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/coordtest"
)

// A fleet is schedulers that each have the same job, once a minute.
type fleet struct {
	*coordtest.Sim
	t    *testing.T
	mu   sync.Mutex
	runs string
}

func inFleet(t *testing.T, test func(*testing.T, *fleet)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fleet{Sim: coordtest.NewSim(), t: t}
		t.Cleanup(func() { _ = f.Close() })
		test(t, f)
	})
}

func (f *fleet) schedule(name string, takes time.Duration, option gocron.SchedulerOption) {
	scheduler, err := gocron.NewScheduler(option, gocron.WithStopTimeout(time.Hour))
	require.NoError(f.t, err)
	f.t.Cleanup(func() { assert.NoError(f.t, scheduler.Shutdown()) })
	_, err = scheduler.NewJob(gocron.DurationJob(time.Minute), gocron.NewTask(func() {
		f.mu.Lock()
		f.runs += name
		f.mu.Unlock()
		time.Sleep(takes)
	}), gocron.WithName("example.com/app.report"))
	require.NoError(f.t, err)
	scheduler.Start()
	synctest.Wait()
}

// during names who ran the job in the next minutes.
func (f *fleet) during(minutes int) (runs string) {
	time.Sleep(time.Duration(minutes) * time.Minute)
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	runs, f.runs = f.runs, ""
	return runs
}

func TestOnlyTheLeaderRunsJobs(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		join := func(name string) (*coordtest.SimClient, *gocroncoord.Elector) {
			client := f.NewClient(name)
			elector := gocroncoord.NewElector(client.Election("scheduler"), name)
			t.Cleanup(elector.Close)
			f.schedule(name, 0, gocron.WithDistributedElector(elector))
			return client, elector
		}
		a, electorA := join("a")
		_, electorB := join("b")
		assert.Equal(t, "aaa", f.during(3))
		term, err := electorA.Hold()
		require.NoError(t, err)

		a.Cut()
		assert.Equal(t, "bbb", f.during(3))
		assert.Error(t, term.Context().Err())
		a.Heal()
		assert.Equal(t, "bbb", f.during(3))
		electorB.Close()
		assert.Equal(t, "aaa", f.during(3))

		require.NoError(t, a.Close())
		assert.Empty(t, f.during(3))
		assert.ErrorIs(t, electorA.IsLeader(t.Context()), coord.ErrClosed)
	})
}

func TestARefusedCampaignSaysWhy(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		elector := gocroncoord.NewElector(f.NewClient("a").Election(""), "a")
		defer elector.Close()
		synctest.Wait()
		assert.ErrorIs(t, elector.IsLeader(t.Context()), gocroncoord.ErrNotLeader)
		assert.ErrorIs(t, elector.IsLeader(t.Context()), coord.ErrInvalid)
	})
}

func TestTheLockerGivesEachRunToOneScheduler(t *testing.T) {
	for name, test := range map[string]struct {
		gap, takes time.Duration
		want       string
	}{
		"a short job":               {30 * time.Second, 0, "aaaa"},
		"a short job without a gap": {0, 0, "abababab"},
		"a long job":                {30 * time.Second, 90 * time.Second, "aa"},
	} {
		t.Run(name, func(t *testing.T) {
			inFleet(t, func(t *testing.T, f *fleet) {
				for _, name := range []string{"a", "b"} {
					f.schedule(name, test.takes, gocron.WithDistributedLocker(gocroncoord.NewLocker(f.NewClient(name), test.gap)))
					time.Sleep(2 * time.Second)
				}
				assert.Equal(t, test.want, f.during(4))
			})
		})
	}
}

func TestRunsDoNotPileUpWhileCutOff(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		client := f.NewClient("a")
		f.schedule("a", 0, gocron.WithDistributedLocker(gocroncoord.NewLocker(client, 0)))
		time.Sleep(30 * time.Second)
		client.Cut()
		assert.Empty(t, f.during(5))
		client.Heal()
		assert.Equal(t, "aa", f.during(2))
	})
}

func TestAStartByAClockThatIsAhead(t *testing.T) {
	inFleet(t, func(t *testing.T, f *fleet) {
		client := f.NewClient("a")
		for ahead, want := range map[time.Duration]error{5 * time.Minute: gocroncoord.ErrAlreadyRun, 24 * time.Hour: nil} {
			_, err := client.Space("gocron").Config().Set(t.Context(), ahead.String(), []byte(time.Now().Add(ahead).Format(time.RFC3339)))
			require.NoError(t, err)
			_, err = gocroncoord.NewLocker(client, time.Second).Lock(t.Context(), ahead.String())
			assert.ErrorIs(t, err, want)
		}
	})
}

func BenchmarkIsLeader(b *testing.B) {
	client := coordtest.NewSim().NewClient("bench")
	defer client.Close()
	elector := gocroncoord.NewElector(client.Election("scheduler"), "bench")
	defer elector.Close()
	require.Eventually(b, func() bool { return elector.IsLeader(b.Context()) == nil }, time.Minute, time.Millisecond)
	for b.Loop() {
		require.NoError(b, elector.IsLeader(b.Context()))
	}
}

func BenchmarkLockUnlock(b *testing.B) {
	client := coordtest.NewSim().NewClient("bench")
	defer client.Close()
	for locker := gocroncoord.NewLocker(client, 0); b.Loop(); {
		lock, err := locker.Lock(b.Context(), "report")
		require.NoError(b, err)
		require.NoError(b, lock.Unlock(b.Context()))
	}
}
