package agentconfig

import "net/netip"

// The bounds of an Audit's lists.
const (
	MaxUnprotected = 128
	MaxDirect      = 100
)

// Audit is what an agent has found in its pod's socket table. Its lists are sorted.
type Audit struct {
	// Problem says why the table cannot be read.
	Problem string `json:"problem,omitempty"`
	// Unprotected lists what the pod has lately connected to, and none of its policies names.
	Unprotected []netip.AddrPort `json:"unprotected,omitempty"`
	Direct      []DirectCalls    `json:"direct,omitempty"`
}

// DirectCalls says that calls to a dependency go around the agent.
type DirectCalls struct {
	Policy     string      `json:"policy"`
	Dependency string      `json:"dependency"`
	Cause      DirectCause `json:"cause"`
}

// DirectCause says why calls go around the agent.
type DirectCause string

const (
	// DirectOpenedEarlier means that a connection is older than the lease of its address.
	DirectOpenedEarlier DirectCause = "OpenedEarlier"
	// DirectNotCaptured means that transparent capture does not work.
	DirectNotCaptured DirectCause = "NotCaptured"
	// DirectIgnoresProxy means that in Proxy mode a client uses neither the proxy nor a localPort.
	DirectIgnoresProxy DirectCause = "IgnoresProxy"
	// DirectIgnoresLocalPort means that a client dials a dependency that is served only on its localPort.
	DirectIgnoresLocalPort DirectCause = "IgnoresLocalPort"
)
