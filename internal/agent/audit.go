package agent

import (
	"net"
	"net/netip"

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
	a.env.Dialer.Dialled = func(conn *net.TCPConn, to netip.AddrPort, relayed bool) {
		local, ok := conn.LocalAddr().(*net.TCPAddr)
		if ok {
			a.auditor.Dialled(local.AddrPort(), to, relayed)
		}
	}
	go a.auditor.Run(a.draining)
}

// auditPolicies tells the audit what the pod's policies name.
func (a *Agent) auditPolicies(policies []agentconfig.Merged) {
	if a.auditor != nil {
		a.auditor.SetPolicies(policies)
	}
}

// auditDiverted tells the audit of a captured connection, until closed is called.
func (a *Agent) auditDiverted(to netip.AddrPort) (closed func()) {
	if a.auditor == nil {
		return func() {}
	}
	return a.auditor.Diverted(to)
}
