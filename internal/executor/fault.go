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
// deadline then comes sooner by as much. ctx stands for the caller. The attempt is
// over if the result has an Err.
func (c *Call) HoldBack(ctx context.Context, phase Phase, delay time.Duration) (result outcome.Result) {
	var outrun <-chan struct{}
	if c.race != nil {
		outrun = c.race.Done()
	}
	deadline := c.Deadline(phase, time.Now())
	select {
	case <-time.After(delay):
		c.heldBack, c.heldIn = delay, phase
		return outcome.Result{}
	case <-deadline.Timer():
		result = deadline.Expired()
	case <-ctx.Done():
		result = outcome.Abandoned(ctx.Err())
	case <-outrun:
		result = outcome.Abandoned(context.Canceled)
	}
	result.Unsent = phase == Connecting
	return result
}
