// Package observe is how metrics, logs and status hear of calls and their attempts.
package observe

import (
	"context"
	"time"

	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

// Observer is told of the calls of one route. ctx is the call's. It must be safe for
// concurrent use, and must not block.
type Observer interface {
	AttemptBegan(ctx context.Context, attempt Attempt)
	Retrying(ctx context.Context, retry Retry)
	// CallEnded comes once for each call: when it fails, when its answer ends, or when it
	// is established as a stream.
	CallEnded(ctx context.Context, call Call)
	// TimedOut comes for each wait that reached a deadline: in the queue, in an attempt or
	// in an answer's body. Unless the call is enforced, it went on all the same.
	TimedOut(ctx context.Context, limit outcome.Limit, enforced bool)
	// FellBack says that a fallback gives the answer.
	FellBack(ctx context.Context, kind executor.Fallback)
}

// Attempt is one try of a call. Retrying or CallEnded tells how it went.
type Attempt struct {
	// Fault is the kind of injected fault that strikes it, or "".
	Fault string
}

// Retry is an attempt that is about to be made.
type Retry struct {
	Number int
	Delay  time.Duration
	// Cause describes the attempt before it, with nothing of the request in it.
	Cause string
}

// Call is a call that has ended, after retries and before fallbacks.
type Call struct {
	Outcome outcome.Outcome
	// Rejected, unless empty, is the rule that turned it away.
	Rejected outcome.Cause
	// Withheld, unless empty, is what would have ended it, were the policy enforced.
	Withheld outcome.Cause
	Duration time.Duration
	Skipped  executor.Skip
	Hedged   executor.Hedged
}

// All tells each of several observers in turn.
type All []Observer

// AttemptBegan implements Observer.
func (all All) AttemptBegan(ctx context.Context, attempt Attempt) {
	for _, o := range all {
		o.AttemptBegan(ctx, attempt)
	}
}

// Retrying implements Observer.
func (all All) Retrying(ctx context.Context, retry Retry) {
	for _, o := range all {
		o.Retrying(ctx, retry)
	}
}

// CallEnded implements Observer.
func (all All) CallEnded(ctx context.Context, call Call) {
	for _, o := range all {
		o.CallEnded(ctx, call)
	}
}

// TimedOut implements Observer.
func (all All) TimedOut(ctx context.Context, limit outcome.Limit, enforced bool) {
	for _, o := range all {
		o.TimedOut(ctx, limit, enforced)
	}
}

// FellBack implements Observer.
func (all All) FellBack(ctx context.Context, kind executor.Fallback) {
	for _, o := range all {
		o.FellBack(ctx, kind)
	}
}
