package resilience

import "context"

// Retry calls attempt until it succeeds, its attempts are used up or ctx ends. It treats
// errors as Do does for an Idempotent call. It has no timeout, and shares no breaker or
// budget with other calls: for those, use a Guard.
func Retry[T any](ctx context.Context, config RetryConfig, attempt func(context.Context) (T, error)) (T, error) {
	guard, err := NewGuard(Policy{
		Retry:    config,
		Timeouts: Timeouts{Response: Off, Total: Off},
		Budget:   BudgetConfig{MinPerSecond: max(config.MaxAttempts, 1)},
		Breaker:  BreakerConfig{Disabled: true},
	}, nil)
	if err != nil {
		var none T
		return none, err
	}
	return Do(ctx, guard, Idempotent, attempt)
}
