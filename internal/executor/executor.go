// Package executor applies a dependency's rules to its calls, in one order, outside
// in: total timeout, breaker, rate limit, bulkhead, retry and hedge, attempt timeouts.
// It knows no protocol. The code that speaks one implements [Work]: it makes attempts
// and says how each went.
package executor

import (
	"context"
	"time"

	"github.com/breakwater-dev/breakwater/internal/breaker"
	"github.com/breakwater-dev/breakwater/internal/outcome"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

// Mode says how far the rules go for a call.
type Mode uint32

const (
	// Enforce applies every rule.
	Enforce Mode = iota
	// Observe makes one attempt with no deadline, and notes what the rules
	// would have done; see Call.Withheld. The breaker moves but stops nothing.
	Observe
	// Bypass makes one attempt with no deadline, and notes nothing.
	Bypass
)

// Limits are the rules that all calls to a dependency share. Those that may differ
// from call to call are in Call.
type Limits struct {
	RateLimit rule.RateLimit
	Bulkhead  rule.Bulkhead
	Budget    rule.Budget
}

// DefaultLimits returns the built-in values.
func DefaultLimits() Limits {
	return Limits{Bulkhead: rule.DefaultBulkhead(), Budget: rule.DefaultBudget()}
}

// Work is a call as its protocol sees it.
type Work interface {
	// Attempt sends the request and waits for the answer to begin. It reports what happens
	// to the attempt, and returns when that expires or ctx ends. The work keeps its last answer.
	Attempt(ctx context.Context, attempt *Attempt) outcome.Result
	// Replayable reports whether another attempt could send the whole request.
	// A true must hold until Retrying is called or Run returns.
	Replayable() bool
	// Retrying announces that another attempt follows after delay.
	Retrying(failed outcome.Result, delay time.Duration)
}

// Executor holds what a dependency's calls share. It is safe for concurrent use.
type Executor struct {
	rateLimit rateLimit
	bulkhead  Bulkhead
	budget    budget
}

// New returns an executor. The limits must be valid.
func New(limits Limits) *Executor {
	e := new(Executor)
	e.Reconfigure(limits)
	return e
}

// Reconfigure changes the limits and keeps all state. Calls under way keep their places.
func (e *Executor) Reconfigure(limits Limits) {
	e.rateLimit.reconfigure(limits.RateLimit)
	e.bulkhead.Reconfigure(limits.Bulkhead)
	e.budget.reconfigure(limits.Budget)
}

// Bulkhead returns the executor's bulkhead.
func (e *Executor) Bulkhead() *Bulkhead { return &e.bulkhead }

// Run admits the call and attempts it. ctx ends when the caller leaves.
//
// If Run returns nil, work holds an answer, good or bad: consume it and then
// End the call. When retries end on an attempt that had no answer, that is the
// last one that did. Otherwise the call has ended, for the reason returned.
func (e *Executor) Run(ctx context.Context, c *Call, work Work) *outcome.Error {
	c.executor, c.began = e, time.Now()
	c.waitingSince = c.began

	switch c.Mode {
	case Enforce:
		if err := e.admit(ctx, c); err != nil {
			c.End(outcome.Result{Outcome: outcome.Neutral, Err: err, Unsent: true})
			return err
		}
		e.budget.deposit(c.began)
	case Observe:
		c.withheld = e.observe(c)
	case Bypass:
	}

	attempted := false
	defer func() {
		if !attempted { // work panicked, which a server may well survive
			c.End(outcome.Result{Outcome: outcome.Neutral})
		}
	}()
	c.attempt(ctx, work)
	attempted = true
	c.stopWaiting()
	if err := c.result.Err; err != nil {
		c.End(c.result)
		if !c.answered || !c.result.Retryable {
			return err
		}
	}
	return nil
}

func (e *Executor) admit(ctx context.Context, c *Call) (err *outcome.Error) {
	if err = c.askBreakers(c.began); err != nil {
		return err
	}
	var paced bool
	if e.rateLimit.on.Load() {
		if paced, err = e.rateLimit.acquire(ctx, c.Overall()); err != nil {
			return err
		}
	}
	var queued bool
	if !e.bulkhead.tryAcquire() {
		if queued, err = e.bulkhead.acquire(ctx, c.Overall()); err != nil {
			return err
		}
	}
	c.holdsSlot = true
	if paced || queued {
		c.waitingSince = time.Now()
		if !c.permit.Probe() && c.permit.Restricted() {
			c.dropPermit()
			err = c.askBreakers(c.waitingSince)
		}
	}
	return err
}

// observe is admit for a call that goes ahead anyway. One that would have been
// rejected stays out of the counts, as it would have.
func (e *Executor) observe(c *Call) (err *outcome.Error) {
	if err = c.askBreakers(c.began); err != nil {
		return err
	}
	if e.rateLimit.on.Load() {
		_, _, err = e.rateLimit.reserve(c.Overall())
	}
	if err == nil {
		err = e.bulkhead.observe()
		c.holdsSlot, c.excess = err == nil, err != nil
	}
	if err != nil {
		c.dropPermit()
	}
	return err
}

func (c *Call) askBreakers(now time.Time) *outcome.Error {
	if c.Breakers == nil {
		return nil
	}
	c.permit.Subject = c.Subject
	return c.Breakers.Allow(now, &c.permit)
}

// dropPermit tells the breakers that the call is not made after all.
func (c *Call) dropPermit() {
	c.permit.Done(time.Now(), breaker.Report{Result: outcome.Result{Unsent: true}})
}
