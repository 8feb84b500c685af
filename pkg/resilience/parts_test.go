package resilience

import (
	"cmp"
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestABreakerWithTwoFieldsSetHasTheDefaultsOfTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBreaker(BreakerConfig{ConsecutiveFailures: 2, OpenDuration: time.Second}, nil)
		for i, step := range []struct {
			result Result
			want   State
		}{{Result{Outcome: Success}, Closed}, {Result{Outcome: Failure}, Closed}, {Result{Outcome: Failure}, Open}} {
			permit, err := b.Allow()
			if err != nil {
				t.Fatal(err)
			}
			permit.Done(step.result, 0)
			if status := b.Status(); status.State != step.want {
				t.Fatalf("after call %d: %+v", i, status)
			}
		}
		if _, err := b.Allow(); !errors.Is(err, CircuitOpen) {
			t.Errorf("got %v", err)
		}
		time.Sleep(time.Second)
		synctest.Wait()
		if status := b.Status(); status.State != HalfOpen {
			t.Errorf("after the open time: %+v", status)
		}
	})
}

func TestABreakerThatDialErrorsOpenedOutlastsAnEditAndYieldsToADial(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBreaker(BreakerConfig{}, nil)
		for range 20 {
			permit, err := b.Allow()
			if err != nil {
				t.Fatal(err)
			}
			permit.Done(Result{Outcome: Failure, Unsent: true, Unreachable: true, Err: &Error{Cause: ConnectFailed}}, 0)
		}
		b.Reconfigure(BreakerConfig{FailureRatePercent: 90})
		if _, err := b.Allow(); !errors.Is(err, CircuitOpen) {
			t.Errorf("after the edit: %v", err)
		}
		b.Reachable()
		if _, err := b.Allow(); err != nil {
			t.Errorf("after the dial: %v", err)
		}
		b.Reconfigure(BreakerConfig{Disabled: true})
		if status := b.Status(); status.State != Closed {
			t.Errorf("switched off: %+v", status)
		}
	})
}

func TestABulkheadAdmitsAllUntilItHasALimit(t *testing.T) {
	var b Bulkhead
	for range 2000 {
		if err := b.Acquire(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	if err := errors.Join(b.Reconfigure(BulkheadConfig{MaxConcurrent: 2000}), b.Acquire(t.Context())); !errors.Is(err, BulkheadFull) {
		t.Fatalf("got %v", err)
	}
	b.Release()
	if err := b.Acquire(t.Context()); err != nil || b.Usage().InUse != 2000 {
		t.Errorf("got %v and %+v", err, b.Usage())
	}
}

func TestRetryMakesAllItsAttemptsWithNoTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		boom, attempts := errors.New("boom"), 0
		_, err := Retry(t.Context(), RetryConfig{MaxAttempts: 150, InitialDelay: Off}, func(ctx context.Context) (int, error) {
			if attempts++; attempts == 1 {
				time.Sleep(time.Hour)
			}
			return 0, cmp.Or(ctx.Err(), boom)
		})
		if !errors.Is(err, boom) || attempts != 150 {
			t.Errorf("%v after %d attempts", err, attempts)
		}
	})
}
