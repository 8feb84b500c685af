package agentconfig

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Target says which traffic belongs to a dependency. A call goes where its caller sent it,
// which At spells. State belongs to the target's ID, and outlives edits of its ports.
type Target struct {
	// Host is a lower-case DNS name with no final dot, "*.example.com", an IP
	// address or a range. A Service has its fully qualified name.
	Host string `json:"host"`
	Port uint16 `json:"port"`
	// MorePorts belong to the target as Port does.
	MorePorts []uint16 `json:"morePorts,omitempty"`
	// Range, if it is valid, holds the target's addresses. Host then spells it.
	Range netip.Prefix `json:"range,omitzero"`
	// Aliases are further names, in the same form, that callers use for Host.
	Aliases []string `json:"aliases,omitempty"`
	// Addresses belong to this target alone: a Service's ClusterIPs, or Host
	// itself when it is an address.
	Addresses []netip.Addr `json:"addresses,omitempty"`
	// Resolve, unless empty, makes capture follow Host's DNS answers.
	Resolve Resolve `json:"resolve,omitempty"`
}

// Resolve says whose the addresses are that a name resolves to.
type Resolve string

const (
	// ResolveOwn addresses serve this target alone, as a headless Service's do.
	ResolveOwn Resolve = "Own"
	// ResolveShared addresses may serve other names too, so Host or SNI decides.
	ResolveShared Resolve = "Shared"
)

// Wildcard reports whether the target stands for every name below a domain.
func (t Target) Wildcard() bool { return strings.HasPrefix(t.Host, "*.") }

// Dialable reports whether Host is one name or address, which the agent can dial by itself.
func (t Target) Dialable() bool { return !t.Wildcard() && !t.Range.IsValid() }

// Ports returns Port and MorePorts.
func (t Target) Ports() []uint16 { return append([]uint16{t.Port}, t.MorePorts...) }

// HasPort reports whether port is among them.
func (t Target) HasPort(port uint16) bool {
	return port == t.Port || slices.Contains(t.MorePorts, port)
}

// At returns "host:port" for one of the ports.
func (t Target) At(port uint16) string { return net.JoinHostPort(t.Host, strconv.Itoa(int(port))) }

// PortOf is the inverse of At. It reports false if address is not one of the target's.
func (t Target) PortOf(address string) (port uint16, ok bool) {
	for _, port := range t.Ports() {
		if t.At(port) == address {
			return port, true
		}
	}
	return 0, false
}

// ID is the part of the target that no edit of its ports changes.
func (t Target) ID() string { return t.Host }

// Continues reports whether what was learnt of an earlier target holds for this one: it
// has the same ID, and has kept a port.
func (t Target) Continues(earlier Target) bool {
	return t.ID() == earlier.ID() && slices.ContainsFunc(earlier.Ports(), t.HasPort)
}

// String returns "host:port" or "host:port,port", for people to read.
func (t Target) String() string {
	text := []byte(t.At(t.Port))
	for _, port := range t.MorePorts {
		text = strconv.AppendUint(append(text, ','), uint64(port), 10)
	}
	return string(text)
}

// Claims lists every spelling of the target, since one policy may name a
// Service and another its DNS name or its ClusterIP.
func (t Target) Claims() []string {
	hosts := append([]string{t.Host}, t.Aliases...)
	for _, addr := range t.Addresses {
		hosts = append(hosts, addr.String())
	}
	var claims []string
	for _, port := range t.Ports() {
		for _, host := range hosts {
			claims = append(claims, "target "+Target{Host: host}.At(port))
		}
	}
	return claims
}

// covers reports whether t is a wildcard or a range that takes the calls to a Service's port.
func (t Target) covers(service Target) bool {
	if !t.HasPort(service.Port) {
		return false
	}
	return t.Wildcard() && strings.HasSuffix(service.Host, t.Host[1:]) || len(service.Addresses) > 0 && t.Range.Contains(service.Addresses[0])
}
