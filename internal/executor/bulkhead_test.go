package executor

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakwater-dev/breakwater/internal/outcome"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

// fullBulkhead has one place, which is taken.
func fullBulkhead(t *testing.T, queue int) *Bulkhead {
	t.Helper()
	b := new(Bulkhead)
	b.Reconfigure(rule.Bulkhead{MaxConcurrent: 1, QueueSize: queue, QueueTimeout: 5 * time.Second})
	if err := b.Acquire(t.Context(), Deadline{}); err != nil {
		t.Fatal(err)
	}
	return b
}

func wantError(t *testing.T, err *outcome.Error, cause outcome.Cause, limit outcome.Limit) {
	t.Helper()
	if err == nil || err.Cause != cause || err.Limit != limit {
		t.Errorf("got the error %v, want %s (%s)", err, cause, limit)
	}
}

func TestWaitersAreAdmittedInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, admitted := fullBulkhead(t, 3), make(chan int, 3)
		for i := range 3 {
			go func() {
				if b.Acquire(t.Context(), Deadline{}) == nil {
					admitted <- i
				}
			}()
			synctest.Wait()
		}
		wantError(t, b.Acquire(t.Context(), Deadline{}), outcome.BulkheadFull, outcome.LimitQueueSize)

		b.Release()
		if first := <-admitted; first != 0 {
			t.Errorf("waiter %d came first", first)
		}
		b.Reconfigure(rule.Bulkhead{MaxConcurrent: 2})
		if second := <-admitted; second != 1 || b.Usage() != (BulkheadUsage{InUse: 2, Queued: 1, Limit: 2, Peak: 4}) {
			t.Errorf("after growing: admitted %d, usage %+v", second, b.Usage())
		}
		b.Reconfigure(rule.Bulkhead{MaxConcurrent: 1})
		b.Release()
		if b.Usage() != (BulkheadUsage{InUse: 1, Queued: 1, Limit: 1, Peak: 4}) {
			t.Errorf("after shrinking: usage %+v", b.Usage())
		}
	})
}

func TestHowAWaitEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wantError(t, fullBulkhead(t, 0).Acquire(t.Context(), Deadline{}), outcome.BulkheadFull, outcome.LimitConcurrent)

		b, began := fullBulkhead(t, 1), time.Now()
		wantError(t, b.Acquire(t.Context(), Deadline{}), outcome.BulkheadFull, outcome.LimitQueueTimeout)
		wantError(t, b.Acquire(t.Context(), after(time.Now(), 2*time.Second, outcome.LimitTotal)), outcome.Timeout, outcome.LimitTotal)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		wantError(t, b.Acquire(ctx, Deadline{}), outcome.Cancelled, "")
		if took := time.Since(began); took != 8*time.Second || b.Usage().Queued != 0 {
			t.Errorf("took %v, usage %+v", took, b.Usage())
		}
	})
}

// The times are whole milliseconds, so admissions often tie with timeouts.
func TestABulkheadNeverOverfillsOrLosesAPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			b       Bulkhead
			running atomic.Int32
			callers sync.WaitGroup
		)
		b.Reconfigure(rule.Bulkhead{MaxConcurrent: 4, QueueSize: 8, QueueTimeout: 3 * time.Millisecond})
		for seed := range uint64(16) {
			callers.Go(func() {
				random := rand.New(rand.NewPCG(seed, 5))
				brief := func() time.Duration { return time.Duration(random.IntN(5)) * time.Millisecond }
				for range 200 {
					ctx, cancel := context.WithTimeout(t.Context(), brief())
					if b.Acquire(ctx, Deadline{}) == nil {
						if running.Add(1) > 4 {
							t.Error("more calls run than the limit")
						}
						time.Sleep(brief())
						running.Add(-1)
						b.Release()
					}
					cancel()
					time.Sleep(brief())
				}
			})
		}
		callers.Wait()
		if b.Usage() != (BulkheadUsage{Limit: 4, Peak: 12}) {
			t.Errorf("left with %+v", b.Usage())
		}
	})
}
