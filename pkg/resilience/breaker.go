package resilience

import (
	"time"

	"github.com/breakwater-dev/breakwater/internal/breaker"
	"github.com/breakwater-dev/breakwater/internal/operation"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

type (
	// Status is a breaker's State, with the Reason for it and Since when. Operation or
	// Address is set if the breaker judges only those calls.
	Status = breaker.Status
	// State is the position of a breaker.
	State = breaker.State
	// Result is how a call went: its Outcome and, if it had no answer, an Err. An Err
	// whose Cause is Timeout or Cancelled lets an Adaptive breaker see a hang.
	Result = outcome.Result
)

// The positions, from best to worst.
const (
	Closed   = breaker.Closed
	HalfOpen = breaker.HalfOpen
	Open     = breaker.Open
)

// The outcomes of a Result. Neutral says nothing of the dependency's health.
const (
	Neutral = outcome.Neutral
	Success = outcome.Success
	Failure = outcome.Failure
)

// Breaker is a circuit breaker for one kind of call. It runs no goroutine.
type Breaker struct {
	set       *breaker.Set
	operation *operation.Operation
}

// NewBreaker returns a closed breaker. onChange is as in NewGuard. To check a
// configuration that comes from outside the program, put it in a Policy and Validate that.
func NewBreaker(config BreakerConfig, onChange func(Status)) *Breaker {
	return &Breaker{breaker.NewSet(config.WithDefaults(), breaker.Listener{Moved: onChange}), operation.Named("")}
}

// Reconfigure changes the rules. It keeps position and counts, unless the strategy changes.
func (b *Breaker) Reconfigure(config BreakerConfig) { b.set.Reconfigure(config.WithDefaults()) }

// Status returns the present position.
func (b *Breaker) Status() Status { return b.set.Status() }

// Reachable says that a dial has succeeded. If dial errors opened the breaker, which are
// the Results with Unreachable set, it lets calls through at once.
func (b *Breaker) Reachable() { b.set.Reachable() }

// A Permit allows one call. Report its result with Done.
type Permit struct{ permit *breaker.Permit }

// Allow admits a call, or returns an error that matches CircuitOpen.
func (b *Breaker) Allow() (Permit, error) {
	permit := &breaker.Permit{Subject: breaker.Subject{Operation: b.operation}}
	if err := b.set.Allow(time.Now(), permit); err != nil {
		return Permit{}, err
	}
	return Permit{permit}, nil
}

// Done reports how the call went, and how long it waited for the dependency.
func (p Permit) Done(result Result, waited time.Duration) {
	if p.permit != nil {
		p.permit.Done(time.Now(), breaker.Report{Result: result, Waited: waited, Silence: waited})
	}
}
