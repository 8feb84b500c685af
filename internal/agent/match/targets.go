package match

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

type hostPort struct {
	host string
	port uint16
}

// Targets finds dependencies, of type D, by name and by address.
type Targets[D any] struct {
	// names holds wildcards as ".example.com".
	names     map[hostPort]*D
	addresses map[netip.AddrPort]*D
	// ranges has the narrowest first.
	ranges []addressRange[D]
}

type addressRange[D any] struct {
	target     *agentconfig.Target
	dependency *D
}

// NewTargets indexes dependencies whose targets do not conflict.
func NewTargets[D any](dependencies []*D, specOf func(*D) *agentconfig.Dependency) Targets[D] {
	t := Targets[D]{names: map[hostPort]*D{}, addresses: map[netip.AddrPort]*D{}}
	for _, d := range dependencies {
		if spec := specOf(d); spec.TLS == nil { // or it is served on its localPort alone
			t.Add(&spec.Target, d)
		}
	}
	return t
}

// Add indexes one more. It keeps target, which must not change.
func (t *Targets[D]) Add(target *agentconfig.Target, d *D) {
	if target.Range.IsValid() {
		t.ranges = append(t.ranges, addressRange[D]{target, d})
		slices.SortStableFunc(t.ranges, func(a, b addressRange[D]) int { return cmp.Compare(b.target.Range.Bits(), a.target.Range.Bits()) })
		return
	}
	for _, port := range target.Ports() {
		for _, name := range append([]string{target.Host}, target.Aliases...) {
			t.names[hostPort{strings.TrimPrefix(name, "*"), port}] = d
		}
		for _, addr := range target.Addresses {
			t.addresses[netip.AddrPortFrom(addr, port)] = d
		}
	}
}

// At returns the dependency that has an address to itself, or nil.
func (t *Targets[D]) At(address netip.AddrPort) *D { return t.addresses[address] }

// Around returns the dependency with the narrowest range that holds an address, or nil.
func (t *Targets[D]) Around(address netip.AddrPort) *D {
	for _, r := range t.ranges {
		if r.target.HasPort(address.Port()) && r.target.Range.Contains(address.Addr()) {
			return r.dependency
		}
	}
	return nil
}

// Named returns the dependency that answers to a host, however it is spelled, or nil. An
// exact name beats a wildcard, a longer wildcard a shorter one, and an address a range.
func (t *Targets[D]) Named(host string, port uint16) *D {
	if d := t.names[hostPort{host, port}]; d != nil {
		return d
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		address := netip.AddrPortFrom(addr.Unmap(), port)
		return cmp.Or(t.At(address), t.Around(address))
	}
	name := strings.TrimSuffix(strings.ToLower(host), ".")
	for name != "" {
		if d := t.names[hostPort{name, port}]; d != nil {
			return d
		}
		dot := strings.IndexByte(name[1:], '.')
		if dot < 0 {
			break
		}
		name = name[1+dot:]
	}
	return nil
}
