package stream

import (
	"net/netip"
	"slices"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// boundedAudit is bounded for an agent's audit, which may be nil.
func boundedAudit(audit *agentconfig.Audit, policies []*Publication) *agentconfig.Audit {
	if audit == nil {
		return nil
	}
	out := &agentconfig.Audit{Problem: clip(audit.Problem, maxTextBytes)}
	for _, to := range audit.Unprotected[:min(len(audit.Unprotected), agentconfig.MaxUnprotected)] {
		// A zone could hold any text.
		if to.IsValid() && to.Port() != 0 {
			out.Unprotected = append(out.Unprotected, netip.AddrPortFrom(to.Addr().WithZone("").Unmap(), to.Port()))
		}
	}
	for _, calls := range audit.Direct[:min(len(audit.Direct), agentconfig.MaxDirect)] {
		if slices.ContainsFunc(policies, func(p *Publication) bool { return p.Name == calls.Policy }) {
			out.Direct = append(out.Direct, agentconfig.DirectCalls{
				Policy: calls.Policy, Dependency: clip(calls.Dependency, maxNameBytes), Cause: clip(calls.Cause, maxWordBytes),
			})
		}
	}
	return out
}
