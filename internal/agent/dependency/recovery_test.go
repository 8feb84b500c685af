package dependency

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"testing"
	"testing/synctest"

	"github.com/breakwater-dev/breakwater/internal/agent/metrics"
	"github.com/breakwater-dev/breakwater/internal/agent/resolve"
	"github.com/breakwater-dev/breakwater/internal/agent/upstream"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/header"
	"github.com/breakwater-dev/breakwater/internal/outcome"
	"github.com/breakwater-dev/breakwater/internal/rule"
	"github.com/breakwater-dev/breakwater/test/rig"
)

// unanswered is an exchange whose dial fails.
type unanswered struct {
	Exchange
	dialled string
}

func (x *unanswered) Send(_ context.Context, a *Attempt) (Reply, outcome.Result) {
	x.dialled = a.To.String()
	return nil, outcome.DialFailed(errors.New("refused"))
}

func (*unanswered) Answer(*Answer) {}
func (*unanswered) Abort()         {}

// countingRefusals returns a dependency that ends with the test, before any background dial.
func countingRefusals(t *testing.T, spec agentconfig.Dependency) (d *Dependency, refusals *int) {
	t.Helper()
	refusals = new(int)
	return New(&Environment{
		Lifetime: t.Context(), Metrics: metrics.NewRegistry(nil), Log: slog.New(slog.DiscardHandler), Changed: func() {},
		Refuse: func(netip.AddrPort) func() { *refusals++; return func() {} },
	}, "shop", spec, false), refusals
}

func TestADeadPodDoesNotGetItsServiceRefused(t *testing.T) {
	for _, c := range []struct {
		name      string
		connected bool
		dialled   string
		refusals  int
	}{
		{"an attempt on a pod", false, "10.0.0.1:8080", 0},
		{"a connection that is bound to the ClusterIP", true, "10.96.0.9:80", 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			d, refusals := countingRefusals(t, agentconfig.Dependency{
				Name: "db", TCP: true, Balanced: true, Breaker: agentconfig.Breaker{Breaker: rule.Breaker{Disabled: true}}, Bulkhead: rule.Bulkhead{MaxConcurrent: 1},
			})
			d.Guide(agentconfig.Guidance{Endpoints: &agentconfig.Endpoints{Ready: []netip.AddrPort{netip.MustParseAddrPort("10.0.0.1:8080")}}})

			x, to := &unanswered{}, Destination{Dependency: d, Endpoint: upstream.Endpoint{Host: "10.96.0.9", Port: 80}, Captured: true}
			to.Serve(t.Context(), &Call{Request: Request{Kind: Connection, Connected: c.connected}}, x)
			if synctest.Wait(); x.dialled != c.dialled || *refusals != c.refusals {
				t.Errorf("%s went to %s, and led to %d refusals", c.name, x.dialled, *refusals)
			}
		})
	}
}

func TestAnAddressIsNotRefusedWhileAnyRouteHasAFallback(t *testing.T) {
	for fallback, want := range map[agentconfig.Fallback]int{{}: 1, {Static: &agentconfig.Static{}}: 0} {
		synctest.Test(t, func(t *testing.T) {
			d, refusals := countingRefusals(t, agentconfig.Dependency{
				Name: "pay", Breaker: agentconfig.Breaker{Breaker: rule.Breaker{Disabled: true}}, Bulkhead: rule.Bulkhead{MaxConcurrent: 1},
				Target: agentconfig.Target{Addresses: []netip.Addr{netip.MustParseAddr("10.96.0.9"), netip.MustParseAddr("fd00::9")}},
				Routes: []agentconfig.Route{{Name: "charge", Match: agentconfig.Match{PathPrefix: "/charges"}, Rules: agentconfig.Rules{Fallback: fallback}}},
			})

			to := Destination{Dependency: d, Endpoint: upstream.Endpoint{Host: "10.96.0.9", Port: 80}, Captured: true}
			to.Serve(t.Context(), &Call{Request: Request{Method: "GET", Target: "/balance"}}, &unanswered{})
			if synctest.Wait(); *refusals != want {
				t.Errorf("with %+v on another route: %d refusals", fallback, *refusals)
			}
		})
	}
}

