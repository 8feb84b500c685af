package executor

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakwater-dev/breakwater/internal/outcome"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

// shop is a simulated dependency. Requests wait in line for one of its workers,
// who finish them even if the caller has gone.
type shop struct {
	script
	mu     sync.Mutex
	freeAt []time.Time // by worker
	work   func(*rand.Rand) time.Duration
	random *rand.Rand
}

func (s *shop) become(workers int, work func(*rand.Rand) time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.freeAt, s.work = make([]time.Time, workers), work
}

func (s *shop) Attempt(_ context.Context, a *Attempt) outcome.Result {
	s.mu.Lock()
	now := time.Now()
	slices.SortFunc(s.freeAt, time.Time.Compare)
	s.freeAt[0] = now.Add(max(0, s.freeAt[0].Sub(now)) + s.work(s.random))
	done := s.freeAt[0]
	s.mu.Unlock()
	if deadline := a.Deadline(); deadline.Passed(done) {
		time.Sleep(time.Until(deadline.At))
		return deadline.Expired()
	}
	time.Sleep(time.Until(done))
	return success
}

func about(d time.Duration) func(*rand.Rand) time.Duration {
	return func(r *rand.Rand) time.Duration { return time.Duration((0.5 + r.Float64()) * float64(d)) }
}

// trade offers 250 calls a second, and returns the shares that were answered
// within 200 ms and that were rejected.
func (s *shop) trade(t *testing.T, e testExecutor, length, timeout time.Duration) (prompt, rejected float64) {
	const gap = 4 * time.Millisecond
	var all sync.WaitGroup
	var prompts, rejections atomic.Int64
	for range length / gap {
		all.Go(func() {
			c := &Call{Timeouts: rule.Timeouts{Response: timeout}}
			switch err := finish(t.Context(), e, c, s); {
			case err == nil && c.Duration() <= 200*time.Millisecond:
				prompts.Add(1)
			case err != nil && err.Cause == outcome.BulkheadFull:
				rejections.Add(1)
			}
		})
		time.Sleep(gap)
	}
	all.Wait()
	return float64(prompts.Load()) / float64(length/gap), float64(rejections.Load()) / float64(length/gap)
}

func openShop(work func(*rand.Rand) time.Duration) (*shop, testExecutor) {
	s, config := &shop{random: rand.New(rand.NewPCG(3, 4))}, classicPolicy()
	s.become(1000, work)
	config.Breaker.Disabled = true
	config.Bulkhead = rule.Bulkhead{MinConcurrent: rule.DefaultMinConcurrent, MaxConcurrent: 1024}
	return s, newExecutor(config)
}

func TestAdaptiveLimitFindsTheCapacityThatIsLeftAndRecovers(t *testing.T) {
	for name, timeout := range map[string]time.Duration{"patient callers": time.Minute, "calls that time out": 200 * time.Millisecond} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				work := about(40 * time.Millisecond)
				s, e := openShop(work)
				s.trade(t, e, 3*time.Second, timeout)
				s.become(4, work) // room for 40% of the calls
				s.trade(t, e, 5*time.Second, timeout)
				if prompt, _ := s.trade(t, e, 30*time.Second, timeout); prompt < 0.33 {
					t.Errorf("overloaded, %.0f%% of calls were answered in time, at a limit of %d", 100*prompt, e.Bulkhead().Usage().Limit)
				}
				s.become(1000, work)
				s.trade(t, e, 2*time.Second, timeout)
				if _, rejected := s.trade(t, e, 10*time.Second, timeout); rejected > 0 || e.Bulkhead().Usage().Limit != 1024 {
					t.Errorf("recovered, %.1f%% of calls were rejected, at a limit of %d", 100*rejected, e.Bulkhead().Usage().Limit)
				}
			})
		})
	}
}

func TestAdaptiveLimitRejectsNothingOfAHealthyDependency(t *testing.T) {
	mix := func(share float64, slow time.Duration) func(*rand.Rand) time.Duration {
		return func(r *rand.Rand) time.Duration {
			if r.Float64() < share {
				return slow
			}
			return 2 * time.Millisecond
		}
	}
	for name, work := range map[string]func(*rand.Rand) time.Duration{
		"steady":               about(100 * time.Millisecond),
		"exponential":          func(r *rand.Rand) time.Duration { return time.Duration(r.ExpFloat64() * float64(100*time.Millisecond)) },
		"a long tail":          mix(0.05, 2*time.Second),
		"two kinds of request": mix(0.5, 500*time.Millisecond),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, e := openShop(work)
				s.become(200, work)
				if _, rejected := s.trade(t, e, 30*time.Second, time.Minute); rejected > 0 {
					t.Errorf("%.1f%% of calls were rejected", 100*rejected)
				}
			})
		})
	}
}

func TestAdaptiveLimitAcceptsADependencyThatIsSimplySlower(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, e := openShop(nil)
		s.become(200, about(40*time.Millisecond))
		s.trade(t, e, 3*time.Second, time.Minute)
		s.become(200, about(200*time.Millisecond))
		s.trade(t, e, 4*time.Second, time.Minute)
		if _, rejected := s.trade(t, e, 10*time.Second, time.Minute); rejected > 0 {
			t.Errorf("%.1f%% of calls were rejected, at a limit of %d", 100*rejected, e.Bulkhead().Usage().Limit)
		}
	})
}

func TestReconfiguringKeepsALoweredLimitWithinItsBounds(t *testing.T) {
	var b Bulkhead
	b.Reconfigure(rule.Bulkhead{MaxConcurrent: 100, MinConcurrent: 5})
	b.adaptive.limit = 20
	for _, step := range []struct{ least, most, want int }{{5, 200, 20}, {30, 200, 30}, {5, 10, 10}, {5, 50, 50}, {0, 70, 70}} {
		b.Reconfigure(rule.Bulkhead{MaxConcurrent: step.most, MinConcurrent: step.least})
		if got := b.Usage().Limit; got != step.want {
			t.Errorf("from %d to %d, the limit is %d and not %d", step.least, step.most, got, step.want)
		}
	}
}

// No cut can make streams end, so they alone can be more than the lowered limit.
func TestLongCallsCannotKeepALoweredLimitFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		work := about(10 * time.Millisecond)
		s, e := openShop(work)
		for range 100 {
			stream := &Call{}
			if err := e.Run(t.Context(), stream, s); err != nil {
				t.Fatal(err)
			}
		}
		s.trade(t, e, 3*time.Second, time.Minute)
		s.become(1000, about(100*time.Millisecond))
		if _, rejected := s.trade(t, e, time.Second, time.Minute); rejected == 0 {
			t.Fatal("the limit was not cut")
		}
		s.become(1000, work)
		s.trade(t, e, 3*time.Second, time.Minute)
		if _, rejected := s.trade(t, e, 3*time.Second, time.Minute); rejected > 0 {
			t.Errorf("recovered, %.1f%% of calls were rejected, at a limit of %d", 100*rejected, e.Bulkhead().Usage().Limit)
		}
	})
}
