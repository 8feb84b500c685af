package breaker

import "time"

// State is the position of a breaker.
type State uint8

// The positions, from best to worst.
const (
	Closed State = iota
	HalfOpen
	Open
)

func (s State) String() string { return [...]string{"Closed", "HalfOpen", "Open"}[s] }

// Key says which of a dependency's calls a breaker judges. The zero value is all.
type Key struct {
	// Operation is a route, a gRPC method, or an HTTP method and a blanked path.
	Operation string
	// Label is Operation if that is a route or a gRPC method, and else empty. Only
	// it may become a metric's label.
	Label string
	// Address is the host or address that calls dial.
	Address string
}

// String returns the operation or address, or "" for a whole dependency.
func (k Key) String() string { return k.Operation + k.Address }

// Status is a breaker's position and how it got there.
type Status struct {
	Key
	State State
	// Reason and Since are zero until the first transition.
	Reason string
	Since  time.Time
	// Unreachable means that dial errors opened the breaker; see Set.Reachable.
	Unreachable bool
	// Imposed means that its supervisor took it out of Closed, and not its own calls.
	Imposed bool
}

// AsWhole returns a part's status as that of its dependency, with the part named in the reason.
func (s Status) AsWhole() Status {
	if name := s.String(); name != "" {
		s.Key, s.Reason = Key{}, name+": "+s.Reason
	}
	return s
}
