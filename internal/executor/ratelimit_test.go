package executor

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakwater-dev/breakwater/internal/breaker"
	"github.com/breakwater-dev/breakwater/internal/outcome"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

func limited(limit rule.RateLimit) Policy {
	config := classicPolicy()
	config.RateLimit = limit
	return config
}

// offer makes a call every gap, and returns how many were admitted.
func offer(ctx context.Context, e testExecutor, calls int, gap time.Duration) (admitted int) {
	for range calls {
		if finish(ctx, e, newCall(), results(success)) == nil {
			admitted++
		}
		time.Sleep(gap)
	}
	return admitted
}

func TestRateLimitAdmitsItsBurstAndRateHoweverManyAreTurnedAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newExecutor(limited(rule.RateLimit{PerSecond: 10, Burst: 5}))
		if got := offer(t.Context(), e, 10_000, time.Millisecond); got < 104 || got > 105 {
			t.Errorf("%d calls were admitted in 10 s", got)
		}
		if state := e.Breaker().Status().State; state != breaker.Closed {
			t.Errorf("rejections left the breaker %v", state)
		}
	})
}

func TestRateLimitSaysWhenToComeBackAndKeepsItsStateOnReconfigure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := limited(rule.RateLimit{PerSecond: 0.5, Burst: 1})
		e := newExecutor(config)
		offer(t.Context(), e, 1, 0)
		e.Reconfigure(config)
		c := newCall()
		err := finish(t.Context(), e, c, results(success))
		if err == nil || err.Cause != outcome.RateLimited || err.RetryAfter != 2*time.Second || c.Sent() {
			t.Fatalf("got %+v", err)
		}
		e.Reconfigure(classicPolicy())
		if got := offer(t.Context(), e, 100, 0); got != 100 {
			t.Errorf("with no limit, %d of 100 calls were admitted", got)
		}
	})
}

func TestRateLimitWaitsOnlyForATurnThatComesInTime(t *testing.T) {
	for name, test := range map[string]struct {
		maxWait, total time.Duration
		admitted       int
	}{
		"maxWait": {maxWait: 2500 * time.Millisecond, total: time.Minute, admitted: 3},
		"total":   {maxWait: time.Minute, total: 1500 * time.Millisecond, admitted: 2},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				e := newExecutor(limited(rule.RateLimit{PerSecond: 1, Burst: 1, MaxWait: test.maxWait}))
				var all sync.WaitGroup
				for i := range 6 {
					all.Go(func() {
						c := newCall()
						c.Timeouts.Total = test.total
						err, wait := finish(t.Context(), e, c, results(success)), time.Duration(i)*time.Second
						if i >= test.admitted {
							wait = 0
						}
						if (err == nil) != (i < test.admitted) || c.Duration() != wait {
							t.Errorf("call %d ended after %v with %v", i, c.Duration(), err)
						}
					})
					synctest.Wait()
				}
				all.Wait()
			})
		})
	}
}

func TestCallerThatLeavesGivesItsTurnBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newExecutor(limited(rule.RateLimit{PerSecond: 1, Burst: 1, MaxWait: time.Second}))
		offer(t.Context(), e, 1, 0)
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		if err := finish(ctx, e, newCall(), results(success)); err == nil || err.Cause != outcome.Cancelled {
			t.Fatalf("got %v", err)
		}
		if offer(t.Context(), e, 1, 0) != 1 {
			t.Error("the next call did not get the turn")
		}
	})
}

func TestObservedRateLimitNeitherWaitsNorRejects(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := limited(rule.RateLimit{PerSecond: 1, Burst: 1, MaxWait: time.Second})
		config.Mode = Observe
		e := newExecutor(config)
		for i := range 4 {
			c := newCall()
			if err := finish(t.Context(), e, c, results(success)); err != nil || c.Duration() != 0 || (c.Withheld() != nil) != (i >= 2) {
				t.Errorf("call %d: error %v after %v, withheld %v", i, err, c.Duration(), c.Withheld())
			}
		}
		if usage := e.Bulkhead().Usage(); usage.InUse != 0 || usage.Peak != 1 {
			t.Errorf("the bulkhead is left with %+v", usage)
		}
	})
}
