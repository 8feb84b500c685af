package resilience

import (
	"fmt"

	"github.com/breakwater-dev/breakwater/internal/breaker"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/operation"
)

// Guard protects a program's calls to one dependency. Make one for each
// dependency and share it: pass it to Do, or to an adapter for HTTP or gRPC.
type Guard struct {
	executor *executor.Guard
	// operation is that of the functions given to Do.
	operation *operation.Operation
}

// NewGuard returns a guard. onChange, unless nil, is called after each transition of
// one of its breakers, with no lock held, so calls may overlap.
func NewGuard(policy Policy, onChange func(Status)) (*Guard, error) {
	if err := policy.Validate(); err != nil {
		return nil, fmt.Errorf("invalid policy: %w", err)
	}
	return &Guard{executor.NewGuard(policy.final(), breaker.Listener{Moved: onChange}), operation.Named("")}, nil
}

// Reconfigure changes the rules and keeps all state. An invalid policy changes nothing.
func (g *Guard) Reconfigure(policy Policy) error {
	if err := policy.Validate(); err != nil {
		return fmt.Errorf("invalid policy: %w", err)
	}
	g.executor.Reconfigure(policy.final())
	return nil
}

// Operation returns a guard that shares all with g, except that an Adaptive breaker
// judges its calls to Do apart from the others. Make one for each kind of call, and
// keep it. The adapters tell operations apart by themselves.
func (g *Guard) Operation(name string) *Guard { return &Guard{g.executor, operation.Named(name)} }

// Executor returns what runs the guard's calls. Its Breaker has the methods Status,
// Tripped and Reachable, and its Bulkhead has Usage. The rest is for the adapters.
func (g *Guard) Executor() *executor.Guard { return g.executor }
