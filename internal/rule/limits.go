package rule

import (
	"errors"
	"math"
	"time"
)

// Unlimited is the MaxConcurrent of a bulkhead that nobody has given a limit.
const Unlimited = math.MaxInt32

// The built-in values of an adaptive limit and of a queue, once those are asked for.
const (
	DefaultMinConcurrent = 5
	DefaultQueueSize     = 20
	DefaultQueueTimeout  = 5 * time.Second
)

// Bulkhead bounds a dependency's concurrent calls.
type Bulkhead struct {
	MaxConcurrent int `json:"maxConcurrent"`
	// MinConcurrent, unless zero, lets the limit fall as far as this while latency
	// shows that calls only queue at the dependency.
	MinConcurrent int `json:"minConcurrent,omitempty" explain:"adaptive.minConcurrent"`
	// QueueSize more calls may wait up to QueueTimeout for a place.
	QueueSize    int           `json:"queueSize,omitempty" explain:"queue.size"`
	QueueTimeout time.Duration `json:"queueTimeout,omitempty" explain:"queue.timeout"`
}

// DefaultBulkhead returns the built-in values, which admit every call.
func DefaultBulkhead() Bulkhead { return Bulkhead{MaxConcurrent: Unlimited} }

// Validate names the values that cannot be run.
func (b Bulkhead) Validate() error {
	return errors.Join(
		Require(b.MaxConcurrent > 0, "bulkhead.maxConcurrent: must be positive"),
		Require(b.MinConcurrent >= 0 && b.MinConcurrent <= max(b.MaxConcurrent, 0), "bulkhead.minConcurrent: must be from 0 to maxConcurrent"),
		Require(b.QueueSize >= 0 && b.QueueTimeout >= 0, "bulkhead: queueSize and queueTimeout must not be negative"))
}

// RateLimit lets PerSecond calls start over time, and Burst at once. A call may
// wait up to MaxWait for its turn. The zero value is no limit.
type RateLimit struct {
	PerSecond float64       `json:"perSecond"`
	Burst     int           `json:"burst"`
	MaxWait   time.Duration `json:"maxWait,omitempty" explain:",always"`
}

// DefaultRateLimit returns the built-in values of a limit of perSecond calls.
func DefaultRateLimit(perSecond float64) RateLimit {
	return RateLimit{PerSecond: perSecond, Burst: int(min(math.Ceil(perSecond), Unlimited))}
}

// Validate names the values that cannot be run.
func (r RateLimit) Validate() error {
	return errors.Join(
		Require(r == RateLimit{} || r.PerSecond > 0 && r.Burst > 0, "rateLimit: perSecond and burst must be positive"),
		Require(r.MaxWait >= 0, "rateLimit.maxWait: must not be negative"))
}
