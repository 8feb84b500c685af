package rule

import (
	"errors"
	"time"
)

// Strategy is how breakers open and recover.
type Strategy string

const (
	// Adaptive judges each operation and address by itself, rejects only what keeps
	// failing, and comes back with the first success.
	Adaptive Strategy = "Adaptive"
	// Classic is the textbook breaker: one for all calls, with a fixed open time.
	Classic Strategy = "Classic"
)

// Breaker says when a circuit breaker opens and how it recovers.
type Breaker struct {
	// Disabled keeps the breaker closed.
	Disabled bool `json:"disabled,omitempty"`
	// HeldOpenUntil keeps it open, even if Disabled. Then it closes.
	HeldOpenUntil time.Time `json:"-" explain:"-"`
	// Strategy defaults to Classic if ConsecutiveFailures or any of the last four
	// fields is set, and otherwise to Adaptive. A document leaves Classic out.
	Strategy Strategy `json:"strategy,omitempty" explain:",always"`

	// FailureRatePercent of the calls in the last Window trip the breaker, once
	// there are MinimumCalls of them.
	FailureRatePercent int           `json:"failureRatePercent"`
	MinimumCalls       int           `json:"minimumCalls"`
	Window             time.Duration `json:"window"`

	// ConsecutiveFailures open it. A Classic breaker heeds them only while the
	// window holds fewer than MinimumCalls, unless ConsecutiveAlways: under heavy
	// traffic short runs of failures happen by chance.
	ConsecutiveFailures int  `json:"consecutiveFailures"`
	ConsecutiveAlways   bool `json:"consecutiveAlways,omitempty" explain:"-"`

	// SlowCallRatePercent of calls that take longer than SlowCallDuration open it.
	// With no duration, slow calls open nothing.
	SlowCallDuration    time.Duration `json:"slowCallDuration,omitempty" explain:",always"`
	SlowCallRatePercent int           `json:"slowCallRatePercent"`

	// OpenDuration passes before a Classic breaker lets probes through. It doubles
	// with each failed probe up to MaxOpenDuration, if that is longer.
	OpenDuration    time.Duration `json:"openDuration" explain:",classic"`
	MaxOpenDuration time.Duration `json:"maxOpenDuration,omitempty" explain:",classic"`

	// HalfOpenProbes may run at once in a Classic breaker. SuccessThreshold
	// successes close it; one failed or slow probe opens it again.
	HalfOpenProbes   int `json:"halfOpenProbes" explain:",classic"`
	SuccessThreshold int `json:"successThreshold" explain:",classic"`
}

// DefaultBreaker returns the built-in values of a strategy.
func DefaultBreaker(strategy Strategy) Breaker {
	b := Breaker{
		Strategy:           strategy,
		FailureRatePercent: 50, MinimumCalls: 20, Window: 10 * time.Second,
		ConsecutiveFailures: 5,
		SlowCallRatePercent: 80,
		OpenDuration:        30 * time.Second,
		HalfOpenProbes:      3, SuccessThreshold: 3,
	}
	if strategy == Adaptive {
		b.ConsecutiveFailures = 20
	}
	return b
}

// WithDefaults returns final values for a breaker of which b is the written part.
func (b Breaker) WithDefaults() Breaker {
	switch {
	case b.Strategy != "":
	case b.NeedsClassic() || b.ConsecutiveFailures != 0 || b.ConsecutiveAlways:
		b.Strategy = Classic
	default:
		b.Strategy = Adaptive
	}
	return Overlay(DefaultBreaker(b.Strategy), b)
}

// NeedsClassic reports whether b, as written, sets a field that only a Classic breaker has.
func (b Breaker) NeedsClassic() bool {
	return b.OpenDuration != 0 || b.MaxOpenDuration != 0 || b.HalfOpenProbes != 0 || b.SuccessThreshold != 0
}

// Validate names the values that cannot be run.
func (b Breaker) Validate() error {
	if b.Disabled {
		return nil
	}
	percentage := func(n int) bool { return n >= 1 && n <= 100 }
	return errors.Join(
		Require(b.Strategy == "" || b.Strategy == Adaptive || b.Strategy == Classic, "circuitBreaker.strategy: must be Adaptive or Classic"),
		Require(percentage(b.FailureRatePercent), "circuitBreaker.failureRatePercent: must be from 1 to 100"),
		Require(b.SlowCallDuration == 0 || percentage(b.SlowCallRatePercent), "circuitBreaker.slowCallRatePercent: must be from 1 to 100"),
		Require(min(b.MinimumCalls, b.HalfOpenProbes, b.SuccessThreshold) > 0, "circuitBreaker: minimumCalls, halfOpenProbes and successThreshold must be positive"),
		Require(min(b.Window, b.OpenDuration) > 0, "circuitBreaker: window and openDuration must be positive"),
		Require(b.ConsecutiveFailures >= 0 && min(b.SlowCallDuration, b.MaxOpenDuration) >= 0,
			"circuitBreaker: consecutiveFailures, slowCallDuration and maxOpenDuration must not be negative"))
}

// OpenFor returns how long a Classic breaker stays open after that many failed probes.
func (b Breaker) OpenFor(failedProbes int) time.Duration {
	d := b.OpenDuration
	for ; failedProbes > 0 && d < b.MaxOpenDuration; failedProbes-- {
		d += min(d, b.MaxOpenDuration-d)
	}
	return d
}
