package audit

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

const (
	// These say how long a finding outlasts its last connection, so that an app which calls only now
	// and then does not make status flap.
	keepUnprotected = 30 * time.Minute
	keepDirect      = 5 * time.Minute

	// maxPublic leaves room for the cluster's own addresses in a pod that calls the whole internet.
	maxPublic = agentconfig.MaxUnprotected / 2

	// agreement is how many scans it takes to report direct calls, or to find that the connections
	// which were opened before a lease have gone. One scan is not a snapshot, and can miscount.
	agreement = 2
)

// findings turns what each scan saw into a steady report.
type findings struct {
	unprotected map[netip.AddrPort]unprotectedUse
	direct      map[dependencyKey]*directCalls
}

// unprotectedUse is the last use of a destination with no rule.
type unprotectedUse struct {
	last time.Time
	// wildcard, unless empty, had the destination's port then and did not take the connection.
	wildcard string
}

type dependencyKey struct{ policy, name string }

// directCalls is the evidence that calls to one dependency go around the agent.
type directCalls struct {
	to    netip.AddrPort
	cause agentconfig.DirectCause
	last  time.Time
	// seen counts the scans that found such calls, and missed those since the last that did.
	seen, missed int
}

// destinations lists those that there are findings about.
func (f *findings) destinations() []netip.AddrPort {
	all := slices.Collect(maps.Keys(f.unprotected))
	for _, calls := range f.direct {
		all = append(all, calls.to)
	}
	return all
}

// view is one scan, and what its destinations and those of earlier findings belong to.
type view struct {
	now     time.Time
	uses    map[netip.AddrPort]use
	matches map[netip.AddrPort]*dependency
	capture agentconfig.CaptureStatus
}

// cause says why a connection to d would be direct.
func (v *view) cause(d *dependency) agentconfig.DirectCause {
	switch {
	case d.localPortOnly:
		return agentconfig.DirectIgnoresLocalPort
	case v.capture == "":
		return agentconfig.DirectIgnoresProxy
	case v.capture == agentconfig.CaptureActive || v.capture == agentconfig.CaptureStarting:
		return agentconfig.DirectOpenedEarlier
	}
	return agentconfig.DirectNotCaptured
}

// isDirect reports whether some of the app's connections to a destination of d avoid the agent.
func (v *view) isDirect(d *dependency, u use) bool {
	if v.cause(d) == agentconfig.DirectOpenedEarlier {
		// New connections are diverted, so only those that last can be direct.
		return u.open.lasting > u.diverted.lasting
	}
	return u.closed || u.open.all > u.diverted.all
}

// update takes in a scan, and reports whether another one soon might change the report.
func (f *findings) update(v *view) (unsettled bool) {
	suspected := f.destinations()
	f.forget(v)
	var unnamed []netip.AddrPort
	for to, u := range v.uses {
		d := v.matches[to]
		switch {
		case d == nil:
			unnamed = append(unnamed, to)
		case d.target.Wildcard():
			// Only a Host or SNI says whether it is the wildcard's. If it is direct, it has no rule either way.
			if u.relayed || v.isDirect(d, u) {
				unnamed = append(unnamed, to)
			}
		case v.isDirect(d, u):
			f.addDirect(v, d, to, slices.Contains(suspected, to))
		case u.open.all > u.diverted.all && f.direct[dependencyKey{d.policy, d.name}] == nil:
			unsettled = true
		}
	}
	f.addUnprotected(v, unnamed)

	for key, calls := range f.direct {
		if calls.cause != agentconfig.DirectOpenedEarlier {
			unsettled = unsettled || calls.seen < agreement && calls.last.Equal(v.now)
			continue
		}
		if calls.last.Before(v.now) {
			calls.missed++
		}
		if calls.missed >= calls.seen {
			delete(f.direct, key)
		} else if calls.missed > 0 || calls.seen < agreement {
			unsettled = true
		}
	}
	return unsettled
}

// forget drops what is too old, and what a change of policy or of capture has settled.
func (f *findings) forget(v *view) {
	maps.DeleteFunc(f.unprotected, func(to netip.AddrPort, used unprotectedUse) bool {
		d := v.matches[to]
		named := d != nil && d.target.Host != used.wildcard
		reconnected := d != nil && v.cause(d) == agentconfig.DirectOpenedEarlier && !v.isDirect(d, v.uses[to])
		return named || reconnected || v.now.Sub(used.last) > keepUnprotected
	})
	maps.DeleteFunc(f.direct, func(key dependencyKey, calls *directCalls) bool {
		d := v.matches[calls.to]
		moved := d == nil || key != dependencyKey{d.policy, d.name} || v.cause(d) != calls.cause
		return moved || v.now.Sub(calls.last) > keepDirect
	})
}

// addDirect needs no second scan if an earlier finding was about the same destination. So status
// does not say Enforced for a moment when a policy comes to name what the app is connected to.
func (f *findings) addDirect(v *view, d *dependency, to netip.AddrPort, suspected bool) {
	key := dependencyKey{d.policy, d.name}
	calls := f.direct[key]
	if calls == nil {
		calls = &directCalls{cause: v.cause(d)}
		f.direct[key] = calls
	}
	if calls.last.Before(v.now) { // and not once for each of its addresses
		*calls = directCalls{to: to, cause: calls.cause, last: v.now, seen: min(calls.seen+1, agreement)}
	}
	if suspected {
		calls.seen = agreement
	}
}

// addUnprotected lets no newcomer push another out of a full list, which would change it all the time.
func (f *findings) addUnprotected(v *view, destinations []netip.AddrPort) {
	public := 0
	for to := range f.unprotected {
		if !to.Addr().IsPrivate() {
			public++
		}
	}
	slices.SortFunc(destinations, netip.AddrPort.Compare)
	for _, to := range destinations {
		_, listed := f.unprotected[to]
		isPublic := !to.Addr().IsPrivate()
		if !listed && (len(f.unprotected) >= agentconfig.MaxUnprotected || isPublic && public >= maxPublic) {
			continue
		}
		if !listed && isPublic {
			public++
		}
		used := unprotectedUse{last: v.now}
		if d := v.matches[to]; d != nil {
			used.wildcard = d.target.Host
		}
		f.unprotected[to] = used
	}
}

func (f *findings) report() *agentconfig.Audit {
	report := &agentconfig.Audit{Unprotected: slices.SortedFunc(maps.Keys(f.unprotected), netip.AddrPort.Compare)}
	for key, calls := range f.direct {
		if calls.seen >= agreement {
			report.Direct = append(report.Direct, agentconfig.DirectCalls{Policy: key.policy, Dependency: key.name, Cause: calls.cause})
		}
	}
	slices.SortFunc(report.Direct, func(a, b agentconfig.DirectCalls) int {
		return cmp.Or(cmp.Compare(a.Dependency, b.Dependency), cmp.Compare(a.Policy, b.Policy))
	})
	report.Direct = report.Direct[:min(len(report.Direct), agentconfig.MaxDirect)]
	return report
}
