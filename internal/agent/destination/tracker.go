// Package destination turns the policies' targets into the addresses and ports
// to capture, and follows DNS to keep them current.
package destination

import (
	"context"
	"log/slog"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/capture"
	"github.com/breakwater-dev/breakwater/internal/agent/resolve"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// firstLookupsWait bounds how long DNS may keep the state at Starting.
const firstLookupsWait = 500 * time.Millisecond

// Tracker has a Capturer divert the addresses of its targets. Its methods are
// safe for concurrent use.
type Tracker struct {
	capture.Capturer
	log      *slog.Logger
	changed  func()
	names    *names
	reach    reach
	lookedUp atomic.Bool // the first lookups have ended, or taken too long

	mu      sync.Mutex // guards targets and dormant, and orders changes of plan
	targets []*agentconfig.Target
	dormant []*agentconfig.Target
	plan    atomic.Pointer[plan]
}

// NewTracker returns a Tracker with no targets. The caller must go on to Serve.
// changed is called, with no lock held, when State or a Problem changes.
func NewTracker(capturer capture.Capturer, resolver *resolve.Resolver, log *slog.Logger, changed func()) *Tracker {
	t := &Tracker{Capturer: capturer, log: log, changed: changed}
	t.reach.ipv6 = capturer.IPv6()
	// The rules exempt an API server that has a name too; it just goes unreported.
	t.reach.apiServer, _ = netip.ParseAddrPort(apiServerFromEnvironment())
	t.plan.Store(&plan{})
	t.names = newNames(resolver, t.replan)
	return t
}

// Serve runs the Capturer until ctx ends, and then stops following DNS.
func (t *Tracker) Serve(ctx context.Context, handle capture.Handler) {
	var waiting sync.WaitGroup
	waiting.Go(func() {
		t.names.awaitFirstAnswers(ctx, firstLookupsWait)
		t.lookedUp.Store(true)
		t.changed()
	})
	t.Capturer.Serve(ctx, handle)
	waiting.Wait()
	t.names.stop()
}

// State is the Capturer's, but is not Active before the first lookups have ended.
func (t *Tracker) State() agentconfig.CaptureState {
	state := t.Capturer.State()
	if state.Status == agentconfig.CaptureActive && !t.lookedUp.Load() {
		state.Status = agentconfig.CaptureStarting
	}
	return state
}

// SetTargets replaces what is captured. Fixed addresses take effect before it
// returns, and names as soon as they resolve. The dormant targets have had no traffic, and
// may be many, so less is spent on each. The caller must not change the arguments later.
func (t *Tracker) SetTargets(targets, dormant []*agentconfig.Target) {
	t.mu.Lock()
	t.targets, t.dormant = targets, dormant
	t.names.follow(targets, dormant)
	t.mu.Unlock()
	t.replan()
}

func (t *Tracker) replan() {
	t.mu.Lock()
	next := makePlan(t.targets, t.dormant, t.names.answers(), t.reach)
	// Stored first, so that Resolved knows an address before it is diverted.
	previous := t.plan.Swap(next)
	t.Divert(next.Destinations)
	t.mu.Unlock()

	changed := len(next.problems) != len(previous.problems)
	for target, problem := range next.problems {
		if previous.problems[target] != problem {
			t.log.Warn("target is not captured", "target", target, "problem", problem)
			changed = true
		}
	}
	if changed {
		t.changed()
	}
}

// Resolved returns the targets with Resolve set whose names recently gave dst.
// The slice is shared, so callers must not change it.
func (t *Tracker) Resolved(dst netip.AddrPort) []*agentconfig.Target {
	return t.plan.Load().resolved[dst]
}

// Problem gives cause and cure if none of target's traffic can be captured, and
// is empty otherwise.
func (t *Tracker) Problem(target agentconfig.Target) string {
	return t.plan.Load().problems[target.String()]
}
