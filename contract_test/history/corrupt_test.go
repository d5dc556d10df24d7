package history_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/backend"
	"github.com/coordkit/coordkit/coord"
)

func TestCorruptGuardIsNamed(t *testing.T) {
	withEachGarbage(t, func(s *site, garbage string) {
		path := s.plant("/app/_coordkit/guard", garbage)
		s.requireNamed(path,
			errOf(s.open(s.store)),
			errOf(s.Lock("a").Acquire(s.ctx)),
			errOf(s.Config().Set(s.ctx, "a", nil)),
			errOf(s.IDGen("a").Next(s.ctx)),
			errOf(s.Queue("a").Take(s.ctx)),
			errOf(s.Registry().Register(s.ctx, "a", coord.Instance{})))
	})
}

func TestForeignNodeInALineIsNamed(t *testing.T) {
	for _, name := range []string{"stray", "x-permit0-", "x-permitz-", "lock-0000000001"} {
		atSite(t, func(s *site) {
			path := s.plant("/app/locks/a/"+name, "")
			s.requireNamed(path,
				errOf(s.Lock("a").Acquire(s.ctx)),
				errOf(s.Lock("a", coord.Unfair()).TryAcquire(s.ctx)),
				errOf(s.Locks("b", "a").Acquire(s.ctx)),
				errOf(s.Lock("a").Contenders(s.ctx)),
				errOf(s.Admin().Status(s.ctx, "")))
			s.remove(path)
			require.NoError(s, errOf(s.Locks("a", "b").TryAcquire(s.ctx)), "the failed calls left nothing")
		})
	}
}

func TestCorruptContenderIsNamed(t *testing.T) {
	withEachGarbage(t, func(s *site, garbage string) {
		election := s.Election("a")
		require.NoError(s, errOf(election.Campaign(s.ctx, "value")))
		path := s.plant(s.find("/elections/"), garbage)
		s.requireNamed(path, errOf(election.Leader(s.ctx)), lastErr(election.Observe(s.ctx)), errOf(s.Admin().Status(s.ctx, "a")))
	})
}

func TestCorruptConfigValueIsNamed(t *testing.T) {
	for _, data := range []string{"\x00ck", "\x00ckf", "\x00ck?\x00", "\x00ckv\x01", "\x00ckf\xff\xff"} {
		atSite(t, func(s *site) {
			path, config := s.plant("/app/config/a", data), s.Config()
			s.requireNamed(path,
				errOf(config.Get(s.ctx, "a")), errOf(config.List(s.ctx, "")),
				lastErr(config.Watch(s.ctx, "a")), lastErr(config.WatchTree(s.ctx, "")))
			require.NoError(s, errOf(config.Set(s.ctx, "a", nil)))
			require.NoError(s, errOf(config.Get(s.ctx, "a")))
		})
	}
}

func TestForeignNodeInConfigIsNamed(t *testing.T) {
	for _, name := range []string{"%zz", "a b", "unmarked/key", "a+/%41"} {
		atSite(t, func(s *site) {
			path := s.plant("/app/config/"+name, "value")
			s.requireNamed(path, errOf(s.Config().List(s.ctx, "")), lastErr(s.Config().WatchTree(s.ctx, "")))
		})
	}
}

func TestCorruptInstanceIsNamed(t *testing.T) {
	withEachGarbage(t, func(s *site, garbage string) {
		path, registry := s.plant("/app/services/a/one", garbage), s.Registry()
		s.requireNamed(path, errOf(registry.Instances(s.ctx, "a")), lastErr(registry.Watch(s.ctx, "a")))

		inst := coord.Instance{ID: "one", Addr: "host:1"}
		require.NoError(s, errOf(registry.Register(s.ctx, "a", inst)))
		s.plant(path, garbage)
		listed, err := registry.Instances(s.ctx, "a")
		require.NoError(s, err, "a registration mends its own node")
		require.Equal(s, []coord.Instance{inst}, listed)
	})
}

func TestCorruptQueueIndexIsBuiltAgain(t *testing.T) {
	withEachGarbage(t, func(s *site, garbage string) {
		s.put("first", "second")
		path := s.plant("/app/queues/q", garbage)
		s.requireFlow("first", "second")
		require.Contains(s, s.logged(), path)
	})
}

func TestPutRefusesAnIndexWithNoNumbersLeft(t *testing.T) {
	atSite(t, func(s *site) {
		s.plant("/app/items/q/index/a", "")
		path := s.plant("/app/queues/q", `{"id":"a","next":1125899906842624}`)
		s.requireNamed(path, s.Queue("q").Put(s.ctx, nil))
		s.remove(path)
		s.requireFlow()
	})
}

func TestQueueOutlivesItsIndex(t *testing.T) {
	for _, part := range []string{"/queues/", "/index/"} {
		atSite(t, func(s *site) {
			s.put("first", "second")
			s.remove(s.find(part))
			s.requireFlow("first", "second")
		})
	}
}

func TestForeignNodeInABucketIsPassedOver(t *testing.T) {
	for _, name := range []string{"stray", strings.Repeat("a", 40), strings.Repeat("a", 28) + ".soon-", strings.Repeat("a", 28) + "@first"} {
		atSite(t, func(s *site) {
			s.put("first")
			path := s.plant(backend.Parent(s.find("/items/q/0."))+"/"+name, "")
			s.requireNamed(path, errOf(s.Queue("q").Stats(s.ctx)))
			s.requireFlow("first")
			require.Contains(s, s.logged(), path)
		})
	}
}

func TestForeignNodesBesideTheBucketsDoNoHarm(t *testing.T) {
	atSite(t, func(s *site) {
		s.put("first")
		for _, path := range []string{"stray", "junk/stray", "0.-1/stray", "0.1125899906842623/stray", "+0.01/stray", "99999.7/stray"} {
			s.plant("/app/items/q/"+path, "")
		}
		s.remove("/app/queues/q")
		s.requireFlow("first")
	})
}

func TestClaimThatNoSessionOwnsDoesNotStopTheQueue(t *testing.T) {
	atSite(t, func(s *site) {
		s.put("first", "second")
		s.plant(strings.TrimSuffix(s.find("/items/q/0."), "-")+":claim", "")
		s.requireFlow("second")
	})
}

func TestCorruptItemStateStartsAgain(t *testing.T) {
	withEachGarbage(t, func(s *site, garbage string) {
		s.put("first", "second")
		s.takeAndNack()
		path := s.plant(s.find(":state"), garbage)
		s.requireFlow("first", "second")
		require.Contains(s, s.logged(), path)
	})
}

func TestCorruptDeadLetterIsNamed(t *testing.T) {
	withEachGarbage(t, func(s *site, garbage string) {
		s.put("first", "second")
		s.takeAndNack(coord.Bury("reason"))
		path, queue := s.plant(s.find("/dead/"), garbage), s.Queue("q")
		s.requireNamed(path, lastErr(queue.Dead(s.ctx)), queue.Redrive(s.ctx))
		s.requireFlow("second")
	})
}

func TestForeignNodeAmongDeadLettersIsNamed(t *testing.T) {
	atSite(t, func(s *site) {
		path, queue := s.plant("/app/dead/q/00/stray", ""), s.Queue("q")
		s.requireNamed(path, lastErr(queue.Dead(s.ctx)), queue.Redrive(s.ctx))
		s.requireFlow()
	})
}
