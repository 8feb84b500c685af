package render_test

import (
	"cmp"
	"fmt"
	"testing"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/render"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

// strategies renders what three layers write of a breaker, and returns the strategy of
// the dependency and of its route. A route that writes nothing has none.
func strategies(t *testing.T, defaults, own, route string) string {
	t.Helper()
	if route != "" {
		route = "circuitBreaker: {" + route + "}"
	}
	dep := dependency(t, "circuitBreaker: {"+defaults+"}", "circuitBreaker: {"+own+"}, routes: [{name: r, "+route+"}]")
	name := func(b *agentconfig.Breaker) string {
		switch {
		case b == nil:
			return "none"
		case b.FleetQuorumPercent > 0:
			return "Fleet" + string(b.Strategy)
		}
		return string(cmp.Or(b.Strategy, rule.Classic))
	}
	return name(&dep.Breaker) + " " + name(dep.Routes[0].Breaker)
}

func TestATextbookFieldMakesItsLayerAndThoseBelowClassic(t *testing.T) {
	for field, strategy := range map[string]string{
		"openDuration: 5s":       "Classic",
		"maxOpenDuration: 1m":    "Classic",
		"halfOpenProbes: 3":      "Classic",
		"successThreshold: 3":    "Classic",
		"consecutiveFailures: 5": "Classic",
		"strategy: Classic":      "Classic",

		"failureRatePercent: 10":    "Adaptive",
		"minimumCalls: 5":           "Adaptive",
		"window: 1m":                "Adaptive",
		"slowCallDuration: 1s":      "Adaptive",
		"slowCallRatePercent: 10":   "Adaptive",
		"failureStatusCodes: [409]": "Adaptive",
		"failureGrpcCodes: []":      "Adaptive",
		"disabled: false":           "Adaptive",
	} {
		const other = "window: 2s"
		expect(t, field+" in defaults", strategies(t, field, "", other), strategy+" "+strategy)
		expect(t, field+" on the dependency", strategies(t, "", field, ""), strategy+" none")
		expect(t, field+" on the route", strategies(t, "", "", field), "Adaptive "+strategy)
	}
}

func TestTheNearerLayerPicksTheStrategy(t *testing.T) {
	for _, c := range []struct{ defaults, own, route, want string }{
		{"", "scope: Fleet", "window: 2s", "Fleet Classic"},
		{"", "scope: Pod", "", "Adaptive none"},
		{"scope: Fleet", "scope: Pod", "", "Classic none"},
		{"scope: Fleet", "strategy: Adaptive", "", "Adaptive none"},
		{"scope: Fleet", "", "strategy: Adaptive", "Fleet Adaptive"},
		{"strategy: Adaptive", "scope: Fleet", "", "Fleet none"},
		{"openDuration: 5s", "strategy: Adaptive", "halfOpenProbes: 1", "Adaptive Classic"},
		{"strategy: Adaptive", "openDuration: 5s", "strategy: Adaptive", "Classic Adaptive"},
		// Both strategies have consecutiveFailures, so it does not overrule a written one.
		{"strategy: Adaptive", "consecutiveFailures: 3", "consecutiveFailures: 4", "Adaptive Adaptive"},
		{"consecutiveFailures: 3", "strategy: Adaptive", "", "Adaptive none"},
	} {
		expect(t, fmt.Sprintf("%q", c), strategies(t, c.defaults, c.own, c.route), c.want)
	}
}

func TestARoutesBreakerInheritsWhatWasWrittenAndHasItsOwnStrategysDefaults(t *testing.T) {
	dep := dependency(t, "circuitBreaker: {window: 1m}", "tier: Critical, circuitBreaker: {failureStatusCodes: [500]}, routes: [{name: r, circuitBreaker: {openDuration: 5s}}]")
	expect(t, "the route's", dep.Routes[0].Breaker,
		"{failureRatePercent:30 minimumCalls:20 window:1m0s consecutiveFailures:5 slowCallRatePercent:80 openDuration:5s halfOpenProbes:3 successThreshold:3 failureStatusCodes:[500]}")
}

func TestRouteOverrides(t *testing.T) {
	const open, expired = "Open until 2030-01-01T13:00:00Z", "Open until 2030-01-01T11:00:00Z"
	for _, c := range []struct{ name, value, want string }{
		{"a.r", open, "[a/r] [Overridden]"},
		{"a.r", expired, "[] []"},
		{"a.typo", open, "[] [InvalidOverride]"},
		{"a.b", open, "[a.b] [Overridden]"}, // the dependency, and not route b of a
		{"all", open, "[a a.b] [Overridden]"},
	} {
		policy, env := mustRead(t, "", "{name: a, host: a, port: 1, routes: [{name: r}, {name: b}]}, {name: a.b, host: b, port: 1}")
		plain := mustRender(t, policy, env).Policy
		policy.Annotations = map[string]string{v1alpha1.OverridePrefix + c.name: c.value}
		result := mustRender(t, policy, env)
		var subjects, reasons []string
		for _, dep := range result.Policy.Dependencies {
			if dep.Override != nil {
				subjects = append(subjects, dep.Name)
			}
			for _, route := range dep.Routes {
				if route.Override != nil {
					subjects = append(subjects, dep.Name+"/"+route.Name)
				}
			}
		}
		for _, warning := range result.Warnings {
			reasons = append(reasons, warning.Reason)
		}
		expect(t, c.name, fmt.Sprint(subjects, reasons), c.want)

		reissued, err := render.Reissue(plain, policy, render.Environment{Now: now})
		if err != nil || reissued.Policy.Revision != result.Policy.Revision || plain.Dependencies[0].Routes[0].Override != nil {
			t.Errorf("%s: reissuing differs from rendering, or changed its argument (error %v)", c.name, err)
		}
	}
}
