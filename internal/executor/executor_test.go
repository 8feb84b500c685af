package executor

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakwater-dev/breakwater/internal/breaker"
	"github.com/breakwater-dev/breakwater/internal/outcome"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

var (
	success     = outcome.Result{Outcome: outcome.Success}
	failure     = outcome.Result{Outcome: outcome.Failure}
	unreachable = outcome.DialFailed(errors.New("refused"))
	gaveUp      = outcome.Abandoned(errors.New("gone"))
	busy        = outcome.Result{Outcome: outcome.Failure, Retryable: true}
	reset       = outcome.Broken(errors.New("reset"))
	// hang stands for an attempt that is never answered.
	hang = outcome.Result{RetryAfter: -1}
)

// classicPolicy has the built-in values, but for a breaker that five failures open.
func classicPolicy() Policy {
	return Policy{Limits: DefaultLimits(), Breaker: rule.DefaultBreaker(rule.Classic)}
}

// testExecutor gives calls a guard's mode and breakers, and leaves their other rules alone.
type testExecutor struct{ *Guard }

func newExecutor(policy Policy) testExecutor {
	return testExecutor{NewGuard(policy, breaker.Listener{})}
}

func (e testExecutor) Run(ctx context.Context, c *Call, work Work) *outcome.Error {
	c.Mode, c.Breakers = e.policy.Load().Mode, e.breakers
	return e.Executor.Run(ctx, c, work)
}

// trip opens a Classic breaker.
func (e testExecutor) trip() {
	for range 5 {
		var permit breaker.Permit
		_ = e.breakers.Allow(time.Now(), &permit)
		permit.Done(time.Now(), breaker.Report{Result: failure})
	}
}

func sleep(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func wantState(t *testing.T, b *breaker.Set, want breaker.State) {
	t.Helper()
	if status := b.Status(); status.State != want {
		t.Fatalf("breaker is %v (%s), want %v", status.State, status.Reason, want)
	}
}

// script is Work whose attempts end as listed; the last repeats.
type script struct {
	results   []outcome.Result
	takes     time.Duration
	oversized bool
}

func (s *script) Attempt(_ context.Context, a *Attempt) outcome.Result {
	result := s.results[min(a.Number(), len(s.results))-1]
	deadline := a.Deadline()
	if result == hang {
		time.Sleep(time.Until(deadline.At))
		return deadline.Expired()
	}
	if s.takes > 0 {
		time.Sleep(s.takes)
	}
	return result
}

func (s *script) Replayable() bool                       { return !s.oversized }
func (s *script) Retrying(outcome.Result, time.Duration) {}

func results(results ...outcome.Result) *script { return &script{results: results} }

func busyFor(d time.Duration) outcome.Result {
	return outcome.Result{Outcome: outcome.Failure, Retryable: true, RetryAfter: d}
}

// newCall is a read with delays of exactly 100 and 200 ms.
func newCall() *Call {
	retry := rule.DefaultRetry()
	retry.JitterPercent = 0
	return &Call{Timeouts: rule.Timeouts{Response: 2 * time.Second, Total: 5 * time.Second}, Retry: &retry, Idempotent: true, Read: true}
}

func writtenTotal(c *Call) { c.Timeouts.TotalIncludesBodies = true }

func write(c *Call) { c.Idempotent, c.Read = false, false }

func finish(ctx context.Context, e testExecutor, c *Call, work Work) *outcome.Error {
	err := e.Run(ctx, c, work)
	c.End(c.Result())
	return err
}

func TestWhatIsRetried(t *testing.T) {
	const ms = time.Millisecond
	for _, test := range []struct {
		name     string
		work     *script
		edit     func(*Call)
		attempts int
		took     time.Duration
		skipped  Skip
		cause    outcome.Cause // "" is an answer
	}{
		{name: "a success", work: results(success), attempts: 1},
		{name: "a failure that would recur", work: results(failure), attempts: 1},
		{name: "saved", work: results(busy, reset, success), attempts: 3, took: 300 * ms},
		{name: "never answered", work: results(reset), attempts: 3, took: 300 * ms, cause: outcome.UpstreamReset},
		{name: "the last real answer returns", work: results(busy, unreachable), attempts: 3, took: 300 * ms},
		{name: "a write that was sent", work: results(busy), edit: write, attempts: 1, skipped: SkipNotIdempotent},
		{name: "a write until it is sent", work: results(unreachable, reset), edit: write, attempts: 2, took: 100 * ms, skipped: SkipNotIdempotent, cause: outcome.UpstreamReset},
		{name: "a body that was not kept", work: &script{results: []outcome.Result{busy}, oversized: true}, attempts: 1, skipped: SkipBodyTooLarge},
		{name: "Retry-After", work: results(busyFor(2*time.Second), success), attempts: 2, took: 2000 * ms},
		{name: "Retry-After over 2 s", work: results(busyFor(3 * time.Second)), attempts: 1, skipped: SkipDeadline},
		{name: "Retry-After over 2 s in all", work: results(busyFor(1500 * ms)), attempts: 2, took: 1500 * ms, skipped: SkipDeadline},
		{name: "Retry-After within a written total", work: results(busyFor(3*time.Second), success), edit: writtenTotal, attempts: 2, took: 3000 * ms},
		{name: "Retry-After within a written maxDelay", work: results(busyFor(3*time.Second), success), edit: func(c *Call) { c.Retry.MaxRetryAfter = 3 * time.Second }, attempts: 2, took: 3000 * ms},
		{name: "Retry-After within the caller's deadline", work: results(busyFor(3*time.Second), success), edit: func(c *Call) { c.CallerDeadline = time.Now().Add(4 * time.Second) }, attempts: 2, took: 3000 * ms},
		{name: "Retry-After past the deadline", work: results(busyFor(5 * time.Second)), edit: writtenTotal, attempts: 1, skipped: SkipDeadline},
		{name: "Retry-After with no deadline", work: results(busyFor(time.Hour)), edit: func(c *Call) { c.Timeouts.Total = 0 }, attempts: 1, skipped: SkipDeadline},
		{name: "total cuts the last attempt", work: results(hang), attempts: 3, took: 5000 * ms, cause: outcome.Timeout},
		{name: "total beats an earlier answer", work: results(busyFor(4*time.Second), hang), edit: writtenTotal, attempts: 2, took: 5000 * ms, cause: outcome.Timeout},
		{name: "the caller's deadline", work: results(hang), edit: func(c *Call) { c.CallerDeadline = time.Now().Add(time.Second) }, attempts: 1, took: 1000 * ms, cause: outcome.Timeout},
		{name: "no retry rules", work: results(busy), edit: func(c *Call) { c.Retry = nil }, attempts: 1},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				e, c := newExecutor(classicPolicy()), newCall()
				if test.edit != nil {
					test.edit(c)
				}
				var cause outcome.Cause
				if err := finish(t.Context(), e, c, test.work); err != nil {
					cause = err.Cause
				}
				if c.Attempts() != test.attempts || c.Duration() != test.took || c.Skipped() != test.skipped || cause != test.cause {
					t.Errorf("%d attempts in %v, skipped %q, cause %q", c.Attempts(), c.Duration(), c.Skipped(), cause)
				}
				if e.Bulkhead().Usage().InUse != 0 {
					t.Error("the call kept its place")
				}
			})
		})
	}
}