// The app would be refused with no agent, and Observe uses no fallback.
func TestObserveRefusesACapturedAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		spec := agentconfig.Dependency{
			Name: "db", TCP: true, Breaker: agentconfig.Breaker{Breaker: rule.Breaker{Disabled: true}},
			Rules: agentconfig.Rules{Fallback: agentconfig.Fallback{Failover: &agentconfig.Target{Host: "10.96.0.10", Port: 80}}},
		}
		d, refusals := countingRefusals(t, spec)
		d.Configure(spec, true)

		to := Destination{Dependency: d, Endpoint: upstream.Endpoint{Host: "10.96.0.9", Port: 80}, Captured: true}
		to.Serve(t.Context(), &Call{Request: Request{Kind: Connection}}, &unanswered{})
		synctest.Wait()
		rig.Equal(t, "refusals", *refusals, 1)
	})
}

// connected is an exchange whose dial succeeds.
type connected struct {
	Exchange
	delivered bool
}

func (x *connected) Send(context.Context, *Attempt) (Reply, outcome.Result) {
	return x, outcome.Result{}
}

func (x *connected) Deliver(header.List) { x.delivered = true }
func (*connected) SetAside()             {}
func (*connected) Close()                {}
func (*connected) Answer(*Answer)        {}

// A headless Service has gone from two pods to one, and the app tries the old address once.
func TestTheAgentsOwnDialsAreNotCalls(t *testing.T) {
	for _, strategy := range []rule.Strategy{rule.Adaptive, rule.Classic} {
		t.Run(string(strategy), func(t *testing.T) {
			t.Parallel()
			_, port := rig.Listen(t, 0)
			live, gone := netip.MustParseAddrPort(port.Addr()), netip.MustParseAddrPort("127.0.0.2:"+port.String())
			// More than open a breaker of either strategy.
			const failedDials = 25
			dials, refused := make(chan netip.AddrPort, 1000), make(chan netip.AddrPort, 1000)
			d := New(&Environment{
				Lifetime: t.Context(), Metrics: metrics.NewRegistry(nil), Log: slog.New(slog.DiscardHandler), Changed: func() {},
				Refuse: func(addr netip.AddrPort) func() { refused <- addr; return func() {} },
				Dialer: &upstream.Dialer{
					Resolver: resolve.New(func(context.Context, string) ([]netip.Addr, error) { return []netip.Addr{live.Addr()}, nil }),
					Own:      func(addr netip.AddrPort) bool { dials <- addr; return false },
				},
			}, "shop", agentconfig.Dependency{
				Name: "redis", TCP: true, Target: agentconfig.Target{Host: "redis.test", Port: live.Port(), Resolve: agentconfig.ResolveOwn},
				Breaker: agentconfig.Breaker{Breaker: rule.DefaultBreaker(strategy)}, Bulkhead: rule.DefaultBulkhead(),
			}, false)
			connect := func(addr netip.AddrPort, x Exchange) {
				to := Destination{Dependency: d, Endpoint: upstream.Endpoint{Host: addr.Addr().String(), Port: addr.Port()}, Captured: true}
				to.Serve(t.Context(), &Call{Request: Request{Kind: Connection}}, x)
			}

			connect(gone, &unanswered{})
			for range failedDials {
				rig.Equal(t, "the address dialled", rig.Receive(t, "a dial in the background", dials), gone)
			}
			x := &connected{}
			connect(live, x)
			rig.Equal(t, "whether the live pod was reached", x.delivered, true)
			rig.Equal(t, "the address refused", rig.Receive(t, "a refusal", refused), gone)
			rig.Equal(t, "further refusals", len(refused), 0)

			state := d.State()
			if state.Breaker != agentconfig.BreakerHalfOpen || len(state.Breakers) != 1 || state.Breakers[0].Address != "127.0.0.2" {
				t.Errorf("the state does not name just the old address: %+v", state)
			}
		})
	}
}
