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
// Both attempts must return soon after the call's Race has ended.
type Hedger interface {
	Work
	// Hedgeable is asked before the first attempt, and says whether Rival is worth asking.
	Hedgeable() bool
	// Rival returns the second attempt, or nil if the request cannot be sent again
	// now. It is called on another goroutine, while the first is under way.
	Rival() Rival
}

// Rival is the second attempt of a hedged call.
type Rival interface {
	// Attempt is as in Work, and is called once at most.
	Attempt(*Call) outcome.Result
	// Settle is called on the call's goroutine, once no attempt is under way. If
	// the rival has won, its answer becomes the Work's.
	Settle(won bool)
}

// errRivalWon ends a race in favour of the second attempt.
var errRivalWon = errors.New("the hedge was answered first")

// Race returns a context that ends when another attempt has made this one
// needless, or nil unless the attempt is part of a hedge.
func (c *Call) Race() context.Context { return c.race }

// Outrun reports whether the attempt's Race has ended.
func (c *Call) Outrun() bool { return c.race != nil && c.race.Err() != nil }

// Hedged returns what became of the call's hedge, or "" if none was due.
func (c *Call) Hedged() Hedged { return c.hedged }

// hedgedAttempt is the first attempt of a call that has a Hedge.
func (c *Call) hedgedAttempt(ctx context.Context, work Work) (result outcome.Result) {
	hedger, ok := work.(Hedger)
	if !ok || !c.Idempotent || c.permit.Probe() || !hedger.Hedgeable() {
		return work.Attempt(c)
	}
	delay := c.Hedge.delay()
	if delay > 0 && c.Mode == Enforce {
		result = c.runRace(ctx, hedger, delay)
	} else {
		result = work.Attempt(c)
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

// challenge is the second attempt's side of a race.
type challenge struct {
	call   Call
	rival  Rival
	made   bool
	result outcome.Result
	// asked is closed when rival and made are final, and done when all is.
	asked, done chan struct{}
}

// runRace makes the first attempt on this goroutine, and the second on a timer's.
// Any result of the first that no retry would improve wins, and of the second
// only a success, so that a hedge to a bad pod costs nothing. A Contested result
// never cuts the other attempt short.
func (c *Call) runRace(ctx context.Context, work Hedger, delay time.Duration) outcome.Result {
	race, decide := context.WithCancelCause(context.Background())
	defer decide(nil)
	c.race = race
	defer func() { c.race = nil }()
	second := &challenge{call: *c, asked: make(chan struct{}), done: make(chan struct{})}
	timer := time.AfterFunc(delay, func() {
		defer close(second.done)
		if second.run(work); second.made && second.result.Outcome == outcome.Success && !second.result.Contested {
			decide(errRivalWon)
		}
	})

	result := work.Attempt(c)
	if timer.Stop() {
		return result
	}
	<-second.asked
	// With no second attempt the request may still be arriving, and ctx must be left alone.
	if second.made && (result.Retryable || result.Contested) {
		select {
		case <-second.done:
		case <-ctx.Done():
			result = outcome.Abandoned(ctx.Err())
		}
	}
	decide(nil)
	<-second.done
	if second.rival == nil {
		return result
	}

	onlyAnswer := second.made && result.Retryable && result.Err != nil && second.result.Err == nil && !second.result.Contested
	won := errors.Is(context.Cause(race), errRivalWon) || onlyAnswer
	second.rival.Settle(won)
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

func (s *challenge) run(work Hedger) {
	c := &s.call
	if !c.permit.Restricted() && !c.Outrun() {
		s.rival = work.Rival()
		s.made = s.rival != nil && c.executor.budget.withdraw(time.Now())
	}
	if close(s.asked); s.made {
		c.attempts++
		s.result = s.rival.Attempt(c)
	}
}