func TestRetriesStopWhenTheBudgetIsSpent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := classicPolicy()
		config.Budget = rule.Budget{Percent: 50}
		e := newExecutor(config)
		for _, want := range []int{1, 2, 1, 2} {
			c := newCall()
			_ = finish(t.Context(), e, c, results(busy))
			if c.Attempts() != want || c.Skipped() != SkipBudget {
				t.Errorf("%d attempts, skipped %q; want %d", c.Attempts(), c.Skipped(), want)
			}
		}
	})
}

// resilience4j#682
func TestACallerWhoLeavesDuringBackoffIsNeutral(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newExecutor(classicPolicy())
		for range 20 {
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			wantError(t, finish(ctx, e, newCall(), results(busy)), outcome.Cancelled, "")
			cancel()
		}
		wantState(t, e.Breaker(), breaker.Closed)
	})
}

func TestAnOpenBreakerStopsRetriesAndQueuedCallsAndProbesAreNotRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := classicPolicy()
		config.Bulkhead = rule.Bulkhead{MaxConcurrent: 1, QueueSize: 1, QueueTimeout: time.Minute}
		e, backingOff, queued, probe := newExecutor(config), newCall(), newCall(), newCall()
		go func() { _ = finish(t.Context(), e, backingOff, results(busy)) }()
		synctest.Wait()
		go func() {
			wantError(t, finish(t.Context(), e, queued, results(success)), outcome.CircuitOpen, outcome.LimitBreaker)
		}()
		synctest.Wait()

		e.trip()
		sleep(rule.DefaultBreaker(rule.Classic).OpenDuration)
		_ = finish(t.Context(), e, probe, results(busy))
		if backingOff.Attempts() != 1 || queued.Attempts() != 0 || probe.Attempts() != 1 || e.Bulkhead().Usage().InUse != 0 {
			t.Errorf("attempts: %d, %d and %d; usage %+v", backingOff.Attempts(), queued.Attempts(), probe.Attempts(), e.Bulkhead().Usage())
		}
	})
}

