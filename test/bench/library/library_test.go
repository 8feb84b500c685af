package library

import (
	"context"
	"testing"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/bulkhead"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	"github.com/failsafe-go/failsafe-go/timeout"
	"github.com/sony/gobreaker/v2"

	"github.com/breakwater-dev/breakwater/pkg/resilience"
)

// Every benchmark makes calls that succeed, under pkg/resilience's defaults or
// the nearest settings, from as many goroutines as -cpu says.

// maxConcurrent gives both libraries a bulkhead, which is never full.
const maxConcurrent = 1024

var (
	adaptive = resilience.BreakerConfig{Strategy: resilience.Adaptive}
	// classic has its values spelled out, since the other libraries' breakers take them too.
	classic = resilience.BreakerConfig{Strategy: resilience.Classic}.WithDefaults()
)

func repeat(b *testing.B, call func() bool) {
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if !call() {
				b.Error("a call failed")
			}
		}
	})
}

func work() (int, error) { return 1, nil }

func benchmarkBreaker(b *testing.B, config resilience.BreakerConfig) {
	breaker := resilience.NewBreaker(config, nil)
	repeat(b, func() bool {
		permit, err := breaker.Allow()
		permit.Done(resilience.Result{Outcome: resilience.Success}, 0)
		return err == nil
	})
}

func BenchmarkAdaptiveBreaker(b *testing.B) { benchmarkBreaker(b, adaptive) }
func BenchmarkClassicBreaker(b *testing.B)  { benchmarkBreaker(b, classic) }

// Execute is gobreaker's cheaper way: its two-step breaker allocates.
func BenchmarkGobreaker(b *testing.B) {
	breaker := gobreaker.NewCircuitBreaker[int](gobreaker.Settings{
		Interval:     classic.Window,
		BucketPeriod: classic.Window / 10,
		Timeout:      classic.OpenDuration,
		ReadyToTrip: func(c gobreaker.Counts) bool {
			return int(c.Requests) >= classic.MinimumCalls && 100*int(c.TotalFailures) >= classic.FailureRatePercent*int(c.Requests)
		},
	})
	repeat(b, func() bool {
		_, err := breaker.Execute(work)
		return err == nil
	})
}

func benchmarkDo(b *testing.B, breaker resilience.BreakerConfig, attempt func(context.Context) (int, error)) {
	policy := resilience.Policy{Breaker: breaker, Bulkhead: resilience.BulkheadConfig{MaxConcurrent: maxConcurrent}}
	guard, err := resilience.NewGuard(policy, nil)
	if err != nil {
		b.Fatal(err)
	}
	ctx := context.Background()
	repeat(b, func() bool {
		_, err := resilience.Do(ctx, guard, resilience.Idempotent, attempt)
		return err == nil
	})
}

func prompt(context.Context) (int, error) { return work() }

// waiting waits on its context, as a function that does I/O would.
func waiting(ctx context.Context) (int, error) {
	ctx.Done()
	return work()
}

func BenchmarkAdaptiveDo(b *testing.B) { benchmarkDo(b, adaptive, prompt) }
func BenchmarkClassicDo(b *testing.B)  { benchmarkDo(b, classic, prompt) }
func BenchmarkDoWaiting(b *testing.B)  { benchmarkDo(b, adaptive, waiting) }

func BenchmarkFailsafe(b *testing.B) {
	defaults := resilience.DefaultPolicy()
	executor := failsafe.With[int](
		circuitbreaker.NewBuilder[int]().
			WithFailureRateThreshold(float64(classic.FailureRatePercent)/100, uint(classic.MinimumCalls), classic.Window).
			WithDelay(classic.OpenDuration).Build(),
		bulkhead.New[int](maxConcurrent),
		retrypolicy.NewBuilder[int]().WithMaxAttempts(defaults.Retry.MaxAttempts).
			WithBackoff(defaults.Retry.InitialDelay, defaults.Retry.MaxDelay).Build(),
		timeout.New[int](defaults.Timeouts.Response),
	)
	repeat(b, func() bool {
		_, err := executor.Get(work)
		return err == nil
	})
}
