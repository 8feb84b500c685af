package resilience

import (
	"errors"

	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

// The parts of a Policy. They are the structs that the agent runs.
type (
	// Timeouts has Connect (2s), Response (10s), Total (15s), Idle (5m) and StreamIdle (none).
	Timeouts = rule.Timeouts
	// RetryConfig has MaxAttempts (3), InitialDelay (100ms), MaxDelay (5s), Multiplier (2)
	// and JitterPercent (50).
	RetryConfig = rule.Retry
	// BudgetConfig allows retries worth Percent (20) of the calls, plus MinPerSecond (10).
	BudgetConfig = rule.Budget
	// BreakerConfig has the fields of a ResiliencePolicy's circuitBreaker. Its Strategy is
	// Classic if OpenDuration, MaxOpenDuration, HalfOpenProbes, SuccessThreshold or
	// ConsecutiveFailures is set, and otherwise Adaptive.
	BreakerConfig = rule.Breaker
	// RateLimitConfig has PerSecond (no limit), Burst (PerSecond) and MaxWait (none).
	RateLimitConfig = rule.RateLimit
	// BulkheadConfig has MaxConcurrent (no limit), MinConcurrent (a fixed limit),
	// QueueSize (no queue) and QueueTimeout (5s).
	BulkheadConfig = rule.Bulkhead
	// Mode says whether the rules are applied.
	Mode = executor.Mode
)

// Off turns off what would otherwise take its built-in value, as in
// Timeouts{Total: Off} or RetryConfig{JitterPercent: Off}.
const Off = rule.Off

// The strategies of a BreakerConfig.
const (
	// Adaptive judges each operation and address by itself, rejects only what keeps
	// failing, and comes back with the first success.
	Adaptive = rule.Adaptive
	// Classic is one breaker for all calls, with a fixed open time.
	Classic = rule.Classic
)

// The modes.
const (
	// Enforce applies every rule.
	Enforce = executor.Enforce
	// Observe makes one attempt with no timeout. Breakers move, and stop nothing.
	Observe = executor.Observe
	// Bypass makes one attempt with no timeout, and counts nothing.
	Bypass = executor.Bypass
)

// Policy is all of one dependency's rules. The zero value is what the agent applies
// to a dependency with no rules written.
type Policy struct {
	Mode      Mode
	Timeouts  Timeouts
	Retry     RetryConfig
	Budget    BudgetConfig
	Breaker   BreakerConfig
	RateLimit RateLimitConfig
	Bulkhead  BulkheadConfig
}

// DefaultPolicy returns a policy that acts as the zero value does, with its timeouts
// and retries spelled out.
func DefaultPolicy() Policy {
	return Policy{Timeouts: rule.DefaultTimeouts(), Retry: rule.DefaultRetry(), Budget: rule.DefaultBudget()}
}

// Validate names the fields whose values cannot be run.
func (p Policy) Validate() error {
	final := p.final()
	return errors.Join(
		rule.Require(final.Mode <= Bypass, "mode: must be Enforce, Observe or Bypass"),
		final.Timeouts.Validate(), final.Retry.Validate(), final.Budget.Validate(),
		final.Breaker.Validate(), final.RateLimit.Validate(), final.Bulkhead.Validate())
}

// final fills in the built-in values.
func (p Policy) final() executor.Policy {
	final := executor.Policy{
		Mode:     p.Mode,
		Timeouts: rule.Overlay(rule.DefaultTimeouts(), p.Timeouts).Fitted(p.Timeouts),
		Retry:    rule.Overlay(rule.DefaultRetry(), p.Retry),
		Breaker:  p.Breaker.WithDefaults(),
		Limits: executor.Limits{
			Budget:    rule.Overlay(rule.DefaultBudget(), p.Budget),
			RateLimit: rule.Overlay(rule.DefaultRateLimit(p.RateLimit.PerSecond), p.RateLimit),
			Bulkhead:  finalBulkhead(p.Bulkhead),
		},
	}
	// As in a ResiliencePolicy, a total or a longest delay that was chosen has room for a Retry-After.
	if final.Retry.MaxDelay != rule.DefaultRetry().MaxDelay {
		final.Retry.MaxRetryAfter = max(final.Retry.MaxRetryAfter, final.Retry.MaxDelay)
	}
	if p.Timeouts.Total != 0 && p.Timeouts.Total != rule.DefaultTotalTimeout {
		final.Retry.MaxRetryAfter = max(final.Retry.MaxRetryAfter, final.Timeouts.Total)
	}
	return final
}

func finalBulkhead(written BulkheadConfig) BulkheadConfig {
	builtIn := rule.DefaultBulkhead()
	builtIn.QueueTimeout = rule.DefaultQueueTimeout
	if written.MaxConcurrent == Off {
		written.MaxConcurrent = rule.Unlimited
	}
	return rule.Overlay(builtIn, written)
}
