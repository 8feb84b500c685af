package audit

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

const (
	// A name that capture does not follow is looked up only while the app has a connection on its
	// port that nothing else explains. These bound how often, and how many in one scan.
	lookUpEvery   = 30 * time.Second
	maxLookups    = 16
	lookupTimeout = 2 * time.Second
	// rememberShared keeps the addresses of a site that rotates its answers.
	rememberShared      = 5 * time.Minute
	maxAddressesPerName = 1024
)

// dependency is what the audit needs of a named or a discovered one.
type dependency struct {
	policy, name string
	target       agentconfig.Target
	// localPortOnly says that the agent originates TLS, and so neither captures nor proxies it.
	localPortOnly bool
	discovered    bool
}

// dependenciesOf lists them in the order in which they claim an address.
func dependenciesOf(policies []agentconfig.Merged) []dependency {
	var all []dependency
	for _, policy := range policies {
		for _, spec := range policy.Dependencies {
			all = append(all, dependency{policy: policy.Name, name: spec.Name, target: spec.Target, localPortOnly: spec.TLS != nil})
		}
		for _, spec := range policy.Discovered {
			all = append(all, dependency{policy: policy.Name, name: spec.Name, target: spec.Target, discovered: true})
		}
	}
	slices.SortStableFunc(all, func(a, b dependency) int { return cmp.Compare(a.rank(), b.rank()) })
	return all
}

// rank puts named before discovered, and within each an address before a name before a range.
func (d *dependency) rank() (rank int) {
	switch {
	case d.target.Range.IsValid():
		rank = 2
	case d.target.Resolve != "":
		rank = 1
	}
	if d.discovered {
		rank += 3
	}
	return rank
}

// matcher finds the dependency that an address belongs to.
type matcher struct {
	// captured is nil without transparent capture.
	captured func(netip.AddrPort) []agentconfig.Target
	lookup   func(ctx context.Context, host string) ([]netip.Addr, error)
	names    map[string]*answers
}

// answers records when DNS last gave each address of one name.
type answers struct {
	asked time.Time
	given map[netip.Addr]time.Time
}

// match returns the dependency of each destination that has one. A wildcard has no address, so it
// gets the destinations on its ports that are left over.
func (m *matcher) match(ctx context.Context, dependencies []dependency, destinations []netip.AddrPort) map[netip.AddrPort]*dependency {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	unmatched := map[uint16][]netip.AddrPort{}
	for _, to := range destinations {
		unmatched[to.Port()] = append(unmatched[to.Port()], to)
	}
	matches := map[netip.AddrPort]*dependency{}
	wildcards := map[uint16]*dependency{}
	lookups := 0
	for i := range dependencies {
		d := &dependencies[i]
		for _, port := range d.target.Ports() {
			if len(unmatched[port]) == 0 {
				continue
			}
			if d.target.Wildcard() {
				wildcards[port] = d
				continue
			}
			if lookups < maxLookups && ctx.Err() == nil && m.lookUpIfDue(ctx, d) {
				lookups++
			}
			unmatched[port] = slices.DeleteFunc(unmatched[port], func(to netip.AddrPort) bool {
				has := m.has(d, to)
				if has {
					matches[to] = d
				}
				return has
			})
		}
	}
	for port, d := range wildcards {
		for _, to := range unmatched[port] {
			matches[to] = d
		}
	}
	maps.DeleteFunc(m.names, func(_ string, a *answers) bool { return time.Since(a.asked) > rememberShared })
	return matches
}

func (m *matcher) captures(d *dependency) bool { return m.captured != nil && !d.localPortOnly }

func (m *matcher) has(d *dependency, to netip.AddrPort) bool {
	switch {
	case d.target.Resolve == "":
		return slices.Contains(d.target.Addresses, to.Addr()) || d.target.Range.Contains(to.Addr())
	case m.captures(d):
		return slices.ContainsFunc(m.captured(to), func(t agentconfig.Target) bool { return t.Host == d.target.Host })
	}
	known := m.names[d.target.Host]
	return known != nil && !known.given[to.Addr()].IsZero()
}

// lookUpIfDue reports whether it asked DNS.
func (m *matcher) lookUpIfDue(ctx context.Context, d *dependency) bool {
	if d.target.Resolve == "" || m.captures(d) {
		return false
	}
	known := m.names[d.target.Host]
	if known == nil {
		known = &answers{given: map[netip.Addr]time.Time{}}
		m.names[d.target.Host] = known
	}
	now := time.Now()
	if now.Sub(known.asked) < lookUpEvery {
		return false
	}
	known.asked = now
	maps.DeleteFunc(known.given, func(_ netip.Addr, at time.Time) bool {
		// A pod's address may soon be another pod's.
		return d.target.Resolve == agentconfig.ResolveOwn || now.Sub(at) > rememberShared
	})
	addrs, _ := m.lookup(ctx, d.target.Host) // on an error there are none
	for _, addr := range addrs {
		if len(known.given) < maxAddressesPerName {
			known.given[addr] = now
		}
	}
	return true
}
