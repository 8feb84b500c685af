package breaker

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakwater-dev/breakwater/internal/operation"
	"github.com/breakwater-dev/breakwater/internal/outcome"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

const ms = time.Millisecond

var timedOut = outcome.Result{Outcome: outcome.Failure, Err: &outcome.Error{Cause: outcome.Timeout, Limit: outcome.LimitResponse}}

// app calls adaptive breakers in virtual time.
type app struct {
	*Set
	t          *testing.T
	operations map[string]*operation.Operation
}

func withApp(t *testing.T, written rule.Breaker, test func(*app)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		written.Strategy = rule.Adaptive
		a := &app{Set: NewSet(written.WithDefaults(), Listener{}), t: t, operations: map[string]*operation.Operation{}}
		defer a.Stop()
		test(a)
	})
}

// subject reads "operation", "operation target" or "operation target address".
func (a *app) subject(call string) Subject {
	words := append(strings.Fields(call), "", "")
	if a.operations[words[0]] == nil {
		a.operations[words[0]] = operation.Named(words[0])
	}
	return Subject{Operation: a.operations[words[0]], Target: words[1], Address: words[2]}
}

// begin returns no permit if the call is rejected.
func (a *app) begin(call string) (permit, bool) {
	p := &Permit{Subject: a.subject(call)}
	return permit{p}, a.Allow(time.Now(), p) == nil
}

// call makes calls one after another, each of which takes so long, and wants all admitted.
func (a *app) call(times int, call string, result outcome.Result, takes time.Duration) {
	a.t.Helper()
	for range times {
		p := allowFor(a.t, a.Set, a.subject(call))
		sleep(takes)
		p.done(result, takes)
	}
}

// hangTogether makes calls at once, which all time out after a second.
func (a *app) hangTogether(calls ...string) {
	a.t.Helper()
	var permits []permit
	for _, call := range calls {
		permits = append(permits, allowFor(a.t, a.Set, a.subject(call)))
	}
	sleep(time.Second)
	for _, p := range permits {
		p.done(timedOut, time.Second)
	}
}

func (a *app) wantRejected(call string) {
	a.t.Helper()
	if _, admitted := a.begin(call); admitted {
		a.t.Fatalf("%q was admitted", call)
	}
}

// want takes the state of the whole, and then of each part, such as "report Open".
func (a *app) want(whole State, parts ...string) {
	a.t.Helper()
	var got []string
	for _, part := range a.Tripped() {
		got = append(got, fmt.Sprint(part.Key, " ", part.State))
	}
	slices.Sort(got)
	if status := a.Status(); status.State != whole || !slices.Equal(got, parts) {
		a.t.Fatalf("the whole is %v (%s) and the parts %q, want %v and %q", status.State, status.Reason, got, whole, parts)
	}
}

func TestOnlyTheFailingOperationIsRejected(t *testing.T) {
	withApp(t, rule.Breaker{}, func(a *app) {
		a.call(1, "pay", served, ms)
		a.call(19, "report", failed, ms)
		a.want(Closed)
		a.call(1, "report", failed, ms)
		a.want(HalfOpen, "report Open")
		a.wantRejected("report")
		a.call(1, "pay", served, ms)
		a.call(1, "new", served, ms)

		a.call(20, "pay", failed, ms)
		a.call(20, "new", failed, ms)
		a.want(Open, "new Open", "pay Open", "report Open")
	})
}

func TestProbesSlowDownAndTheFirstSuccessLetsEveryCallThrough(t *testing.T) {
	withApp(t, rule.Breaker{}, func(a *app) {
		began := time.Now()
		a.call(20, "get", failed, 0)
		last := time.Now()
		for time.Since(began) < 20*time.Minute {
			sleep(10 * ms)
			if p, admitted := a.begin("get"); admitted {
				want := min(max(last.Sub(began)/20, 100*ms), 30*time.Second)
				if gap := time.Since(last); gap < want || gap > want+10*ms || !p.Probe() {
					a.t.Fatalf("after %v a call was admitted %v after the last, want a probe after %v", time.Since(began), gap, want)
				}
				p.done(failed, 0)
				last = time.Now()
			}
		}
		sleep(30 * time.Second)
		a.call(1, "get", served, ms)
		a.want(HalfOpen, "get HalfOpen")
		for range 1000 {
			allowFor(a.t, a.Set, a.subject("get"))
		}
		sleep(4 * time.Second)
		a.want(Closed)
	})
}

