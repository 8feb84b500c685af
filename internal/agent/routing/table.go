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

// Discovered are a policy's discovered dependencies. Each is only its rules until its first call.
type Discovered struct {
	Specs []agentconfig.Dependency
	// Wake returns the running dependency for one of Specs, or nil if a later document has
	// dropped it. It may be called more than once.
	Wake func(*agentconfig.Dependency) *dependency.Dependency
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
	spec    *agentconfig.Dependency
	running atomic.Pointer[dependency.Dependency]
	// wake is nil for a dependency that a policy names.
	wake func(*agentconfig.Dependency) *dependency.Dependency
}

// NewTable indexes dependencies whose targets do not conflict.
func NewTable(named []*dependency.Dependency, locals map[uint16]Local, discovered ...Discovered) *Table {
	t := &Table{locals: locals, wildcardPorts: map[uint16]bool{}}
	var slots []*slot
	for _, d := range named {
		s := &slot{spec: d.Spec()}
		s.running.Store(d)
		slots = append(slots, s)
		if s.spec.Target.Wildcard() {
			for _, port := range s.spec.Target.Ports() {
				t.wildcardPorts[port] = true
			}
		}
	}
	for _, policy := range discovered {
		for i := range policy.Specs {
			slots = append(slots, &slot{spec: &policy.Specs[i], wake: policy.Wake})
		}
	}
	t.targets = match.NewTargets(slots, func(s *slot) *agentconfig.Dependency { return s.spec })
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
		d = s.wake(s.spec)
		s.running.Store(d)
	}
	return d
}
