package breaker

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakwater-dev/breakwater/internal/operation"
	"github.com/breakwater-dev/breakwater/internal/outcome"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

var (
	served      = outcome.Result{Outcome: outcome.Success}
	failed      = outcome.Result{Outcome: outcome.Failure}
	unreachable = outcome.DialFailed(errors.New("refused"))
	abandoned   = outcome.Abandoned(errors.New("gone"))
)

// play reports a call for each letter: success, failure, neutral, unreachable,
// gave up; in upper case it took 2 s. A dot lets a second pass.
func play(t *testing.T, b *Set, calls string) {
	t.Helper()
	results := map[string]outcome.Result{"s": served, "f": failed, "n": {}, "u": unreachable, "g": abandoned}
	for call := range strings.SplitSeq(calls, "") {
		if call == "." {
			sleep(time.Second)
			continue
		}
		var waited time.Duration
		if call != strings.ToLower(call) {
			waited = 2 * time.Second
		}
		allow(t, b).done(results[strings.ToLower(call)], waited)
	}
}

func sleep(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

type permit struct{ *Permit }

func (p permit) done(result outcome.Result, waited time.Duration) {
	p.Done(time.Now(), Report{Result: result, Waited: waited, Silence: waited})
}

func allow(t *testing.T, b *Set) permit {
	t.Helper()
	return allowFor(t, b, Subject{})
}

func allowFor(t *testing.T, b *Set, call Subject) permit {
	t.Helper()
	p := &Permit{Subject: call}
	if err := b.Allow(time.Now(), p); err != nil {
		t.Fatalf("a call was rejected: %v", err)
	}
	return permit{p}
}

func wantState(t *testing.T, b *Set, want State) {
	t.Helper()
	if status := b.Status(); status.State != want {
		t.Fatalf("breaker is %v (%s), want %v", status.State, status.Reason, want)
	}
}

func halfOpen(t *testing.T, config rule.Breaker) *Set {
	t.Helper()
	b := NewSet(config, Listener{})
	play(t, b, "fffff")
	sleep(config.OpenDuration)
	wantState(t, b, HalfOpen)
	return b
}

func TestWhenABreakerOpens(t *testing.T) {
	times := strings.Repeat
	slowRule := func(c *rule.Breaker) { c.SlowCallDuration = time.Second }
	for _, test := range []struct {
		name, calls, reason string
		edit                func(*rule.Breaker)
	}{
		{name: "four failures", calls: "ffff"},
		{name: "five in a row under light traffic", calls: "sfffff", reason: "5 consecutive failures"},
		{name: "a success ends the run", calls: "ffffsffff"},
		{name: "neutral calls neither end nor extend it", calls: "ffnngfff", reason: "5 consecutive failures"},
		{name: "a run outlasts the window", calls: "fff" + times(".", 11) + "ff", reason: "5 consecutive failures"},
		{name: "five in a row under heavy traffic", calls: times("s", 30) + "fffff"},
		{name: "the same when written", calls: times("s", 30) + "fffff", reason: "5 consecutive failures", edit: func(c *rule.Breaker) { c.ConsecutiveAlways = true }},
		{name: "half of too few", calls: times("sf", 9) + "f"},
		{name: "half of enough", calls: times("sf", 10), reason: "10 of 20 calls failed in 10s"},
		{name: "old calls are forgotten", calls: times("sf", 9) + times(".", 10) + "sf"},
		{name: "recent ones are not", calls: times("sf", 9) + times(".", 8) + "sf", reason: "10 of 20 calls failed in 10s"},
		{name: "slow calls with the rule off", calls: times("S", 30)},
		{name: "slow calls", calls: "ssss" + times("S", 16), reason: "16 of 20 calls took longer than 1s", edit: slowRule},
		{name: "callers who give up early", calls: times("g", 30), edit: slowRule},
		{name: "callers who give up late", calls: "GGGGG", reason: "5 consecutive failures (last: cancelled)", edit: slowRule},
		{name: "disabled", calls: times("f", 30), edit: func(c *rule.Breaker) { c.Disabled = true }},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				config := rule.DefaultBreaker(rule.Classic)
				if test.edit != nil {
					test.edit(&config)
				}
				b := NewSet(config, Listener{})
				play(t, b, test.calls)
				if status := b.Status(); status.Reason != test.reason || (status.State == Open) != (test.reason != "") {
					t.Errorf("got %v for %q, want the reason %q", status.State, status.Reason, test.reason)
				}
			})
		})
	}
}

func TestAPartialFailureStaysPartial(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		random, b := rand.New(rand.NewPCG(1, 2)), NewSet(rule.DefaultBreaker(rule.Classic), Listener{})
		play(t, b, strings.Repeat("s", 100))
		for range 30_000 { // a minute at 500 calls a second
			result := served
			if random.IntN(100) < 30 {
				result = failed
			}
			allow(t, b).done(result, 0)
			time.Sleep(2 * time.Millisecond)
		}
	})
}

func TestABreakerRecoversThroughProbes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		changes := make(chan State, 10)
		b := NewSet(rule.DefaultBreaker(rule.Classic), Listener{Moved: func(s Status) { changes <- s.State }})
		play(t, b, "fffff..........")
		if err := b.Allow(time.Now(), new(Permit)); err == nil || err.Cause != outcome.CircuitOpen || err.RetryAfter != 20*time.Second {
			t.Fatalf("got %+v, want a rejection for another 20s", err)
		}
		sleep(20 * time.Second)
		wantState(t, b, HalfOpen) // with no call to prompt it

		probes := []permit{allow(t, b), allow(t, b), allow(t, b)}
		if err := b.Allow(time.Now(), new(Permit)); err == nil {
			t.Fatal("a fourth probe was admitted")
		}
		probes[0].done(abandoned, 0)
		probes[0] = allow(t, b)
		for _, probe := range probes {
			wantState(t, b, HalfOpen)
			probe.done(served, 0)
		}
		play(t, b, "ffff") // the count starts over
		if got := []State{<-changes, <-changes, <-changes}; len(changes) > 0 || !slices.Equal(got, []State{Open, HalfOpen, Closed}) {
			t.Errorf("transitions were %v and %d more", got, len(changes))
		}
	})
}