func TestOldCallsThatFailTogetherAreNoOldOutage(t *testing.T) {
	withApp(t, rule.Breaker{}, func(a *app) {
		var permits []permit
		for range 20 {
			permits = append(permits, allowFor(a.t, a.Set, a.subject("post")))
		}
		sleep(40 * time.Second)
		for _, p := range permits {
			p.done(outcome.Broken(nil), 40*time.Second)
		}
		a.want(Open, "post Open")
		sleep(100 * ms)
		a.call(1, "post", served, ms)
	})
}

func TestAFailureRateRejectsNothing(t *testing.T) {
	withApp(t, rule.Breaker{}, func(a *app) {
		for range 100 {
			a.call(1, "get", served, 10*ms)
			a.call(9, "get", failed, 10*ms)
		}
		a.want(HalfOpen, "get HalfOpen")
		a.call(90, "get", failed, 10*ms)
		a.want(HalfOpen, "get HalfOpen")
		a.call(1, "get", failed, 10*ms) // the hundredth in a row
		a.want(Open, "get Open")
	})
}

func TestAnOpenBreakerClosesAfterAMinuteWithNoCalls(t *testing.T) {
	withApp(t, rule.Breaker{}, func(a *app) {
		a.call(20, "get", failed, 0)
		sleep(59 * time.Second)
		a.want(Open, "get Open")
		sleep(2 * time.Second)
		a.want(Closed)

		a.call(19, "get", failed, 0)
		sleep(time.Hour)
		a.call(2, "get", failed, 0)
		a.want(Closed)
	})
}

func TestWhatCountsAsAHang(t *testing.T) {
	for name, test := range map[string]struct {
		usual, waited time.Duration
		result        outcome.Result
		lasting, hang bool
	}{
		"a timeout":                               {usual: ms, waited: 10 * ms, result: timedOut, hang: true},
		"a caller who gives up at once":           {usual: ms, waited: 50 * ms, result: abandoned},
		"one who waits many times the usual":      {usual: 20 * ms, waited: 200 * ms, result: abandoned, hang: true},
		"one who waits twice the usual":           {usual: 200 * ms, waited: 400 * ms, result: abandoned},
		"one who waits for less than usual":       {usual: 3 * time.Second, waited: 2 * time.Second, result: abandoned},
		"one who waits long, with no usual":       {waited: time.Second, result: abandoned, hang: true},
		"one who ends a watch":                    {usual: ms, waited: time.Minute, result: abandoned, lasting: true},
		"an error as late as a timeout":           {usual: ms, waited: time.Second, result: failed, hang: true},
		"a reset, however late":                   {usual: ms, waited: time.Minute, result: outcome.Broken(nil)},
		"an error as slow as the usual answer":    {usual: time.Second, waited: time.Second, result: failed},
		"a success that takes a thousand as long": {usual: ms, waited: time.Second, result: served},
	} {
		withApp(t, rule.Breaker{}, func(a *app) {
			if test.usual > 0 {
				a.call(30, "get", served, test.usual)
			}
			for range 3 {
				subject := a.subject("get")
				subject.Lasting = test.lasting
				p := allowFor(a.t, a.Set, subject)
				sleep(test.waited)
				p.done(test.result, test.waited)
			}
			if status := a.Status(); (status.State == Open) != test.hang {
				a.t.Errorf("%s: %v (%s)", name, status.State, status.Reason)
			}
		})
	}
}

func TestHangsThatLaterCallsOvertakeOpenNothing(t *testing.T) {
	withApp(t, rule.Breaker{}, func(a *app) {
		var stuck []permit
		for range 10 {
			stuck = append(stuck, allowFor(a.t, a.Set, a.subject("get")))
		}
		a.call(20, "get", served, 50*ms)
		for _, p := range stuck {
			p.done(timedOut, time.Second)
		}
		a.want(Closed)
	})
}

