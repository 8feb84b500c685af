package resilience

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

func newGuard(tb testing.TB, policy Policy) *Guard {
	tb.Helper()
	guard, err := NewGuard(policy, nil)
	if err != nil {
		tb.Fatal(err)
	}
	return guard
}

func TestHowDoTreatsAnError(t *testing.T) {
	boom := errors.New("boom")
	for _, test := range []struct {
		name     string
		err      error // nil waits for the context to end
		repeat   Repeat
		patience time.Duration
		attempts int
		is       []error
		breaker  State // a Classic one that opens on one failure
	}{
		{name: "a failure", err: boom, repeat: Idempotent, attempts: 3, is: []error{boom, Failed}, breaker: Open},
		{name: "one that has had no effect", err: NotSent(boom), attempts: 3, is: []error{boom}, breaker: Open},
		{name: "a failed dial", err: &net.OpError{Op: "dial", Err: boom}, attempts: 3, is: []error{boom, ConnectFailed}, breaker: Open},
		{name: "an answer", err: fmt.Errorf("load: %w", Answered(fs.ErrNotExist)), repeat: Idempotent, attempts: 1, is: []error{fs.ErrNotExist}},
		{name: "a hang", repeat: Idempotent, attempts: 2, is: []error{Timeout, context.DeadlineExceeded}, breaker: Open},
		{name: "a caller who gives up", repeat: Idempotent, patience: time.Second, attempts: 1, is: []error{Cancelled, context.DeadlineExceeded}},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				guard := newGuard(t, Policy{Breaker: BreakerConfig{ConsecutiveFailures: 1}})
				ctx, cancel := context.WithTimeout(t.Context(), cmp.Or(test.patience, time.Hour))
				defer cancel()
				attempts := 0
				_, err := Do(ctx, guard, test.repeat, func(ctx context.Context) (int, error) {
					attempts++
					if test.err != nil {
						return 0, test.err
					}
					<-ctx.Done()
					return 0, ctx.Err()
				})
				for _, want := range test.is {
					if !errors.Is(err, want) || attempts != test.attempts {
						t.Fatalf("%v after %d attempts, want %v after %d", err, attempts, want, test.attempts)
					}
				}
				if status := guard.Executor().Breaker().Status(); status.State != test.breaker {
					t.Errorf("the breaker is %+v", status)
				}
			})
		})
	}
}

func TestOperationsOfAGuardFailApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := newGuard(t, Policy{})
		report, pay := guard.Operation("report"), guard.Operation("pay")
		var err error
		for range 21 {
			_, err = Do(t.Context(), report, AtMostOnce, func(context.Context) (int, error) { return 0, errors.New("boom") })
		}
		if tripped := guard.Executor().Breaker().Tripped(); !errors.Is(err, CircuitOpen) || len(tripped) != 1 || tripped[0].Operation != "report" {
			t.Errorf("got %v, and the breakers %+v", err, tripped)
		}
		if _, err := Do(t.Context(), pay, AtMostOnce, succeed); err != nil {
			t.Error(err)
		}
	})
}

func succeed(context.Context) (int, error) { return 1, nil }

func TestAPanicFreesTheCallsPlace(t *testing.T) {
	guard := newGuard(t, Policy{})
	defer func() {
		if recover() == nil || guard.Executor().Bulkhead().Usage().InUse != 0 {
			t.Error("want the panic passed on, and the bulkhead empty")
		}
	}()
	_, _ = Do(t.Context(), guard, Idempotent, func(context.Context) (int, error) { panic("boom") })
}

func BenchmarkDo(b *testing.B) {
	guard, ctx := newGuard(b, Policy{}), context.Background()
	for b.Loop() {
		_, _ = Do(ctx, guard, Idempotent, succeed)
	}
}