func TestWhichDeadlineApplies(t *testing.T) {
	for _, test := range []struct {
		name                  string
		phase                 Phase
		at, uploaded          time.Duration
		absolute, established bool
		want                  outcome.Limit
	}{
		{name: "dialling", phase: Connecting, want: outcome.LimitConnect},
		{name: "dialling late", phase: Connecting, at: 4500 * time.Millisecond, want: outcome.LimitTotal},
		{name: "waiting", phase: Awaiting, want: outcome.LimitResponse},
		{name: "waiting after a long upload", phase: Awaiting, at: time.Hour, uploaded: time.Hour, want: outcome.LimitResponse},
		{name: "the same with a written total", phase: Awaiting, at: time.Hour, uploaded: time.Hour, absolute: true, want: outcome.LimitTotal},
		{name: "a body", phase: Transferring, at: time.Hour, want: outcome.LimitIdle},
		{name: "a body with a written total", phase: Transferring, absolute: true, want: outcome.LimitTotal},
		{name: "a stream", phase: Transferring, absolute: true, established: true},
	} {
		c := &Call{Timeouts: rule.Timeouts{Connect: time.Second, Response: 2 * time.Second, Total: 5 * time.Second, Idle: time.Minute, TotalIncludesBodies: test.absolute}}
		_ = newExecutor(classicPolicy()).Run(t.Context(), c, results(success))
		c.excuse(test.uploaded)
		if test.established {
			c.Establish()
		}
		if got := c.deadline(test.phase, time.Now().Add(test.at)).Limit; got != test.want {
			t.Errorf("%s: the limit is %q, want %q", test.name, got, test.want)
		}
	}
}

func TestAStreamFreesItsPlaceAndAConnectionHoldsIt(t *testing.T) {
	e, stream, connection := newExecutor(classicPolicy()), newCall(), newCall()
	_ = e.Run(t.Context(), stream, results(success))
	_ = e.Run(t.Context(), connection, results(success))
	stream.Establish()
	stream.End(reset)
	release := connection.EstablishHoldingSlot()
	held := e.Bulkhead().Usage().InUse
	release()
	if held != 1 || e.Bulkhead().Usage().InUse != 0 || stream.Result() != success {
		t.Errorf("held %d, then %d; the stream counts as %v", held, e.Bulkhead().Usage().InUse, stream.Result().Outcome)
	}
}

func TestWhichFallbacksMayAnswer(t *testing.T) {
	all := Fallbacks{Failover: true, Cache: true, Static: true}
	for _, test := range []struct {
		name      string
		result    outcome.Result
		write     bool
		available Fallbacks
		want      []Fallback
	}{
		{name: "a success", result: success, available: all},
		{name: "a throttled call", result: outcome.Result{}, available: all},
		{name: "a caller who has gone", result: gaveUp, available: all},
		{name: "a failed read", result: failure, available: all, want: []Fallback{Failover, Cache, Static}},
		{name: "a write that was not sent", result: unreachable, write: true, available: all, want: []Fallback{Failover}},
		{name: "a write that was", result: reset, write: true, available: all},
		{name: "a write with its own answer", result: reset, write: true, available: Fallbacks{Static: true, StaticForWrites: true}, want: []Fallback{Static}},
	} {
		c := &Call{Read: !test.write, Idempotent: true}
		_ = newExecutor(classicPolicy()).Run(t.Context(), c, results(test.result))
		if got := c.Fallbacks(test.available); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", test.name, got, test.want)
		}
	}
}

func TestObserveNotesWhatItWouldHaveDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := classicPolicy()
		config.Mode, config.Bulkhead.MaxConcurrent = Observe, 1
		e := newExecutor(config)
		observe := func(work *script) *Call {
			c := newCall()
			if err := finish(t.Context(), e, c, work); err != nil || c.Attempts() != 1 || len(c.Fallbacks(Fallbacks{Static: true})) > 0 {
				t.Errorf("the call was changed: error %v, %d attempts", err, c.Attempts())
			}
			return c
		}
		slow := &script{results: []outcome.Result{success}, takes: 3 * time.Second}
		go observe(slow)
		synctest.Wait()
		wantError(t, observe(results(busy)).Withheld(), outcome.BulkheadFull, outcome.LimitConcurrent)
		sleep(slow.takes)
		for range 4 {
			wantError(t, observe(slow).Withheld(), outcome.Timeout, outcome.LimitResponse)
		}
		wantError(t, observe(results(success)).Withheld(), outcome.CircuitOpen, outcome.LimitBreaker)
		if usage := e.Bulkhead().Usage(); usage != (BulkheadUsage{Limit: 1, Peak: 2}) {
			t.Errorf("usage is %+v", usage)
		}
	})
}

func succeed(ctx context.Context, e testExecutor) func() {
	c, like, work := new(Call), newCall(), results(success)
	return func() {
		*c = Call{Timeouts: like.Timeouts, Retry: like.Retry, Idempotent: like.Idempotent, Read: like.Read}
		_ = e.Run(ctx, c, work)
		c.Fallbacks(Fallbacks{Cache: true})
		c.End(c.Result())
	}
}

func TestASuccessAllocatesNothing(t *testing.T) {
	if allocations := testing.AllocsPerRun(100, succeed(t.Context(), newExecutor(classicPolicy()))); allocations != 0 {
		t.Errorf("%v allocations a call", allocations)
	}
}

func BenchmarkExecutor(b *testing.B) {
	call := succeed(b.Context(), newExecutor(classicPolicy()))
	for b.Loop() {
		call()
	}
}