func TestAfterHangsOnlySoManyCallsMayWait(t *testing.T) {
	withApp(t, rule.Breaker{}, func(a *app) {
		fill := func() (waiting []permit) {
			for range 1000 {
				if p, admitted := a.begin("get"); admitted {
					waiting = append(waiting, p)
				}
			}
			return waiting
		}
		a.call(30, "get", served, ms)
		a.call(3, "get", timedOut, time.Second)
		sleep(time.Second)
		a.call(1, "get", served, ms)
		first := fill()
		for _, p := range first {
			p.done(served, ms)
		}
		second := fill()
		for _, p := range second[:len(second)-1] {
			p.done(outcome.Result{}, 0)
		}
		second[len(second)-1].done(timedOut, time.Second)
		if third := fill(); len(first) != minPlaces || len(second) != 2*minPlaces || len(third) != minPlaces {
			a.t.Errorf("%d calls were admitted, %d once those succeeded, and %d after a hang", len(first), len(second), len(third))
		}
		sleep(time.Second)
		allowFor(a.t, a.Set, a.subject("get")) // those that wait may be streams
	})
}

func TestLateErrorsLeaveNoLimitBehind(t *testing.T) {
	withApp(t, rule.Breaker{}, func(a *app) {
		a.call(30, "get", served, ms)
		a.call(3, "get", failed, time.Second)
		a.want(Open, "get Open")
		sleep(time.Second)
		a.call(1, "get", served, 600*ms)
		for range 100 {
			allowFor(a.t, a.Set, a.subject("get"))
		}
	})
}

func TestAProbeThatHangsDoesNotHoldUpARecovery(t *testing.T) {
	withApp(t, rule.Breaker{}, func(a *app) {
		a.hangTogether(slices.Repeat([]string{"get"}, 12)...)
		sleep(100 * ms)
		allowFor(a.t, a.Set, a.subject("get"))
		sleep(240 * ms)
		for range 10 {
			a.wantRejected("get")
		}
		sleep(10 * ms) // a quarter of the time that it hangs for, since 12 calls were stuck
		a.call(1, "get", served, ms)
		a.want(HalfOpen, "get HalfOpen")
	})
}

func TestAQuietAppsHangingCallsAreRejectedOnlyForAFallback(t *testing.T) {
	for _, hasFallback := range []bool{false, true} {
		withApp(t, rule.Breaker{}, func(a *app) {
			rejected, subject := 0, a.subject("get")
			subject.HasFallback = hasFallback
			for range 30 {
				if p := (permit{&Permit{Subject: subject}}); a.Allow(time.Now(), p.Permit) == nil {
					time.AfterFunc(2500*ms, func() { p.done(timedOut, 2500*ms) })
				} else {
					rejected++
				}
				sleep(time.Second)
			}
			sleep(3 * time.Second)
			a.want(Open, "get Open")
			if (rejected > 10) != hasFallback || !hasFallback && rejected > 0 {
				a.t.Errorf("with a fallback: %v; %d of 30 calls were rejected", hasFallback, rejected)
			}
		})
	}
}

func TestACallUnlikeThoseThatFailedIsLetThrough(t *testing.T) {
	withApp(t, rule.Breaker{}, func(a *app) {
		a.call(20, "get /items/1 a.test", failed, 0)
		a.wantRejected("get /items/1 a.test")
		a.call(1, "get /items/2 a.test", served, 0)

		for i := range 20 {
			a.call(1, fmt.Sprintf("put /items/%d a.test", i), failed, 0)
		}
		a.wantRejected("put /items/99 a.test") // many items have failed, so this one would too
		a.call(1, "put /items/99 b.test", served, 0)

		for i := range 20 {
			a.call(1, fmt.Sprintf("poll /keys/%d?index=%d&wait=5m", i, i), failed, 0)
		}
		a.wantRejected("poll /keys/1?wait=1m&index=99")
		a.call(1, "poll /keys/1", served, 0)
	})
}

