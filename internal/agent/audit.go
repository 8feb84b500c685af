package agent

import (
	"net"
	"net/netip"
	"slices"

	"github.com/breakwater-dev/breakwater/internal/agent/audit"
	"github.com/breakwater-dev/breakwater/internal/agent/resolve"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// startAudit has the pod's connections audited until the agent begins to shut down.
func (a *Agent) startAudit(resolver *resolve.Resolver) {
	options := audit.Options{Capture: a.captureState, Lookup: resolver.Lookup, Changed: a.notify, Log: a.log}
	if a.capturer != nil {
		options.Resolved = a.capturer.Resolved
	}
	a.auditor = audit.New(options)
	a.env.Dialer.Dialled = a.auditor.Dialled
	go a.auditor.Run(a.draining)
}

// auditPolicies tells the audit what the pod's policies name.
func (a *Agent) auditPolicies(policies []agentconfig.Merged) {
	if a.auditor != nil {
		a.auditor.SetPolicies(policies)
	}
}

// auditDiverted tells the audit of a captured connection, until closed is called.
func (a *Agent) auditDiverted(conn *net.TCPConn, to netip.AddrPort) (closed func()) {
	if a.auditor == nil {
		return func() {}
	}
	from, _ := conn.RemoteAddr().(*net.TCPAddr) // nil gives the zero AddrPort
	return a.auditor.Diverted(from.AddrPort(), to)
}

// addAudit adds the findings to a state. A dependency whose calls go around the agent is not enforced,
// and is listed even if it is a discovered one that the agent has seen no traffic for.
func (a *Agent) addAudit(state *agentconfig.State) {
	if a.auditor == nil {
		return
	}
	state.Audit = a.auditor.Report()
	for _, calls := range state.Audit.Direct {
		i := slices.IndexFunc(state.Policies, func(p agentconfig.PolicyState) bool { return p.Name == calls.Policy })
		if i < 0 {
			continue
		}
		policy := &state.Policies[i]
		j := slices.IndexFunc(policy.Dependencies, func(d agentconfig.DependencyState) bool { return d.Name == calls.Dependency })
		if j < 0 {
			j = len(policy.Dependencies)
			policy.Dependencies = append(policy.Dependencies, agentconfig.DependencyState{Name: calls.Dependency, Breaker: agentconfig.BreakerClosed})
		}
		policy.Dependencies[j].Enforcement = agentconfig.EnforcementNone
	}
}
