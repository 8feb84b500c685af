package executor

import (
	"context"
	"sync/atomic"

	"github.com/breakwater-dev/breakwater/internal/breaker"
	"github.com/breakwater-dev/breakwater/internal/operation"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

// Policy is all the rules of a Guard, with final values.
type Policy struct {
	Limits
	Mode     Mode
	Breaker  rule.Breaker
	Timeouts rule.Timeouts
	Retry    rule.Retry
}

// Guard is an executor and breakers whose calls all have the same rules, as those of
// the Go library do. It is safe for concurrent use.
type Guard struct {
	*Executor
	// Operations is for adapters that can tell their calls apart.
	Operations operation.Table

	breakers *breaker.Set
	policy   atomic.Pointer[Policy]
}

// NewGuard returns a guard. The policy must be valid.
func NewGuard(policy Policy, listener breaker.Listener) *Guard {
	g := &Guard{Executor: New(policy.Limits), breakers: breaker.NewSet(policy.Breaker, listener)}
	g.policy.Store(&policy)
	return g
}

// Reconfigure changes the rules and keeps all state.
func (g *Guard) Reconfigure(policy Policy) {
	g.Executor.Reconfigure(policy.Limits)
	g.breakers.Reconfigure(policy.Breaker)
	g.policy.Store(&policy)
}

// Breaker returns the guard's breakers.
func (g *Guard) Breaker() *breaker.Set { return g.breakers }

// Prepare gives a new call the guard's rules, and ctx's deadline.
func (g *Guard) Prepare(ctx context.Context, call *Call, subject breaker.Subject, idempotent bool) {
	policy := g.policy.Load()
	call.Mode, call.Timeouts, call.Retry = policy.Mode, policy.Timeouts, &policy.Retry
	call.Breakers, call.Subject, call.Idempotent = g.breakers, subject, idempotent
	call.CallerDeadline, _ = ctx.Deadline()
}
