// Package agentconfig is the contract between the operator and its agents: the
// versioned document that agents run, the merge of several policies, and the
// state that agents report.
//
// Every value in a document is final. Inheritance and presets were resolved
// when it was rendered, so an agent never applies a default.
package agentconfig

import (
	"iter"
	"time"

	"github.com/breakwater-dev/breakwater/internal/rule"
)

// Version is the newest document format that this build reads and writes.
// It changes only when a member changes its meaning. A new member needs no new
// version, since agents announce their Fields, but it must be omitted when
// unused, or every older agent would be reported as lacking it.
const Version = 1

// Document is a set of rendered policies. A ConfigMap holds one policy; a
// snapshot holds all those of a pod.
type Document struct {
	Version  int      `json:"version"`
	Policies []Policy `json:"policies"`
}

// Policy is one rendered ResiliencePolicy.
type Policy struct {
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
	Generation int64  `json:"generation,omitempty"`
	// Revision changes whenever anything else in the policy does.
	Revision string `json:"revision"`
	// Created and CatchAll (an empty selector) decide precedence; see Compare.
	Created  time.Time `json:"created,omitzero"`
	CatchAll bool      `json:"catchAll,omitempty"`
	// Observe counts what the rules would do, and changes nothing.
	Observe      bool         `json:"observe,omitempty"`
	Dependencies []Dependency `json:"dependencies"`
	// Discovered are the dependencies that allServices stands for. They give way to any that
	// a policy names, and stay out of an agent's state until they have had traffic.
	Discovered []Dependency `json:"discovered,omitempty"`
	// PackedDiscovered stands for Discovered, only between Encode and Decode. To read it, pipe it
	// through `base64 -d | gunzip`.
	PackedDiscovered []byte `json:"packedDiscovered,omitempty"`
}

// All yields the named dependencies, and then the discovered ones.
func (p *Policy) All() iter.Seq[*Dependency] {
	return func(yield func(*Dependency) bool) {
		for _, list := range [][]Dependency{p.Dependencies, p.Discovered} {
			for i := range list {
				if !yield(&list[i]) {
					return
				}
			}
		}
	}
}

// Dependency is one target and the rules for calls to it.
type Dependency struct {
	Name   string `json:"name"`
	Target Target `json:"target"`
	// TCP makes each connection the call. Otherwise each request is one.
	TCP bool `json:"tcp,omitempty"`
	// LocalPort, unless zero, also serves the dependency on loopback.
	LocalPort uint16 `json:"localPort,omitempty"`
	// TLS, unless nil, is originated by the agent. Such a dependency is
	// served only on its LocalPort.
	TLS       *TLS           `json:"tls,omitempty"`
	Breaker   Breaker        `json:"circuitBreaker"`
	Bulkhead  rule.Bulkhead  `json:"bulkhead"`
	RateLimit rule.RateLimit `json:"rateLimit,omitzero"`
	Override  *Override      `json:"override,omitempty"`
	// Balanced makes the agent pick among the pods that the operator streams.
	Balanced bool `json:"balanced,omitempty"`
	// SharedConnections pools the connections to the dependency among callers. Balanced does too.
	SharedConnections bool `json:"sharedConnections,omitempty"`
	// ConnectionTimeouts apply where a connection is the call: on a TCP
	// dependency, and on an HTTP one that turns out to carry something else.
	ConnectionTimeouts rule.Timeouts `json:"connectionTimeouts"`
	// Rules apply to requests that match no route, and give connections
	// their retries and failover.
	Rules  Rules   `json:"rules"`
	Routes []Route `json:"routes,omitempty"`
}

// TLS configures origination. Files are read again when they change.
type TLS struct {
	// ServerName is verified and sent as SNI. Empty means the target's Host.
	ServerName string `json:"serverName,omitempty"`
	// CAFile replaces the system's roots, unless empty.
	CAFile   string `json:"caFile,omitempty"`
	CertFile string `json:"certFile,omitempty"`
	KeyFile  string `json:"keyFile,omitempty"`
	// PreserveHost keeps the caller's Host header.
	PreserveHost bool `json:"preserveHost,omitempty"`
}

// Override is the incident switch. The agent ends it by its own clock.
type Override struct {
	State OverrideState `json:"state"`
	Until time.Time     `json:"until"`
}

// NextOverrideEnd returns how soon an override of the dependency or of one of its
// routes ends, or zero if none is in force.
func (d *Dependency) NextOverrideEnd(now time.Time) (wait time.Duration) {
	consider := func(o *Override) {
		if o.InForce(now) && (wait == 0 || o.Until.Sub(now) < wait) {
			wait = o.Until.Sub(now)
		}
	}
	consider(d.Override)
	for i := range d.Routes {
		consider(d.Routes[i].Override)
	}
	return wait
}

// InForce reports whether there is an override, and it has not ended.
func (o *Override) InForce(now time.Time) bool { return o != nil && now.Before(o.Until) }

// OverrideState is what an Override forces.
type OverrideState string

// Open rejects every call, Closed keeps the breaker from rejecting any, and
// Bypass switches every rule off.
const (
	OverrideOpen   OverrideState = "Open"
	OverrideClosed OverrideState = "Closed"
	OverrideBypass OverrideState = "Bypass"
)
