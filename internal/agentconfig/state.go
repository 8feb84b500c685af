package agentconfig

import (
	"cmp"
	"time"
)

// State is what an agent reports to the operator and serves at /state. It
// holds no counter, so steady traffic does not change it.
type State struct {
	// Error says why the newest document was refused. The last good one runs.
	Error    string        `json:"error,omitempty"`
	Capture  CaptureState  `json:"capture,omitzero"`
	Policies []PolicyState `json:"policies"`
	// Audit is nil if the agent runs outside a pod, or is too old to audit.
	Audit *Audit `json:"audit,omitempty"`
}

// CaptureState says whether transparent capture works. It is zero where the
// agent was not asked to capture.
type CaptureState struct {
	Status CaptureStatus `json:"status"`
	// Message gives cause and cure when capture does not work.
	Message string `json:"message,omitempty"`
}

// CaptureStatus is the verdict of the agent's own checks.
type CaptureStatus string

const (
	// CaptureStarting means that the first checks have not ended.
	CaptureStarting CaptureStatus = "Starting"
	// CaptureActive means that leased connections reach the agent.
	CaptureActive CaptureStatus = "Active"
	// CaptureFailed means that the rules are missing or the self-check fails.
	CaptureFailed CaptureStatus = "Failed"
	// CaptureBypassed means that something rewrites addresses before netfilter.
	CaptureBypassed CaptureStatus = "Bypassed"
)

// PolicyState is the part of State that concerns one policy.
type PolicyState struct {
	Name     string `json:"name"`
	Revision string `json:"revision"`
	// Dependencies leaves out those that lost a Conflict over their target.
	Dependencies []DependencyState `json:"dependencies"`
	Conflicts    []Conflict        `json:"conflicts,omitempty"`
}

// DependencyState is one dependency as one agent sees it.
type DependencyState struct {
	Name string `json:"name"`
	// Breaker is Open if all that is called fails, and HalfOpen if only some of Breakers do.
	Breaker BreakerState `json:"state"`
	// Reason and Since describe the breaker's last transition, if it had one.
	Reason string    `json:"reason,omitempty"`
	Since  time.Time `json:"since,omitzero"`
	// Breakers lists, worst first, up to MaxBreakers that judge only some of the calls
	// and are not closed.
	Breakers    []PartState `json:"breakers,omitempty"`
	Enforcement Enforcement `json:"enforcement"`
	// Problem gives cause and cure of what the agent cannot do for this
	// dependency, such as a localPort in use or a missing certificate.
	Problem string `json:"problem,omitempty"`
	// WouldHave lists, sorted, the errors that Observe mode has withheld:
	// "bulkhead-full", "circuit-open", "rate-limited" or "timeout".
	WouldHave []string `json:"wouldHave,omitempty"`
	// Fleet is set if the breaker's scope is Fleet. ByFleet says that the fleet
	// opened it, and that this pod has seen no failure itself.
	Fleet   *Ballot `json:"fleet,omitempty"`
	ByFleet bool    `json:"byFleet,omitempty"`
	// Balancing is set if the policy asks for Endpoints.
	Balancing Balancing `json:"balancing,omitempty"`
}

// MaxBreakers bounds DependencyState.Breakers.
const MaxBreakers = 10

// PartState is the breaker of one operation or one address.
type PartState struct {
	// Operation is a route, a gRPC method, or an HTTP method and a blanked path.
	Operation string       `json:"operation,omitempty"`
	Address   string       `json:"address,omitempty"`
	Breaker   BreakerState `json:"state"`
	Reason    string       `json:"reason,omitempty"`
}

// Name returns the operation, or else the address.
func (p PartState) Name() string { return cmp.Or(p.Operation, p.Address) }

// Balancing says who picks the pod for a call.
type Balancing string

// The agent does while it has a list of pods to use, and else the node.
const (
	BalancingEndpoints Balancing = "Endpoints"
	BalancingClusterIP Balancing = "ClusterIP"
)

// BreakerState is the position of a circuit breaker.
type BreakerState string

// The positions, from best to worst.
const (
	BreakerClosed   BreakerState = "Closed"
	BreakerHalfOpen BreakerState = "HalfOpen"
	BreakerOpen     BreakerState = "Open"
)

// Enforcement says what the agent's rules have been applied to.
type Enforcement string

const (
	// EnforcementRequests means that every rule applies, request by request.
	EnforcementRequests Enforcement = "Requests"
	// EnforcementConnections means that only connection rules apply: the
	// dependency is TCP, or has carried TLS or another protocol.
	EnforcementConnections Enforcement = "Connections"
	// EnforcementNoTraffic means that no call has come yet.
	EnforcementNoTraffic Enforcement = "NoTraffic"
	// EnforcementNone means that the rules are bypassed, that calls go around the agent,
	// or that no call can come.
	EnforcementNone Enforcement = "None"
)
