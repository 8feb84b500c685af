package agentconfig

import "net/netip"

// MaxEndpoints bounds a Service's ready addresses, in both families together,
// so that they fit in one message.
const MaxEndpoints = 10_000

// Subject identifies a dependency in a pod. The target is a part of it, since
// what is known of one target says nothing of another.
type Subject struct {
	Policy     string `json:"policy"`
	Dependency string `json:"dependency"`
	Target     string `json:"target"`
}

// Subject returns the dependency's, as a part of the named policy.
func (d *Dependency) Subject(policy string) Subject {
	return Subject{Policy: policy, Dependency: d.Name, Target: d.Target.At(d.Target.Port)}
}

// Guidance is what the operator knows of a dependency beyond its rules. It is
// no part of a document, is never stored, and ends with the stream that brought
// it. A member that is nil leaves the last one in force.
type Guidance struct {
	Subject
	Endpoints *Endpoints  `json:"endpoints,omitempty"`
	Fleet     *FleetOrder `json:"fleet,omitempty"`
}

// Endpoints are the pods behind a balanced Service.
type Endpoints struct {
	// Ready is sorted. If it is empty, calls go to the address that was dialled.
	Ready []netip.AddrPort `json:"ready"`
}

// FleetOrder is what the operator tells one of the breakers of a fleet. The zero
// value leaves a breaker to decide alone.
type FleetOrder struct {
	// Episode, unless zero, says that the fleet is open, and differs each time
	// that it opens. Reason says why.
	Episode uint64 `json:"episode,omitempty"`
	Reason  string `json:"reason,omitempty"`
	// Turn changes when this breaker is to probe. During an episode the time
	// alone does not make it half-open.
	Turn uint64 `json:"turn,omitempty"`
	// Recovered says that the last episode ended because probes succeeded.
	Recovered bool `json:"recovered,omitempty"`
}

// Ballot is what a breaker tells its fleet.
type Ballot struct {
	// Episode and Turn are those of the order that it follows.
	Episode uint64 `json:"episode,omitempty"`
	Turn    uint64 `json:"turn,omitempty"`
	// Open says that it rejects every call, and Tripped that its own calls
	// are the reason, and count against the dependency.
	Open    bool `json:"open,omitempty"`
	Tripped bool `json:"tripped,omitempty"`
	// Probing says that a probe is under way, and Recovered that probes have
	// closed it. Both concern this episode.
	Probing   bool `json:"probing,omitempty"`
	Recovered bool `json:"recovered,omitempty"`
}
