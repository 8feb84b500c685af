package dependency

import (
	"errors"
	"log/slog"
	"net/netip"
	"testing"
	"testing/synctest"

	"github.com/breakwater-dev/breakwater/internal/agent/metrics"
	"github.com/breakwater-dev/breakwater/internal/agent/upstream"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/outcome"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

// unanswered is an exchange whose dial fails.
type unanswered struct {
	Exchange
	dialled string
}

func (x *unanswered) Attempt(_ *executor.Call, to upstream.Endpoint, _ int64) outcome.Result {
	x.dialled = to.String()
	return outcome.DialFailed(errors.New("refused"))
}

func (*unanswered) Answer(*Answer) {}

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
				Routes: []agentconfig.Route{{Name: "charge", PathPrefix: "/charges", Rules: agentconfig.Rules{Fallback: fallback}}},
			})

			to := Destination{Dependency: d, Endpoint: upstream.Endpoint{Host: "10.96.0.9", Port: 80}, Captured: true}
			to.Serve(t.Context(), &Call{Request: Request{Method: "GET", Target: "/balance"}}, &unanswered{})
			if synctest.Wait(); *refusals != want {
				t.Errorf("with %+v on another route: %d refusals", fallback, *refusals)
			}
		})
	}
}
