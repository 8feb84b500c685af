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
	target       *agentconfig.Target
	// localPortOnly says that the agent originates TLS, and so neither captures nor proxies it.
	localPortOnly bool
	discovered    bool
}

// dependenciesOf lists them in the order in which they claim an address.
func dependenciesOf(policies []agentconfig.Merged) []dependency {
	var all []dependency
	for _, policy := range policies {
		for i := range policy.Dependencies {
			spec := &policy.Dependencies[i]
			all = append(all, dependency{policy: policy.Name, name: spec.Name, target: &spec.Target, localPortOnly: spec.TLS != nil})
		}
		for i := range policy.Discovered {
			spec := &policy.Discovered[i]
			all = append(all, dependency{policy: policy.Name, name: spec.Name, target: &spec.Target, discovered: true})
		}
	}
	slices.SortStableFunc(all, func(a, b dependency) int { return cmp.Compare(a.rank(), b.rank()) })
	return all
}

// hasName reports whether DNS gives the dependency's addresses.
func (d *dependency) hasName() bool { return d.target.Resolve != "" && d.target.Dialable() }

// rank puts named before discovered, and within each an address before a name before a range.
// Wildcards come last of all.
func (d *dependency) rank() (rank int) {
	switch {
	case d.target.Wildcard():
		return 6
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
	captured func(netip.AddrPort) []*agentconfig.Target
	lookup   func(ctx context.Context, host string) ([]netip.Addr, error)
	names    map[string]*answers
	// matched holds the name that each destination had at the last match. A connection
	// may outlast the DNS answer by far, and still belongs to that name.
	matched map[netip.AddrPort]string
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
	unmatched := map[uint16]map[netip.Addr]bool{}
	for _, to := range destinations {
		if unmatched[to.Port()] == nil {
			unmatched[to.Port()] = map[netip.Addr]bool{}
		}
		unmatched[to.Port()][to.Addr()] = true
	}
	byName := m.addressesByName(destinations)
	matches := map[netip.AddrPort]*dependency{}
	m.matched = map[netip.AddrPort]string{}
	lookups := 0
	for i := range dependencies {
		d := &dependencies[i]
		for _, port := range d.target.Ports() {
			left := unmatched[port]
			if len(left) == 0 {
				continue
			}
			if lookups < maxLookups && ctx.Err() == nil && m.lookUpIfDue(ctx, d) {
				lookups++
			}
			for _, addr := range m.addressesOf(d, left, byName) {
				if left[addr] {
					delete(left, addr)
					matches[netip.AddrPortFrom(addr, port)] = d
				}
			}
		}
	}
	for to, d := range matches {
		if d.hasName() {
			m.matched[to] = d.target.Host
		}
	}
	maps.DeleteFunc(m.names, func(_ string, a *answers) bool { return time.Since(a.asked) > rememberShared })
	return matches
}

// addressesByName groups destinations by the names that capture or the last match has for them.
func (m *matcher) addressesByName(destinations []netip.AddrPort) map[string][]netip.Addr {
	byName := map[string][]netip.Addr{}
	for _, to := range destinations {
		var targets []*agentconfig.Target
		if m.captured != nil {
			targets = m.captured(to)
		}
		for _, target := range targets {
			byName[target.Host] = append(byName[target.Host], to.Addr())
		}
		name, ok := m.matched[to]
		if ok && len(targets) == 0 {
			byName[name] = append(byName[name], to.Addr())
		}
	}
	return byName
}

// addressesOf returns at least those of left that are d's.
func (m *matcher) addressesOf(d *dependency, left map[netip.Addr]bool, byName map[string][]netip.Addr) []netip.Addr {
	switch {
	case d.target.Wildcard():
		return slices.Collect(maps.Keys(left))
	case d.target.Range.IsValid():
		return slices.DeleteFunc(slices.Collect(maps.Keys(left)), func(addr netip.Addr) bool { return !d.target.Range.Contains(addr) })
	case !d.hasName():
		return d.target.Addresses
	}
	addrs := slices.Clone(byName[d.target.Host])
	if known := m.names[d.target.Host]; known != nil {
		addrs = slices.AppendSeq(addrs, maps.Keys(known.given))
	}
	return addrs
}

// lookUpIfDue reports whether it asked DNS.
func (m *matcher) lookUpIfDue(ctx context.Context, d *dependency) bool {
	followedByCapture := m.captured != nil && !d.localPortOnly
	if !d.hasName() || followedByCapture {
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
