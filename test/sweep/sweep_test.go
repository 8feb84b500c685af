package sweep

import (
	"flag"
	"math"
	"testing"
	"time"

	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

var cases = flag.Int("cases", 8, "the random cases to play of each row, beside the typical one and the corners")

// row is one kind of fault.
type row struct {
	name  string
	world func(traffic) *world
	// check compares the two runs. Unless it allows for more, the protected app must also
	// lose no more calls than the direct one.
	check func(*verdict)
}

var rows = []row{
	{"503s for a while", func(t traffic) *world {
		return &world{request: items, server: t.failing(quickly, 503, during(outage(t)))}
	}, func(v *verdict) { v.allowLag(max(outage(v.traffic)/10, 500*time.Millisecond)) }},

	{"one route gives 500", func(t traffic) *world {
		return &world{request: twoRoutes(t.within(0.6, 0.99)), server: t.failing(quickly, 500, unwatched)}
	}, watchedStayWhole},

	{"one item gives 500", func(t traffic) *world {
		return &world{request: oneBadItem(t.within(0.6, 0.99)), server: t.failing(quickly, 500, unwatched)}
	}, func(v *verdict) { v.allowPoints(0.5) }},

	{"most shards give 503", func(t traffic) *world {
		return &world{request: items, server: t.failing(quickly, 503, t.shards(t.within(0.55, 0.95)))}
	}, func(v *verdict) { v.allowPoints(3) }},

	{"some shards give 503 to an app with few threads", func(t traffic) *world {
		return &world{request: items, threads: t.pool(), server: t.failing(quickly, 503, t.shards(t.within(0.05, 0.55)))}
	}, func(v *verdict) { v.allowPoints(1) }},

	{"one route gives 503 at the third hop", func(t traffic) *world {
		return &world{request: twoRoutes(t.within(0.3, 0.9)), hops: 2, server: t.failing(quickly, 503, unwatched)}
	}, func(v *verdict) {
		watchedStayWhole(v)
		v.want(v.agent.attempts <= v.direct.attempts*5/4+6*v.callers, "hops that add load and do not multiply it")
	}},

	{"a route hangs", func(t traffic) *world {
		return &world{request: twoRoutes(t.within(0.3, 0.7)), threads: t.pool(), server: t.failing(never, 0, unwatched)}
	}, threadsAreFreed},

	{"a dependency with one path hangs", func(t traffic) *world {
		return &world{request: twoDependencies(1), threads: t.pool(), server: t.failing(never, 0, unwatched)}
	}, threadsAreFreed},

	{"a dependency with many paths hangs", func(t traffic) *world {
		return &world{request: twoDependencies(int(2 * math.Pow(250, t.size))), threads: t.pool(), server: t.failing(never, 0, unwatched)}
	}, threadsAreFreed},

	{"most of many paths hang, in an app with any number of threads", func(t traffic) *world {
		return &world{request: manyPathsAndOne(t.within(0.5, 0.98)), server: t.failing(never, 0, unwatched)}
	}, func(v *verdict) { v.allowPoints(3) }},

	{"a hang ends, in an app with any number of threads", func(t traffic) *world {
		return &world{request: items, server: t.failing(never, 0, during(outage(t)))}
	}, func(v *verdict) { v.allowLag(outage(v.traffic)/10 + v.patience) }},

	{"some shards hang, in an app with any number of threads", func(t traffic) *world {
		return &world{request: items, server: t.failing(never, 0, t.shards(t.within(0.1, 0.9)))}
	}, func(v *verdict) {
		// To a caller with few calls under way, this looks like a whole outage until a probe gets through.
		v.allowPoints(3)
		if v.perCaller()*v.patience.Seconds() < 10 {
			v.allowLag(2 * v.patience)
		}
	}},

	{"a server that queues has half the capacity", func(t traffic) *world {
		return &world{request: items, server: t.queueing(0.5, 1.25, overload)}
	}, func(v *verdict) {
		v.allowLag(overload/10 + v.patience)
		// Half of the calls are lost for as long as the fault lasts, and all of them while the
		// server works off the queue that grew before any caller gave up. Each caller learns
		// from its own calls alone, so a quiet one is slower to.
		if v.patience <= 2500*time.Millisecond && v.latency <= v.patience/10 && v.perCaller() >= 15 {
			v.want(v.agent.loss() <= v.direct.loss()/2, "half of the direct loss")
		}
	}},

	{"the same server has many paths", func(t traffic) *world {
		return &world{request: manyPathsAndOne(1), server: t.queueing(0.5, 1.25, overload)}
	}, func(v *verdict) { v.allowLag(overload/10 + v.patience) }},

	{"the same server comes back with capacity to spare", func(t traffic) *world {
		return &world{request: items, server: t.queueing(0.5, 4, overload)}
	}, func(v *verdict) { v.allowLag(overload/10 + v.patience) }},

	{"answers become 20 times slower", func(t traffic) *world {
		t.patience = max(t.patience, 40*t.latency)
		return &world{traffic: t, request: items, server: t.slowed(20)}
	}, func(v *verdict) {
		// The built-in response timeout ends this share of the calls.
		timedOut := 1.5 - rule.DefaultResponseTimeout.Seconds()/(20*v.latency.Seconds())
		if timedOut > 0 {
			v.allowance = withNoise(timedOut * float64(v.direct.calls))
		}
	}},

	{"answers become so slow that some callers give up", func(t traffic) *world {
		return &world{request: items, server: t.slowed(t.within(0.7, 1.9) * t.patience.Seconds() / t.latency.Seconds())}
	}, func(v *verdict) {
		// It looks like a queue, until a limit has failed to shorten the wait.
		v.allowLag(3 * v.patience)
	}},

	{"traffic triples", func(t traffic) *world {
		return &world{request: items, surge: 3, server: t.slowed(1)}
	}, watchedStayWhole},

	{"one attempt in ten fails", func(t traffic) *world {
		return &world{request: items, server: t.failing(quickly, 503, t.flaky)}
	}, func(v *verdict) {
		v.want(float64(v.agent.lost) <= withNoise(0.002*float64(v.agent.calls)), "at most two calls in a thousand lost")
	}},

	{"an outage", func(t traffic) *world {
		return &world{request: items, server: t.failing(quickly, 503, during(never))}
	}, func(v *verdict) {
		// A caller's first failed call is retried twice, so one that makes fewer than eight
		// calls in 5 s cannot stay under 1.25. Nor can one whose earlier, slow calls still
		// succeed, since each success allows retries again.
		v.want(v.agent.attempts <= v.agent.calls*5/4+2*v.callers, "at most a quarter more load, and two retries for each caller")
		if v.perCaller() >= 3 && v.perCaller() <= 10 && v.callers >= 5 && v.latency <= 500*time.Millisecond {
			v.want(share(v.agent.earlyAttempts, v.agent.earlyCalls) <= 1.25, "1.25 attempts for each call in the first 5 s")
		}
		// It takes about a hundred calls to trip and to probe. Calls that are slow when they
		// succeed are not rejected at first, since a recovery would be found too late.
		if v.perCaller() >= 100 && v.latency <= 150*time.Millisecond {
			v.want(share(v.agent.attempts, v.agent.calls) <= 0.1, "0.1 attempts for each call")
		}
	}},
}

// overload is how long a server lacks capacity.
const overload = 20 * time.Second

func outage(t traffic) time.Duration { return seconds(t.within(1, 25)) }

func watchedStayWhole(v *verdict) { v.want(v.agent.watchedLost == 0, "no healthy call lost") }

// threadsAreFreed allows for the calls that are lost before any caller has given up, since
// until then a hang looks like a slow answer.
func threadsAreFreed(v *verdict) {
	if v.direct.watchedLoss() >= 0.2 && v.patience <= 5*time.Second {
		v.want(v.agent.watchedLoss() <= v.direct.watchedLoss()/5, "a fifth of the direct loss of healthy calls")
	}
}

func TestNoFaultIsMadeWorseAndEachMeetsItsTarget(t *testing.T) {
	for i, row := range rows {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			for _, traffic := range sweep(uint64(i), *cases) {
				play := func(mode executor.Mode) tally {
					w := row.world(traffic)
					if w.seed == 0 {
						w.traffic = traffic
					}
					return w.play(t, mode)
				}
				v := &verdict{t: t, traffic: traffic, direct: play(executor.Bypass), agent: play(executor.Enforce)}
				t.Log(v)
				row.check(v)
				v.want(float64(v.agent.lost) <= float64(v.direct.lost)+v.allowance, "no more calls lost than direct")
			}
		})
	}
}