func TestDialErrorsCountAgainstTheAddressAlone(t *testing.T) {
	withApp(t, rule.Breaker{}, func(a *app) {
		a.call(1, "get / live.test", served, 0)
		a.call(20, "get / dead.test", unreachable, 0)
		a.want(HalfOpen, "dead.test Open")
		a.wantRejected("put / dead.test")
		a.call(1, "get / live.test", served, 0)

		a.Reachable("live.test")
		if !a.Unreachable("dead.test") || a.Unreachable("live.test") {
			a.t.Error("want only the dead host to be unreachable")
		}
		a.Reachable("dead.test")
		a.call(5, "get / dead.test", served, 0)
	})
}

func TestManyOperationsThatHangOpenTheWholeUntilAnySucceeds(t *testing.T) {
	withApp(t, rule.Breaker{}, func(a *app) {
		a.hangTogether("a", "b", "c", "d")
		a.want(Closed)
		a.hangTogether("e")
		a.want(Open)
		a.wantRejected("a")
		allowFor(a.t, a.Set, a.subject("f"))
		a.wantRejected("g")
		sleep(time.Second)
		a.call(1, "g", served, ms)
		for range 100 {
			allowFor(a.t, a.Set, a.subject("f")) // it may hang still, and must fill no limit
		}
		a.call(1, "a", served, ms)
		sleep(4 * time.Second)
		a.want(Closed)
	})
}

func TestWrittenThresholdsApplyToAdaptiveBreakers(t *testing.T) {
	withApp(t, rule.Breaker{ConsecutiveFailures: 50, ConsecutiveAlways: true}, func(a *app) {
		a.call(49, "get", failed, 0)
		a.want(HalfOpen, "get HalfOpen")
		a.call(1, "get", failed, 0)
		a.want(Open, "get Open")
	})
	withApp(t, rule.Breaker{MinimumCalls: 4, SlowCallDuration: 100 * ms}, func(a *app) {
		a.call(4, "get", served, 200*ms)
		a.wantRejected("get")
		sleep(time.Second)
		a.call(1, "get", served, 200*ms)
		a.want(Open, "get Open")
		sleep(time.Second)
		a.call(1, "get", served, ms)
		a.want(HalfOpen, "get HalfOpen")
	})
}

func TestBreakersAreBoundedAndIdleOnesMakeRoom(t *testing.T) {
	withApp(t, rule.Breaker{}, func(a *app) {
		for i := range 3 * maxBreakers {
			a.call(1, fmt.Sprintf("op%d / host%d", i, i), served, 0)
		}
		g := a.breakers.(*group)
		if len(g.addresses.breakers) != maxBreakers || len(g.operations.breakers) != maxBreakers {
			a.t.Errorf("%d breakers for addresses and %d for operations", len(g.addresses.breakers), len(g.operations.breakers))
		}
		sleep(idleAfter)
		a.call(20, "late / late.test", failed, 0)
		a.want(Open, "late Open")
	})
}

func TestAnotherStrategyOrAnOverrideStartsAfresh(t *testing.T) {
	withApp(t, rule.Breaker{}, func(a *app) {
		config := rule.DefaultBreaker(rule.Adaptive)
		a.call(20, "get", failed, 0)
		config.Window = time.Minute
		a.Reconfigure(config)
		a.want(Open, "get Open")

		config.HeldOpenUntil = time.Now().Add(time.Second)
		a.Reconfigure(config)
		a.want(Open)
		a.wantRejected("other")
		sleep(time.Second)
		a.want(Closed)

		a.call(20, "get", failed, 0)
		a.Reconfigure(rule.DefaultBreaker(rule.Classic))
		a.want(Closed)
	})
}

func BenchmarkSet(b *testing.B) {
	for _, strategy := range []rule.Strategy{rule.Adaptive, rule.Classic} {
		b.Run(string(strategy), func(b *testing.B) {
			set, now := NewSet(rule.DefaultBreaker(strategy), Listener{}), time.Now()
			p := &Permit{Subject: Subject{Operation: operation.Named("get"), Address: "10.96.0.1"}}
			for b.Loop() {
				now = now.Add(ms)
				_ = set.Allow(now, p)
				p.Done(now, Report{Result: served})
			}
		})
	}
}
