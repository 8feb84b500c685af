package dependency

import (
	"context"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/observe"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

// events is the observer that puts a route's calls in the log and in the dependency's state.
type events struct {
	*Dependency
	route *route
}

func (e events) AttemptBegan(ctx context.Context, attempt observe.Attempt) {
	if attempt.Fault != "" && e.logLimit.Allow() {
		e.log.InfoContext(ctx, "injecting a fault", "route", e.route.Name, "kind", attempt.Fault, "until", e.route.Rules.Fault.Until.Format(time.RFC3339))
	}
}

func (e events) Retrying(ctx context.Context, retry observe.Retry) {
	if e.logLimit.Allow() {
		e.log.InfoContext(ctx, "retrying", "route", e.route.Name, "attempt", retry.Number,
			"delay", retry.Delay.Round(time.Millisecond).String(), "cause", retry.Cause)
	}
}

func (e events) CallEnded(_ context.Context, call observe.Call) {
	for _, withheld := range withheldSightings {
		if withheld.cause == call.Withheld {
			e.note(withheld.bit)
		}
	}
}

func (e events) TimedOut(_ context.Context, _ outcome.Limit, enforced bool) {
	if !enforced {
		e.note(withheldTimeout)
	}
}

func (events) FellBack(context.Context, executor.Fallback) {}
