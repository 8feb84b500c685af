package rule

import (
	"errors"
	"math"
	"math/rand/v2"
	"time"
)

// Retry says how often a call is attempted, and how far apart.
type Retry struct {
	// MaxAttempts includes the first.
	MaxAttempts   int           `json:"maxAttempts"`
	InitialDelay  time.Duration `json:"initialDelay"`
	MaxDelay      time.Duration `json:"maxDelay"`
	Multiplier    float64       `json:"multiplier"`
	JitterPercent int           `json:"jitterPercent"`
	// MaxRetryAfter lets a call wait out a Retry-After up to this long. Without it a
	// call waits for 2 s in all, unless a deadline that somebody set has room for more.
	MaxRetryAfter time.Duration `json:"maxRetryAfter,omitempty" explain:"-"`
}

// DefaultRetry returns the built-in values.
func DefaultRetry() Retry {
	return Retry{MaxAttempts: 3, InitialDelay: 100 * time.Millisecond, MaxDelay: 5 * time.Second, Multiplier: 2, JitterPercent: 50}
}

// Validate names the values that cannot be run.
func (r Retry) Validate() error {
	return errors.Join(
		Require(r.MaxAttempts > 0, "retry.maxAttempts: must be positive"),
		Require(r.Multiplier >= 1, "retry.multiplier: must be at least 1"),
		Require(min(r.InitialDelay, r.MaxDelay, r.MaxRetryAfter) >= 0 && r.JitterPercent >= 0, "retry: delays and jitter must not be negative"))
}

// Delay returns the pause before retry n, counted from zero:
// min(InitialDelay × Multiplier^n, MaxDelay), plus up to JitterPercent of that.
func (r Retry) Delay(n int) time.Duration {
	if r.InitialDelay <= 0 {
		return 0
	}
	delay := min(float64(r.InitialDelay)*math.Pow(r.Multiplier, float64(n)), float64(r.MaxDelay))
	delay *= 1 + rand.Float64()*float64(r.JitterPercent)/100
	return time.Duration(min(delay, math.MaxInt64/2))
}

// Budget allows, over any ten seconds, retries and hedges worth Percent of the
// calls plus MinPerSecond for each second.
type Budget struct {
	Percent      int `json:"percent"`
	MinPerSecond int `json:"minPerSecond"`
}

// DefaultBudget returns the built-in values.
func DefaultBudget() Budget { return Budget{Percent: 20, MinPerSecond: 10} }

// Validate names the values that cannot be run.
func (b Budget) Validate() error {
	return Require(min(b.Percent, b.MinPerSecond) >= 0, "retry.budget: must not be negative")
}

// Hedge says when a call's first attempt is joined by a second: after Delay or, if
// that is zero, after the Percentile of recent first attempts. The zero value is never.
type Hedge struct {
	Delay      time.Duration `json:"delay,omitempty"`
	Percentile float64       `json:"percentile,omitempty"`
}

// Validate names the values that cannot be run.
func (h Hedge) Validate() error {
	return Require(h.Delay >= 0 && h.Percentile >= 0 && h.Percentile < 100, "hedge: needs a positive delay, or a percentile below 100")
}
