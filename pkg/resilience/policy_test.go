package resilience

import (
	"strings"
	"testing"
	"time"

	"github.com/breakwater-dev/breakwater/internal/rule"
)

func TestUnsetFieldsTakeTheirDefaults(t *testing.T) {
	if zero, spelled := (Policy{}).final(), DefaultPolicy().final(); zero != spelled || zero.Breaker.Strategy != Adaptive || zero.Bulkhead.MaxConcurrent != rule.Unlimited {
		t.Errorf("the zero policy is %+v, and the default one %+v", zero, spelled)
	}
	got := Policy{
		Timeouts:  Timeouts{Response: time.Second, Total: Off},
		Retry:     RetryConfig{MaxAttempts: 5, JitterPercent: Off},
		RateLimit: RateLimitConfig{PerSecond: 2.5},
		Bulkhead:  BulkheadConfig{MinConcurrent: 5},
	}.final()
	want := Policy{}.final()
	want.Timeouts.Response, want.Timeouts.Total = time.Second, 0
	want.Retry.MaxAttempts, want.Retry.JitterPercent = 5, 0
	want.RateLimit, want.Bulkhead.MinConcurrent = RateLimitConfig{PerSecond: 2.5, Burst: 3}, 5
	if got != want {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestAnUnsetTimeoutDoesNotCutASetOneShort(t *testing.T) {
	if got := (Policy{Timeouts: Timeouts{Response: time.Minute}}).final().Timeouts; got.Total != 62*time.Second {
		t.Errorf("with a long Response: %+v", got)
	}
	if got := (Policy{Timeouts: Timeouts{Total: time.Minute}}).final().Timeouts; got.Response != 0 {
		t.Errorf("with a long Total: %+v", got)
	}
}

func TestATextbookFieldMakesABreakerClassic(t *testing.T) {
	for config, want := range map[BreakerConfig]rule.Strategy{
		{FailureRatePercent: 30, SlowCallDuration: time.Second}: Adaptive,
		{ConsecutiveFailures: 3, Strategy: Adaptive}:            Adaptive,
		{ConsecutiveFailures: 3}:                                Classic,
		{OpenDuration: time.Second}:                             Classic,
		{MaxOpenDuration: time.Hour}:                            Classic,
		{HalfOpenProbes: 1}:                                     Classic,
		{SuccessThreshold: 1}:                                   Classic,
	} {
		if got := (Policy{Breaker: config}).final().Breaker.Strategy; got != want {
			t.Errorf("%+v is %s", config, got)
		}
	}
}

func TestAnInvalidPolicyIsNamedAndChangesNothing(t *testing.T) {
	guard := newGuard(t, Policy{Bulkhead: BulkheadConfig{MaxConcurrent: 7}})
	for want, policy := range map[string]Policy{
		"bulkhead.maxConcurrent":            {Bulkhead: BulkheadConfig{MaxConcurrent: -5}},
		"timeouts: must not be negative":    {Timeouts: Timeouts{Total: -time.Second}},
		"retry.multiplier":                  {Retry: RetryConfig{Multiplier: 0.5}},
		"circuitBreaker.failureRatePercent": {Breaker: BreakerConfig{FailureRatePercent: 101}},
		"circuitBreaker.strategy":           {Breaker: BreakerConfig{Strategy: "adaptive"}},
		"rateLimit":                         {RateLimit: RateLimitConfig{Burst: 1}},
		"mode":                              {Mode: 9},
	} {
		if err := guard.Reconfigure(policy); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if usage := guard.Executor().Bulkhead().Usage(); usage.Limit != 7 {
		t.Errorf("the bulkhead became %+v", usage)
	}
}