// resilience4j#1432
func TestACallFromAnEarlierStateIsNoProbe(t *testing.T) {
	for _, late := range []outcome.Result{served, failed} {
		synctest.Test(t, func(t *testing.T) {
			b := NewSet(rule.DefaultBreaker(rule.Classic), Listener{})
			early := allow(t, b)
			play(t, b, "fffff"+strings.Repeat(".", 30)+"ss")
			early.done(late, 0)
			wantState(t, b, HalfOpen)
		})
	}
}

// envoy#6016
func TestOpenTimeDoublesToItsCapAndStartsOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := rule.DefaultBreaker(rule.Classic)
		config.MaxOpenDuration = 100 * time.Second
		b := halfOpen(t, config)
		openFor := func(calls string, want time.Duration) {
			t.Helper()
			play(t, b, calls)
			sleep(want - time.Millisecond)
			wantState(t, b, Open)
			sleep(time.Millisecond)
			wantState(t, b, HalfOpen)
		}
		openFor("f", 60*time.Second)
		openFor("ssf", 100*time.Second)
		openFor("f", 100*time.Second)
		openFor("sss"+"fffff", 30*time.Second)
	})
}

func TestASlowProbeReopens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := rule.DefaultBreaker(rule.Classic)
		config.SlowCallDuration = time.Second
		b := halfOpen(t, config)
		play(t, b, "sS")
		wantState(t, b, Open)
	})
}

func TestProbesThatNeverEndAreWrittenOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := halfOpen(t, rule.DefaultBreaker(rule.Classic))
		stuck := []permit{allow(t, b), allow(t, b), allow(t, b)}
		sleep(30 * time.Second)
		play(t, b, "s")
		stuck[0].done(failed, 0)
		play(t, b, "ss")
		wantState(t, b, Closed)
	})
}

func TestASuccessfulDialEndsOnlyAnOutageOfDials(t *testing.T) {
	for calls, want := range map[string]State{"uuuuu": HalfOpen, "fffff": Open, "uuuu": Closed} {
		synctest.Test(t, func(t *testing.T) {
			b := NewSet(rule.DefaultBreaker(rule.Classic), Listener{})
			play(t, b, calls)
			b.Reachable()
			wantState(t, b, want)
		})
	}
}

func TestReconfiguringABreakerKeepsItsState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := rule.DefaultBreaker(rule.Classic)
		b := NewSet(config, Listener{})
		play(t, b, "sfsf")
		config.MinimumCalls, config.Window = 6, time.Minute
		b.Reconfigure(config)
		play(t, b, "sf...")
		wantState(t, b, Open)

		config.OpenDuration = 5 * time.Second
		b.Reconfigure(config)
		sleep(time.Second)
		wantState(t, b, Open)
		sleep(time.Second)
		wantState(t, b, HalfOpen)

		config.Disabled = true
		b.Reconfigure(config)
		wantState(t, b, Closed)
	})
}

func TestAHeldBreakerClosesWhenTheHoldEndsOrIsLifted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := rule.DefaultBreaker(rule.Classic)
		config.HeldOpenUntil = time.Now().Add(time.Hour)
		b := NewSet(config, Listener{})
		sleep(time.Hour - time.Second)
		b.Reachable()
		wantState(t, b, Open)
		sleep(time.Second)
		wantState(t, b, Closed)

		config.HeldOpenUntil = time.Now().Add(time.Hour)
		b.Reconfigure(config)
		wantState(t, b, Open)
		b.Reconfigure(rule.DefaultBreaker(rule.Classic))
		wantState(t, b, Closed)
	})
}

func TestQuietStreamsTakeOnlyTheirOwnMethodsProbes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, watch := halfOpen(t, rule.DefaultBreaker(rule.Classic)), Subject{Operation: operation.Named("Watch"), Lasting: true}
		for range 3 {
			allowFor(t, b, watch)
		}
		if b.Allow(time.Now(), &Permit{Subject: watch}) == nil {
			t.Error("a fourth watch was admitted")
		}
		play(t, b, "sss")
		wantState(t, b, Closed)
	})
}

func TestALostConnectionCountsOnce(t *testing.T) {
	for _, strategy := range []rule.Strategy{rule.Classic, rule.Adaptive} {
		synctest.Test(t, func(t *testing.T) {
			b, call := NewSet(rule.DefaultBreaker(strategy), Listener{}), Subject{Operation: operation.Named("Get")}
			defer b.Stop()
			lost := outcome.Broken(errors.New("closed"))
			lost.Connection = "10.0.0.1:40000"
			lose := func(streams int) {
				var permits []permit
				for range streams {
					permits = append(permits, allowFor(t, b, call))
				}
				for _, p := range permits {
					p.done(lost, 0)
				}
				sleep(time.Millisecond)
			}
			lose(100)
			wantState(t, b, Closed)
			for range rule.DefaultBreaker(strategy).ConsecutiveFailures - 1 { // a later connection may have the same name
				lose(1)
			}
			wantState(t, b, Open)
		})
	}
}
