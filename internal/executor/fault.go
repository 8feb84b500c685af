package executor

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/breakwater-dev/breakwater/internal/outcome"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

// Strikes decides whether a fault strikes an attempt of the call now. It never does
// unless the call is enforced. If so, Work must HoldBack the attempt if the fault has
// a Delay, and else make up an answer.
func (c *Call) Strikes(fault *rule.Fault) bool {
	return c.Mode == Enforce && rand.Float64()*100 < fault.Percent && time.Now().Before(fault.Until)
}

// HoldBack waits for delay as if the dependency were that slow in the phase, whose
// deadline then comes sooner by as much. The attempt is over if the result has an Err.
func (a *Attempt) HoldBack(ctx context.Context, phase Phase, delay time.Duration) (result outcome.Result) {
	deadline := a.call.deadline(phase, time.Now())
	select {
	case <-time.After(delay):
		a.heldBack, a.heldIn = delay, phase
		a.enter(a.phase, time.Now())
		return outcome.Result{}
	case <-deadline.Timer():
		result = deadline.Expired()
	case <-ctx.Done():
		result = outcome.Abandoned(ctx.Err())
	}
	result.Unsent = phase == Connecting
	return result
}
