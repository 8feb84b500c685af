package executor

import (
	"context"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakwater-dev/breakwater/internal/outcome"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

// step is an attempt that ends so, unless it is cut off.
type step struct {
	takes  time.Duration
	result outcome.Result
}

func (s step) take(ctx context.Context) outcome.Result {
	select {
	case <-time.After(s.takes):
		return s.result
	case <-ctx.Done():
		return outcome.Abandoned(nil)
	}
}

// duel is a Hedger. Attempts after the hedge succeed at once.
type duel struct {
	script
	first, second step
	notAtHand     bool
	settled       []bool
}

func (d *duel) Attempt(ctx context.Context, a *Attempt) outcome.Result {
	switch {
	case a.Hedge():
		return d.second.take(ctx)
	case a.Number() > 1:
		return success
	}
	return d.first.take(ctx)
}

func (*duel) Hedgeable() bool        { return true }
func (d *duel) PrepareHedge() bool   { return !d.notAtHand }
func (d *duel) SettleHedge(won bool) { d.settled = append(d.settled, won) }

func TestWhichAttemptOfAHedgedCallWins(t *testing.T) {
	const ms = time.Millisecond
	slow, quick := step{time.Second, success}, step{10 * ms, success}
	for _, test := range []struct {
		name     string
		work     duel
		edit     func(*Call, *Policy)
		hedged   Hedged
		attempts int
		took     time.Duration
		outcome  outcome.Outcome
	}{
		{name: "a prompt call", work: duel{first: quick}, attempts: 1, took: 10 * ms, outcome: outcome.Success},
		{name: "a slow one", work: duel{first: slow, second: quick}, hedged: HedgeWon, attempts: 2, took: 60 * ms, outcome: outcome.Success},
		{name: "both slow", work: duel{first: slow, second: slow}, hedged: HedgeLost, attempts: 2, took: 1000 * ms, outcome: outcome.Success},
		{name: "a hedge that fails", work: duel{first: slow, second: step{ms, failure}}, hedged: HedgeLost, attempts: 2, took: 1000 * ms, outcome: outcome.Success},
		{name: "a first that fails meanwhile", work: duel{first: step{55 * ms, reset}, second: quick}, hedged: HedgeWon, attempts: 2, took: 60 * ms, outcome: outcome.Success},
		{name: "a first that fails for good", work: duel{first: step{55 * ms, failure}, second: slow}, hedged: HedgeLost, attempts: 2, took: 55 * ms, outcome: outcome.Failure},
		{name: "only the hedge answers", work: duel{first: step{55 * ms, reset}, second: step{10 * ms, failure}}, hedged: HedgeWon, attempts: 2, took: 60 * ms, outcome: outcome.Failure},
		{name: "both fail, and a retry follows", work: duel{first: step{55 * ms, busy}, second: step{10 * ms, reset}}, hedged: HedgeLost, attempts: 3, took: 260 * ms, outcome: outcome.Success},
		{name: "a failure before the delay", work: duel{first: step{ms, busy}}, attempts: 2, took: 101 * ms, outcome: outcome.Success},
		{name: "a body that is not at hand", work: duel{first: slow, notAtHand: true}, attempts: 1, took: 1000 * ms, outcome: outcome.Success},
		{name: "a write", work: duel{first: slow}, edit: func(c *Call, _ *Policy) { write(c) }, attempts: 1, took: 1000 * ms, outcome: outcome.Success},
		{name: "no budget", work: duel{first: slow}, edit: func(_ *Call, c *Policy) { c.Budget = rule.Budget{} }, hedged: HedgeUnpaid, attempts: 1, took: 1000 * ms, outcome: outcome.Success},
		{name: "observed", work: duel{first: slow}, edit: func(_ *Call, c *Policy) { c.Mode = Observe }, hedged: HedgeWithheld, attempts: 1, took: 1000 * ms, outcome: outcome.Success},
		{name: "bypassed", work: duel{first: slow}, edit: func(_ *Call, c *Policy) { c.Mode = Bypass }, attempts: 1, took: 1000 * ms, outcome: outcome.Success},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c, config := newCall(), classicPolicy()
				if c.Hedge = (&Hedge{Hedge: rule.Hedge{Delay: 50 * ms}}); test.edit != nil {
					test.edit(c, &config)
				}
				err := finish(t.Context(), newExecutor(config), c, &test.work)
				if err != nil || c.Hedged() != test.hedged || c.Attempts() != test.attempts || c.Duration() != test.took || c.Result().Outcome != test.outcome {
					t.Errorf("error %v, hedge %q, %d attempts in %v, %v", err, c.Hedged(), c.Attempts(), c.Duration(), c.Result().Outcome)
				}
				prepared := test.hedged != "" && test.hedged != HedgeWithheld
				if settled := test.work.settled; prepared != (len(settled) == 1) || prepared && settled[0] != (test.hedged == HedgeWon) {
					t.Errorf("the hedge was settled as %v", settled)
				}
			})
		})
	}
}

func TestCallerThatLeavesEndsTheHedgeToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		c := newCall()
		c.Hedge = &Hedge{Hedge: rule.Hedge{Delay: time.Millisecond}}
		err := finish(ctx, newExecutor(classicPolicy()), c, &duel{first: step{time.Second / 2, reset}, second: step{time.Hour, success}})
		if err == nil || err.Cause != outcome.Cancelled || c.Duration() != time.Second {
			t.Errorf("got %v after %v", err, c.Duration())
		}
	})
}

func TestPercentileHedgesItsShareOfCallsAndFollowsAChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, hedge, random := newExecutor(classicPolicy()), &Hedge{Hedge: rule.Hedge{Percentile: 90}}, rand.New(rand.NewPCG(1, 2))
		hedgedOf := func(calls int, mean time.Duration) (hedged int) {
			attempt := func() step { return step{time.Duration(random.ExpFloat64() * float64(mean)), success} }
			for range calls {
				c := newCall()
				c.Hedge = hedge
				if _ = finish(t.Context(), e, c, &duel{first: attempt(), second: attempt()}); c.Hedged() != "" {
					hedged++
				}
			}
			return hedged
		}
		if hedged := hedgedOf(percentileEvery, 10*time.Millisecond); hedged > 0 {
			t.Errorf("%d calls were hedged before the percentile was known", hedged)
		}
		for _, mean := range []time.Duration{10 * time.Millisecond, 100 * time.Millisecond, time.Millisecond} {
			hedgedOf(2*percentileSamples, mean)
			if hedged := hedgedOf(2000, mean); hedged < 150 || hedged > 250 {
				t.Errorf("at a mean of %v, %d of 2,000 calls were hedged", mean, hedged)
			}
		}
	})
}
