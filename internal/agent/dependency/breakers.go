package dependency

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/breaker"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/operation"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

// overridden returns a mode and a breaker's rules as an override leaves them. It may be nil.
func overridden(mode executor.Mode, rules rule.Breaker, override *agentconfig.Override) (executor.Mode, rule.Breaker) {
	if override == nil {
		return mode, rules
	}
	switch override.State {
	case agentconfig.OverrideOpen:
		rules.HeldOpenUntil = override.Until
	case agentconfig.OverrideClosed:
		rules.Disabled = true
	case agentconfig.OverrideBypass:
		mode, rules.Disabled = executor.Bypass, true
	}
	return mode, rules
}

// configureBreakers gives a route its mode and its breakers: the dependency's, unless
// it has rules or an override of its own. earlier is its last revision, or nil.
func (d *Dependency) configureBreakers(c *config, r, earlier *route, now time.Time) {
	var override *agentconfig.Override
	switch {
	case r.Override.InForce(now):
		override, r.ownsBreakers = r.Override, true
	case c.spec.Override.InForce(now):
		override = c.spec.Override
	default:
		r.ownsBreakers = r.Breaker != nil
	}
	mode := executor.Enforce
	if c.observe {
		mode = executor.Observe
	}
	var rules rule.Breaker
	r.mode, rules = overridden(mode, cmp.Or(r.Breaker, &c.spec.Breaker).Breaker, override)

	switch {
	case r.Name == "":
		r.breakers = d.breakers
		r.breakers.Reconfigure(rules)
	case !r.ownsBreakers:
		r.breakers = d.breakers
		earlier.stopBreakers()
	case earlier != nil && earlier.ownsBreakers:
		r.breakers = earlier.breakers
		r.breakers.Reconfigure(rules)
	default:
		name := r.Name
		moved := func(status breaker.Status) { d.breakerMoved(onRoute(status, name)) }
		r.breakers = breaker.NewSet(rules, breaker.Listener{Moved: moved, Changed: d.env.Changed})
	}
}

// forgetMovedOperations drops the breakers of operations whose calls c takes elsewhere: to
// a new route, to a route's own breakers, or past a route that is gone.
func (c *config) forgetMovedOperations() {
	for _, r := range c.all() {
		if r == c.base || r.ownsBreakers {
			r.breakers.Forget(func(op *operation.Operation) bool { return c.breakersOf(op) != r.breakers })
		}
	}
}

// breakersOf returns those that judge the operation's calls, or nil if it gets no more.
func (c *config) breakersOf(op *operation.Operation) *breaker.Set {
	for _, r := range c.routes {
		if r.operation == op {
			return r.breakers
		}
	}
	name := op.Name()
	method, path, isHTTP := strings.Cut(name, " ")
	switch {
	case name == operation.Overflow:
		return c.base.breakers
	case isHTTP && c.match(&Request{Method: method, Target: path}) == c.base:
		return c.base.breakers
	case strings.HasPrefix(name, "/"):
		r := c.match(&Request{Method: http.MethodPost, Target: name})
		if !r.isGRPCMethod(name) {
			return r.breakers
		}
	}
	return nil
}

// stopBreakers ends those that a route has to itself. The route may be nil.
func (r *route) stopBreakers() {
	if r != nil && r.ownsBreakers {
		r.breakers.Stop()
	}
}

// onRoute gives a route's name to a breaker that judges all of its calls.
func onRoute(status breaker.Status, route string) breaker.Status {
	if status.Key == (breaker.Key{}) {
		status.Operation, status.Label = route, route
	}
	return status
}

// breakerSets returns the dependency's breakers, and those that routes have to themselves.
func (d *Dependency) breakerSets() []*breaker.Set {
	sets := []*breaker.Set{d.breakers}
	for _, r := range d.config.Load().routes {
		if r.ownsBreakers {
			sets = append(sets, r.breakers)
		}
	}
	return sets
}

// breakerStatus returns the position of the dependency as a whole, and the breakers of
// operations and addresses that are not closed, worst first.
func (d *Dependency) breakerStatus() (whole breaker.Status, parts []breaker.Status) {
	whole, parts = d.breakers.Status(), d.breakers.Tripped()
	for _, r := range d.config.Load().routes {
		if !r.ownsBreakers {
			continue
		}
		tripped := r.breakers.Tripped()
		if status := r.breakers.Status(); len(tripped) == 0 && status.State != breaker.Closed {
			tripped = append(tripped, onRoute(status, r.Name))
		}
		parts = append(parts, tripped...)
	}
	refused, allRefused := d.refusals()
	parts = append(parts, refused...)
	slices.SortFunc(parts, func(a, b breaker.Status) int {
		return cmp.Or(cmp.Compare(b.State, a.State), cmp.Compare(a.String(), b.String()), a.Since.Compare(b.Since))
	})

	switch {
	case allRefused && whole.State != breaker.Open:
		whole = refused[0].AsWhole()
	case len(parts) > 0 && whole.State == breaker.Closed:
		whole = parts[0].AsWhole()
		whole.State = breaker.HalfOpen
	}
	return whole, parts
}

// partStates returns the first of the parts that have different names.
func partStates(parts []breaker.Status) (states []agentconfig.PartState) {
	for _, part := range parts {
		listed := slices.ContainsFunc(states, func(s agentconfig.PartState) bool { return s.Name() == part.String() })
		if !listed && len(states) < agentconfig.MaxBreakers {
			states = append(states, agentconfig.PartState{
				Operation: part.Operation, Address: part.Address, Breaker: agentconfig.BreakerState(part.State.String()), Reason: part.Reason,
			})
		}
	}
	return states
}

func (d *Dependency) breakerMoved(status breaker.Status) {
	if d.lifetime.Err() != nil {
		return
	}
	d.env.Metrics.Transition(d.policy, d.name, status)
	if !d.transitionLogLimit.Allow() {
		return
	}
	log := d.log
	if status.Operation != "" {
		log = log.With("operation", status.Operation)
	}
	if status.Address != "" {
		log = log.With("address", status.Address)
	}
	log.Info("breaker changed state", "state", status.State.String(), "reason", status.Reason)
}
