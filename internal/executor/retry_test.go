package executor

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakwater-dev/breakwater/internal/breaker"
	"github.com/breakwater-dev/breakwater/internal/operation"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

func TestDelaysGrowToTheirCapWithJitterOnTop(t *testing.T) {
	config := rule.DefaultRetry()
	for n, base := range map[int]time.Duration{0: 100 * time.Millisecond, 1: 200 * time.Millisecond, 5: 3200 * time.Millisecond, 6: 5 * time.Second, 5000: 5 * time.Second} {
		least, most := time.Duration(math.MaxInt64), time.Duration(0)
		for range 1000 {
			delay := config.Delay(n)
			least, most = min(least, delay), max(most, delay)
		}
		if least < base || least > base*11/10 || most < base*14/10 || most > base*3/2 {
			t.Errorf("retry %d: delays span %v to %v, want %v to %v", n, least, most, base, base*3/2)
		}
	}
}

func TestABudgetAllowsItsShareAndItsMinimum(t *testing.T) {
	var budget budget
	budget.reconfigure(rule.Budget{Percent: 20, MinPerSecond: 2})
	now := time.Now()
	drain := func() (retries int) {
		for retries < 1000 && budget.withdraw(now) {
			retries++
		}
		return retries
	}
	for _, step := range []struct {
		pause          time.Duration
		calls, retries int
	}{{0, 0, 20}, {0, 100, 20}, {5 * time.Second, 0, 0}, {0, 10, 2}, {5 * time.Second, 0, 20}} {
		now = now.Add(step.pause)
		for range step.calls {
			budget.deposit(now)
		}
		if got := drain(); got != step.retries {
			t.Fatalf("at %+v: allowed %d retries", step, got)
		}
	}
}

// gated returns a function that makes calls of one operation, with no breaker.
func gated(t *testing.T) func(*script) *Call {
	e, op := New(DefaultLimits()), operation.Named("get")
	return func(work *script) *Call {
		c := newCall()
		c.Subject.Operation = op
		_ = e.Run(t.Context(), c, work)
		c.End(c.Result())
		return c
	}
}

func TestACallThatFailsAllItsAttemptsStopsRetriesUntilASuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		call := gated(t)
		for i, step := range []struct {
			work     *script
			attempts int
			skipped  Skip
		}{
			{results(unreachable), 3, ""}, // it has added no load, and stops nothing
			{results(busy), 3, ""},
			{results(busy), 1, SkipFailing},
			{results(unreachable, busy), 2, SkipFailing},
			{results(success), 1, ""},
			{results(busy, success), 2, ""},
		} {
			if c := call(step.work); c.Attempts() != step.attempts || c.Skipped() != step.skipped {
				t.Errorf("call %d made %d attempts and skipped %q", i, c.Attempts(), c.Skipped())
			}
		}
	})
}

func TestWhileRetriesSaveNoCallOnlyOneAtATimeWaitsForThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		call := gated(t)
		retriedOfTwo := func() (retried int) {
			first := make(chan *Call)
			go func() { first <- call(results(busy, success)) }()
			synctest.Wait()
			return call(results(busy, success)).Attempts() + (<-first).Attempts() - 2
		}
		for range 3 {
			call(results(busy))
			call(results(success))
		}
		if futile, helpful := retriedOfTwo(), retriedOfTwo(); futile != 1 || helpful != 2 {
			t.Errorf("%d of two calls were retried, and %d once a retry had helped", futile, helpful)
		}
	})
}

func TestAnAttemptThatTimesOutIsAHangAtOnceAndOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy := classicPolicy()
		policy.Breaker = rule.DefaultBreaker(rule.Adaptive)
		e, op := newExecutor(policy), operation.Named("get")
		defer e.Breaker().Stop()
		call := func() *Call {
			c := newCall()
			c.Subject.Operation = op
			_ = finish(t.Context(), e, c, results(hang))
			return c
		}
		call()
		wantState(t, e.Breaker(), breaker.Closed)
		op.Retries.Succeeded(true)
		go call()
		sleep(time.Millisecond)
		if c := call(); c.Attempts() != 1 {
			t.Errorf("the third call to hang made %d attempts", c.Attempts())
		}
		wantState(t, e.Breaker(), breaker.Open)
		sleep(time.Second)
	})
}
