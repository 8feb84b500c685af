package dependency

import (
	"cmp"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/upstream"
	"github.com/breakwater-dev/breakwater/internal/breaker"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

const (
	// The mean pause between background dials is a twentieth of the outage so far,
	// within these bounds.
	minRedial, maxRedial = 100 * time.Millisecond, 500 * time.Millisecond
	// refusedSpeedup shortens the pause in the first minute of a refusal. Until a dial
	// finds the endpoint back, the app is refused where it would have connected direct.
	refusedSpeedup = 5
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
	// only says that the dependency has this address and port, and no other.
	only bool
}

// awaitRecovery follows a call that could not connect. If that has opened a
// breaker, or the app should be refused meanwhile, it dials in the background
// until the endpoint is back.
//
// The app's connect to the agent succeeds, which hides the fault from a client that would
// try its next address or server. Refusing gives that back, so Observe does it too.
func (l *leg) awaitRecovery() {
	d, to := l.to.Dependency, l.to
	connection := l.call.Request.Kind == Connection && !l.call.Request.HTTP2
	timeout := l.Timeouts.Connect
	// One pod's fault is no reason to refuse its Service, nor a failover's to refuse the dependency.
	refusable := l == &l.call.primary && !l.onPod() && d.config.Load().mayRefuse()
	var port uint16
	if refusable && connection && !to.Captured {
		port = d.refusablePort(to.Endpoint)
	}
	captured := refusable && to.Captured
	if port == 0 && !captured && (!l.Enforced() || !l.Breakers.Unreachable(d.address(to.Endpoint))) || !d.beginAwaiting(to.Endpoint) {
		return
	}

	allow, refusing := func() {}, func() bool { return false }
	if port != 0 {
		// This comes before the caller learns of the failure, since it may dial again at once.
		allow = d.report(to.Endpoint, true, d.env.RefuseLocalPort(port))
		refusing = func() bool { return d.refusablePort(to.Endpoint) == port }
	}
	go func() {
		addr, err := netip.ParseAddr(to.Endpoint.Host)
		if err == nil && captured {
			if addrs := d.addresses(); connection || len(addrs) > 1 {
				only := isOnly(addr, addrs) && len(d.Spec().Target.MorePorts) == 0
				allow = d.report(to.Endpoint, only, d.env.Refuse(netip.AddrPortFrom(addr, to.Endpoint.Port)))
				until := time.Now().Add(refuseAtMost)
				refusing = func() bool { return time.Now().Before(until) }
			}
		}
		d.redial(to.Endpoint, timeout, refusing)
		allow()
		d.endAwaiting(to.Endpoint)
	}()
}

// beginAwaiting reports false if the endpoint, or too many others, are being dialled already.
func (d *Dependency) beginAwaiting(to upstream.Endpoint) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, awaited := d.awaited[to]; awaited || len(d.awaited) >= maxAwaited {
		return false
	}
	d.awaited[to] = nil
	return true
}

func (d *Dependency) endAwaiting(to upstream.Endpoint) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.awaited, to)
	d.env.Changed()
}

// mayRefuse reports whether the app may be refused. A refused connection would never
// reach a fallback, which only Enforce uses.
func (c *config) mayRefuse() bool {
	return c.base.mode == executor.Observe || c.base.mode == executor.Enforce && !c.fallsBack()
}

// refusablePort returns the localPort that leads to the endpoint, or zero. A port that
// has carried requests stays open, since those get retries and an answer that says why.
func (d *Dependency) refusablePort(to upstream.Endpoint) uint16 {
	c := d.config.Load()
	if to != c.endpoint || !c.spec.TCP && !d.Opaque() {
		return 0
	}
	return c.spec.LocalPort
}

// isOnly reports whether addrs are known, and have no other address of addr's family.
func isOnly(addr netip.Addr, addrs []netip.Addr) bool {
	another := func(other netip.Addr) bool { return other.Unmap() != addr && other.Unmap().Is4() == addr.Is4() }
	return len(addrs) > 0 && !slices.ContainsFunc(addrs, another)
}

// report shows a refusal, which release ends, in status and the log. allow ends both.
func (d *Dependency) report(to upstream.Endpoint, only bool, release func()) (allow func()) {
	r := &refusal{
		status: breaker.Status{Key: breaker.Key{Address: d.address(to)}, State: breaker.Open, Reason: "it accepts no connections", Since: time.Now()},
		only:   only,
	}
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

// fallsBack reports whether any route has a fallback.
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
func (d *Dependency) redial(to upstream.Endpoint, timeout time.Duration, refusing func() bool) {
	timeout = cmp.Or(timeout, rule.DefaultConnectTimeout)
	unreachable := func(set *breaker.Set) bool { return set.Unreachable(d.address(to)) }
	for began := time.Now(); ; {
		refused := refusing() && d.config.Load().mayRefuse()
		if !refused && (!d.Enforced() || !slices.ContainsFunc(d.breakerSets(), unreachable)) {
			return
		}
		pause := min(max(time.Since(began)/20, minRedial), maxRedial)
		if refused && time.Since(began) < refuseAtMost {
			pause /= refusedSpeedup
		}
		select {
		case <-time.After(pause/2 + rand.N(pause)):
		case <-d.lifetime.Done():
			return
		}
		if conn, err := d.env.Dialer.Dial(d.lifetime, time.Now().Add(timeout), to, ""); err == nil {
			conn.Close()
			for _, set := range d.breakerSets() {
				set.Reachable(d.address(to))
			}
			return
		}
	}
}
