package dependency

import (
	"cmp"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/upstream"
	"github.com/breakwater-dev/breakwater/internal/breaker"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

const (
	// The mean pause between background dials is a twentieth of the outage so far,
	// within these bounds.
	minRedial, maxRedial = 100 * time.Millisecond, 500 * time.Millisecond
	// maxAwaited bounds a dependency's background dials. A wildcard host can
	// have any number of endpoints.
	maxAwaited = 32
	// refuseAtMost ends the watch on an address that may have been given up
	// for good. The next failed call starts it again.
	refuseAtMost = time.Minute
)

// refusal is a time in which the kernel refuses the app's connections to an address.
// No call reaches a breaker then, so it is reported as an open one.
type refusal struct {
	status breaker.Status
	// only says that the dependency has this address and no other.
	only bool
}

// awaitRecovery follows a call that could not connect. If that has opened a
// breaker, or the app should be refused meanwhile, it dials in the background
// until the endpoint is back.
func (l *leg) awaitRecovery() {
	d, to := l.to.Dependency, l.to
	// Capture makes the app's connect succeed, which hides the fault from a
	// client that would try its next address or server. One pod's fault is no
	// reason to refuse its Service.
	refusable := to.Captured && !l.onPod() && !d.config.Load().fallsBack()
	if !l.Enforced() || !refusable && !l.Breakers.Unreachable(to.Endpoint.Host) {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, awaited := d.awaited[to.Endpoint]; awaited || len(d.awaited) >= maxAwaited {
		return
	}
	d.awaited[to.Endpoint] = nil
	connection, timeout := l.call.Request.Kind == Connection && !l.call.Request.HTTP2, l.Timeouts.Connect
	go func() {
		defer func() {
			d.mu.Lock()
			defer d.mu.Unlock()
			delete(d.awaited, to.Endpoint)
			d.env.Changed()
		}()
		var refuseUntil time.Time
		if addr, err := netip.ParseAddr(to.Endpoint.Host); err == nil && refusable {
			if addrs := d.addresses(); connection || len(addrs) > 1 {
				defer d.refuse(to.Endpoint, addr, addrs)()
				refuseUntil = time.Now().Add(refuseAtMost)
			}
		}
		d.redial(to.Endpoint, timeout, refuseUntil)
	}()
}

// refuse makes the kernel refuse the app's connections to addr, which may be one of
// the dependency's addrs, until allow is called.
func (d *Dependency) refuse(to upstream.Endpoint, addr netip.Addr, addrs []netip.Addr) (allow func()) {
	another := func(other netip.Addr) bool { return other.Unmap() != addr && other.Unmap().Is4() == addr.Is4() }
	r := &refusal{
		status: breaker.Status{Key: breaker.Key{Address: to.Host}, State: breaker.Open, Reason: "it accepts no connections", Since: time.Now()},
		only:   len(addrs) > 0 && !slices.ContainsFunc(addrs, another),
	}
	release := d.env.Refuse(netip.AddrPortFrom(addr, to.Port))
	d.mu.Lock()
	d.awaited[to] = r
	d.mu.Unlock()
	d.breakerMoved(r.status)
	d.env.Changed()
	return func() {
		release()
		d.breakerMoved(breaker.Status{Key: r.status.Key, Reason: "connections are no longer refused"})
	}
}

// refusals returns the addresses that are refused, and whether the dependency has no
// other. That one comes first.
func (d *Dependency) refusals() (refused []breaker.Status, all bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, r := range d.awaited {
		switch {
		case r == nil:
		case r.only:
			refused, all = slices.Insert(refused, 0, r.status), true
		default:
			refused = append(refused, r.status)
		}
	}
	return refused, all
}

// fallsBack reports whether any route has a fallback, which a refused connection
// would never reach.
func (c *config) fallsBack() bool {
	return c.base.fallsBack() || slices.ContainsFunc(c.routes, (*route).fallsBack)
}

// addresses returns those that the dependency has now, as far as they are known.
func (d *Dependency) addresses() []netip.Addr {
	target := d.Spec().Target
	if target.Resolve == "" || target.Wildcard() {
		return target.Addresses
	}
	addrs, _ := d.env.Dialer.Resolver.Lookup(d.lifetime, target.Host) // on an error there are none
	return addrs
}

// redial returns when a dial succeeds or nothing waits for one any more. Its dials
// are not calls, so their failures count against nothing.
func (d *Dependency) redial(to upstream.Endpoint, timeout time.Duration, refuseUntil time.Time) {
	timeout = cmp.Or(timeout, rule.DefaultConnectTimeout)
	unreachable := func(set *breaker.Set) bool { return set.Unreachable(to.Host) }
	for began := time.Now(); d.Enforced() && (time.Now().Before(refuseUntil) || slices.ContainsFunc(d.breakerSets(), unreachable)); {
		pause := min(max(time.Since(began)/20, minRedial), maxRedial)
		select {
		case <-time.After(pause/2 + rand.N(pause)):
		case <-d.lifetime.Done():
			return
		}
		if conn, err := d.env.Dialer.Dial(d.lifetime, time.Now().Add(timeout), to, ""); err == nil {
			conn.Close()
			for _, set := range d.breakerSets() {
				set.Reachable(to.Host)
			}
			return
		}
	}
}
