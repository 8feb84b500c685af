package capture

import "net/netip"

// Rules are what differs from pod to pod in the table that Install loads.
type Rules struct {
	// AgentUID alone may lease, and its connections are never captured.
	AgentUID uint32
	// ExemptUIDs are never captured either. A mesh sidecar must be among them,
	// or it and the agent would pass a connection back and forth.
	ExemptUIDs []uint32
	// APIServer lists further destinations that are never captured.
	APIServer []netip.AddrPort
}
