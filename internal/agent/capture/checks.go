package capture

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

const (
	canaryEvery = time.Minute
	// rulesPoll is how often a starting agent looks for a table that is late.
	rulesPoll = 25 * time.Millisecond
)

// checks renews leases while the self-check passes, sends the canaries, and
// holds the verdict of both.
type checks struct {
	installer    Installer
	ledger       *ledger
	probe        probeFunc
	log          *slog.Logger
	changed      func()
	canaryDue    chan struct{}
	lapsesLogged uint64 // renew's alone

	mu       sync.Mutex
	canaries []netip.AddrPort
	verdict  verdict
}

type verdict struct {
	failure  string // of the self-check or the renewal
	bypass   string // what the last canaries found
	canaried bool   // the first canaries are back
}

func (v verdict) state() agentconfig.CaptureState {
	switch {
	case v.failure != "":
		return agentconfig.CaptureState{Status: agentconfig.CaptureFailed, Message: v.failure}
	case v.bypass != "":
		return agentconfig.CaptureState{Status: agentconfig.CaptureBypassed, Message: v.bypass}
	case v.canaried:
		return agentconfig.CaptureState{Status: agentconfig.CaptureActive}
	}
	return agentconfig.CaptureState{Status: agentconfig.CaptureStarting}
}

func newChecks(installer Installer, ledger *ledger, probe probeFunc, log *slog.Logger, changed func()) *checks {
	return &checks{installer: installer, ledger: ledger, probe: probe, log: log, changed: changed, canaryDue: make(chan struct{}, 1)}
}

func (c *checks) state() agentconfig.CaptureState {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.verdict.state()
}

// record amends the verdict, and announces a change of state.
func (c *checks) record(amend func(*verdict)) {
	c.mu.Lock()
	before := c.verdict.state()
	amend(&c.verdict)
	after := c.verdict.state()
	c.mu.Unlock()
	if after == before {
		return
	}
	if after.Message == "" {
		c.log.Info("capture state changed", "status", after.Status)
	} else {
		c.log.Warn("capture does not work", "status", after.Status, "problem", after.Message)
	}
	c.changed()
}

// awaitRules returns once the pod has the table, or the installer has had its time.
func (c *checks) awaitRules(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, c.installer.Wait())
	defer cancel()
	for ctx.Err() == nil {
		_, err := c.probe(selfCheckAddress, false)
		if err == nil {
			return
		}
		time.Sleep(rulesPoll)
	}
}

func (c *checks) keepRenewing(ctx context.Context) {
	ticker := time.NewTicker(renewEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			c.renew()
		}
	}
}

// renew runs the self-check and, if that passes, renews the leases.
func (c *checks) renew() {
	_, err := c.probe(selfCheckAddress, false)
	if err == nil {
		err = c.ledger.renew()
	} else if c.ledger.suspend() {
		return // one slow check on a busy node is no news while the leases last
	}
	if lapses := c.ledger.lapses.Load(); lapses != c.lapsesLogged {
		c.lapsesLogged = lapses
		c.log.Warn("leases lapsed, so new connections went direct; is the agent short of CPU?", "lapses", lapses)
	}
	c.record(func(v *verdict) { v.failure = c.explain(err) })
}

// explain gives cause and cure. It leaves out what differs from one check to the
// next, such as a source port, so that a lasting fault is reported once.
func (c *checks) explain(err error) string {
	const direct = "connections go direct: "
	errno, _ := errors.AsType[syscall.Errno](err)
	switch {
	case err == nil:
		return ""
	case errno == syscall.ECONNREFUSED:
		return direct + c.installer.noRules()
	case errors.Is(err, errNotLeased):
		return direct + errNotLeased.Error() + "; name fewer addresses, or restart the pod if its rules were edited"
	case errno != 0:
		return direct + "the self-check failed: " + errno.Error() + "; check the agent's limits"
	}
	return direct + "the self-check got no answer; give the agent more CPU, or let the pod's firewall pass loopback"
}

// setCanaries replaces the addresses to test, and has them tested if they differ.
func (c *checks) setCanaries(canaries []netip.AddrPort) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Equal(canaries, c.canaries) {
		c.canaries = canaries
		c.requestCanaries()
	}
}

func (c *checks) requestCanaries() {
	select {
	case c.canaryDue <- struct{}{}:
	default:
	}
}

func (c *checks) keepSendingCanaries(ctx context.Context) {
	c.requestCanaries()
	pause := canaryEvery
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.canaryDue:
		case <-time.After(pause):
		}
		// Without the rules, a canary would reach the dependency itself.
		if _, err := c.probe(selfCheckAddress, false); err != nil {
			pause = leaseTime
			continue
		}
		c.sendCanaries(ctx)
		pause = canaryEvery
	}
}

// sendCanaries finds out whether netfilter sees the addresses that the app
// dials. A canary that fails proves nothing: the pod may have no route for that
// address family.
func (c *checks) sendCanaries(ctx context.Context) {
	c.mu.Lock()
	canaries := c.canaries
	c.mu.Unlock()

	var bypass string
	for _, dst := range canaries {
		if ctx.Err() != nil {
			return
		}
		if seen, err := c.probe(dst, true); err == nil && seen != dst {
			bypass = fmt.Sprintf("connections to %s go direct: their address is rewritten before netfilter sees it; "+
				"with Cilium set socketLB.hostNamespaceOnly=true, or else use agent.capture: Proxy", dst)
			break
		}
	}
	c.record(func(v *verdict) { v.bypass, v.canaried = bypass, true })
}