// Timeouts and their retries, an adaptive bulkhead and the breaker all act on an overload,
// and must not work against each other.
func TestSixCallersGetNearlyAllOfAnOverloadedServersCapacity(t *testing.T) {
	internal := func(p *executor.Policy) {
		p.Timeouts.Connect, p.Timeouts.Response, p.Timeouts.Total = 500*time.Millisecond, time.Second, 3*time.Second
	}
	adaptive := func(p *executor.Policy) { p.Bulkhead.MinConcurrent = rule.DefaultMinConcurrent }
	for name, tune := range map[string]func(*executor.Policy){
		"no rule":          nil,
		"profile Internal": internal,
		"adaptive":         adaptive,
		"both":             func(p *executor.Policy) { internal(p); adaptive(p) },
	} {
		for seed, length := range []time.Duration{30 * time.Second, 30 * time.Second, 5 * time.Minute} {
			offered := traffic{seed: uint64(seed + 1), perSecond: 75, callers: 6, latency: 100 * time.Millisecond, patience: 3 * time.Second}
			w := &world{traffic: offered, request: items, server: offered.queueing(50.0/75, 1, never), tune: tune, length: length}
			tally := w.play(t, executor.Enforce)
			ofCapacity := float64(tally.calls-tally.lost) / (50 * length.Seconds())
			t.Logf("%s, for %v: %.0f%% of the capacity", name, length, 100*ofCapacity)
			if ofCapacity < 0.8 {
				t.Errorf("%s, for %v: callers got only %.0f%% of the capacity", name, length, 100*ofCapacity)
			}
		}
	}
}
