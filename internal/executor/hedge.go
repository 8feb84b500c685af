package executor

import (
	"context"
	"errors"
	"time"

	"github.com/breakwater-dev/breakwater/internal/outcome"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

// Hedge is a rule.Hedge in use. Calls of one kind share it, and the rule must not change.
type Hedge struct {
	rule.Hedge

	recent percentile
}

// delay returns zero until it is known.
func (h *Hedge) delay() time.Duration {
	if h.Delay > 0 {
		return h.Delay
	}
	return h.recent.get()
}

// Hedged is what became of a call's hedge.
type Hedged string

// A hedge is Unpaid if the budget was spent, and Withheld in Observe mode.
const (
	HedgeWon      Hedged = "won"
	HedgeLost     Hedged = "lost"
	HedgeUnpaid   Hedged = "budget"
	HedgeWithheld Hedged = "observed"
)

// Hedger is Work whose request can be under way twice. No other Work is hedged.
type Hedger interface {
	Work
	// Hedgeable is asked before the first attempt, and says whether a hedge may follow.
	Hedgeable() bool
	// PrepareHedge reports whether the request can be sent again now. It and the hedge's
	// Attempt are called on another goroutine, while the first attempt is under way.
	PrepareHedge() bool
	// SettleHedge follows a PrepareHedge that reported true, on the call's goroutine and
	// once no attempt is under way. If the hedge has won, its answer becomes the Work's.
	SettleHedge(won bool)
}

// errHedgeWon ends a race in favour of the second attempt.
var errHedgeWon = errors.New("the hedge was answered first")

// Hedged returns what became of the call's hedge, or "" if none was due.
func (c *Call) Hedged() Hedged { return c.hedged }

// hedgedAttempt is the first attempt of a call that has a Hedge.
func (c *Call) hedgedAttempt(ctx context.Context, work Work) (result outcome.Result) {
	hedger, ok := work.(Hedger)
	if !ok || !c.Idempotent || c.permit.Probe() || !hedger.Hedgeable() {
		return c.first.run(ctx, work)
	}
	delay := c.Hedge.delay()
	if delay > 0 && c.Mode == Enforce {
		result = c.runRace(ctx, hedger, delay)
	} else {
		result = c.first.run(ctx, work)
	}
	waited := time.Since(c.waitingSince)
	if c.Mode == Observe && delay > 0 && waited > delay {
		c.hedged = HedgeWithheld
	}
	// If the hedge won, this is less than the first attempt would have taken, but
	// on the same side of the percentile.
	if result.Outcome == outcome.Success && c.Hedge.Delay == 0 {
		c.Hedge.recent.add(waited, c.Hedge.Percentile)
	}
	return result
}

// hedgeRun is the second attempt's side of a race.
type hedgeRun struct {
	attempt        Attempt
	prepared, made bool
	result         outcome.Result
	// decided is closed when prepared and made are final, and done when all is.
	decided, done chan struct{}
}

// runRace makes the first attempt on this goroutine, and the second on a timer's.
// Any result of the first that no retry would improve wins, and of the second
// only a success, so that a hedge to a bad pod costs nothing. A Contested result
// never cuts the other attempt short.
func (c *Call) runRace(ctx context.Context, work Hedger, delay time.Duration) outcome.Result {
	race, finish := context.WithCancelCause(ctx)
	defer finish(nil)
	second := &hedgeRun{decided: make(chan struct{}), done: make(chan struct{})}
	timer := time.AfterFunc(delay, func() {
		defer close(second.done)
		second.run(race, c, work)
		if second.made && second.result.Outcome == outcome.Success && !second.result.Contested {
			finish(errHedgeWon)
		}
	})

	c.first.raced = true
	result := c.first.run(race, work)
	if timer.Stop() {
		return result
	}
	<-second.decided
	if second.made && (result.Retryable || result.Contested) {
		<-second.done
		if ctx.Err() != nil {
			result = outcome.Abandoned(ctx.Err())
		}
	}
	finish(nil)
	<-second.done
	if !second.prepared {
		return result
	}

	onlyAnswer := second.made && result.Retryable && result.Err != nil && second.result.Err == nil && !second.result.Contested
	won := errors.Is(context.Cause(race), errHedgeWon) || onlyAnswer
	second.attempt.hedge = false // it is no longer beside another
	work.SettleHedge(won)
	if !second.made {
		c.hedged = HedgeUnpaid
		return result
	}
	c.attempts++
	c.sent, c.hedged = !result.Unsent || !second.result.Unsent, HedgeLost
	if won {
		c.hedged, result = HedgeWon, second.result
	}
	return result
}

func (h *hedgeRun) run(race context.Context, c *Call, work Hedger) {
	h.prepared = !c.permit.Restricted() && race.Err() == nil && work.PrepareHedge()
	h.made = h.prepared && c.executor.budget.withdraw(time.Now())
	close(h.decided)
	if h.made {
		h.attempt.raced, h.attempt.hedge = true, true
		h.result = c.begin(&h.attempt, 2, time.Now()).run(race, work)
	}
}
