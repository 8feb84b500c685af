// Package routing finds the dependency that a connection or request is for.
package routing

import (
	"sync/atomic"

	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/agent/match"
	"github.com/breakwater-dev/breakwater/internal/agent/upstream"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// Local is what a localPort forwards to.
type Local struct {
	// Dependency is nil once the policy has dropped the port.
	Dependency *dependency.Dependency
	Endpoint   upstream.Endpoint
}

// Discovered is a dependency from allServices, which does not run until its first call.
type Discovered struct {
	Target *agentconfig.Target
	// Wake returns the running dependency, or nil if a later document has dropped it. It may
	// be called more than once.
	Wake func() *dependency.Dependency
}

// Table is one revision of an agent's targets. It is safe for concurrent use.
type Table struct {
	targets match.Targets[slot]
	locals  map[uint16]Local
	// wildcardPorts are those at which any address may turn out to serve a dependency.
	wildcardPorts map[uint16]bool
}

// slot is a dependency's place in a table.
type slot struct {
	running atomic.Pointer[dependency.Dependency]
	// wake is nil for a dependency that a policy names.
	wake func() *dependency.Dependency
}

// NewTable indexes dependencies whose targets do not conflict.
func NewTable(named []*dependency.Dependency, locals map[uint16]Local, discovered ...Discovered) *Table {
	t := &Table{locals: locals, wildcardPorts: map[uint16]bool{}}
	slots := make([]*slot, len(named))
	for i, d := range named {
		slots[i] = new(slot)
		slots[i].running.Store(d)
		if target := d.Spec().Target; target.Wildcard() {
			for _, port := range target.Ports() {
				t.wildcardPorts[port] = true
			}
		}
	}
	t.targets = match.NewTargets(slots, func(s *slot) *agentconfig.Dependency { return s.running.Load().Spec() })
	for _, d := range discovered {
		t.targets.Add(d.Target, &slot{wake: d.Wake})
	}
	return t
}

// named reports whether there is a slot, and a policy names its dependency.
func (s *slot) named() bool { return s != nil && s.wake == nil }

// dependency wakes the slot's if need be. The slot and the result may be nil.
func (s *slot) dependency() *dependency.Dependency {
	if s == nil {
		return nil
	}
	d := s.running.Load()
	if d == nil {
		d = s.wake()
		s.running.Store(d)
	}
	return d
}
