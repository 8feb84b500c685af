package agent_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/test/rig"
)

func forAnHour(state string) string { return overrideUntil(state, time.Now().Add(time.Hour)) }

func overrideUntil(state string, end time.Time) string {
	return state + " until " + end.UTC().Format(time.RFC3339)
}

func override(a *rig.Agent, annotation string) {
	policy := a.Policy()
	policy.Override = annotation
	a.Reload(policy)
}

func TestOverrideOpenRejectsUntilItExpires(t *testing.T) {
	t.Parallel()
	up := rig.Serve(t, healthy)
	a := rig.Protect(t, up.Port)
	c := a.Caller(rig.HTTP1)

	end := time.Now().Add(soon).Truncate(time.Second)
	override(a, overrideUntil("Open", end))
	c.Get("/").WantFailure(rig.CircuitOpen, rig.NotSent)
	a.AwaitBreaker(open)
	up.WantCalls(0)

	a.AwaitBreaker(closed) // by the agent's own clock, with no traffic and no reload
	if early := time.Until(end); early > 0 {
		t.Errorf("the override ended %s early", early)
	}
	c.Get("/").WantStatus(200)
}

func TestOverrideClosedLetsCallsThroughAndKeepsOtherRules(t *testing.T) {
	t.Parallel()
	a := rig.Protect(t, rig.Serve(t, statusFromPath).Port, quickRetry, hairTrigger)
	c := a.Caller(rig.HTTP1)
	trip(t, a, c)

	override(a, forAnHour("Closed"))
	for range 3 {
		c.Get("/503").WantStatus(503).WantHeader(attempts, "3")
		c.Get("/200").WantStatus(200)
	}
	a.AwaitBreaker(closed)
}

func TestOverrideBypassSwitchesEveryRuleOff(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := serveDesk(t)
		a := rig.Protect(t, up.Port, oneAtATime, hairTrigger, "timeouts: {total: 200ms}", fallback(staticItems))
		c := a.Caller(protocol)
		c.Get("/500").WantHeader(degraded, "static")
		a.AwaitBreaker(open)

		override(a, forAnHour("Bypass"))
		slow, request := up.hold(c)
		wantUnmarked(t, c.Get("/503").WantStatus(503))
		time.Sleep(400 * ms)
		request.answer(healthy)
		slow.Answer().WantBody("ok")
		a.AwaitEnforcement(agentconfig.EnforcementNone)

		override(a, "")
		c.Get("/500").WantHeader(degraded, "static")
	})
}

const reportOverride = rig.DependencyName + ".report"

func overrideEach(a *rig.Agent, annotations map[string]string) {
	policy := a.Policy()
	policy.Overrides = annotations
	a.Reload(policy)
}

// expire brings the end of the route's override near, and waits until ended finds it over.
// There is no reload after that end.
func expire(t *testing.T, a *rig.Agent, state string, ended func() bool) {
	t.Helper()
	end := time.Now().Add(5 * time.Second).Truncate(time.Second)
	annotations := maps.Clone(a.Policy().Overrides)
	annotations[reportOverride] = overrideUntil(state, end)
	overrideEach(a, annotations)
	rig.Eventually(t, func() error {
		if !ended() {
			return fmt.Errorf("the route is still held %s", state)
		}
		return nil
	})
	if early := time.Until(end); early > 0 {
		t.Errorf("the override ended %s early", early)
	}
}

func TestRouteOverrideOpenRejectsOnlyItsRouteUntilItExpires(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := rig.Serve(t, healthy)
		a := rig.Protect(t, up.Port, reportRoute("idempotent: true"))
		c := a.Caller(protocol)

		overrideEach(a, map[string]string{reportOverride: forAnHour("Open")})
		c.Get("/report").WantFailure(rig.CircuitOpen, rig.NotSent)
		c.Get("/pay").WantStatus(200)
		awaitTripped(a, "Open report")
		up.WantCalls(1)

		expire(t, a, "Open", func() bool { return a.Dependency().Breaker == closed })
		c.Get("/report").WantStatus(200)
	})
}

func TestRouteOverrideClosedPassesItsDependencysOpenBreakerUntilItExpires(t *testing.T) {
	t.Parallel()
	a := rig.Protect(t, rig.Serve(t, statusFromEnd).Port, quickRetry, hairTrigger, reportRoute("idempotent: true"))
	c := a.Caller(rig.HTTP1)
	trip(t, a, c)

	overrideEach(a, map[string]string{reportOverride: forAnHour("Closed")})
	for range 3 {
		c.Post("/report/503").WantStatus(503).WantHeader(attempts, "3")
		c.Post("/report/200").WantStatus(200)
	}
	c.Get("/pay/200").WantFailure(rig.CircuitOpen, rig.NotSent)

	expire(t, a, "Closed", func() bool { return c.Get("/report/200").Status == rig.CircuitOpen.Status })
}

func TestRouteOverrideClosedEndsTheRejectionOfItsOperation(t *testing.T) {
	t.Parallel()
	a := rig.Protect(t, rig.Serve(t, statusFromEnd).Port, reportRoute("idempotent: true"))
	c := a.Caller(rig.HTTP1)
	untilRejected(t, func() *rig.Answer { return c.Get("/report/500") })

	overrideEach(a, map[string]string{reportOverride: forAnHour("Closed")})
	for range 50 {
		c.Get("/report/500").WantStatus(500)
	}
	awaitTripped(a)
	a.AwaitBreaker(closed)
}

func TestRouteOverrideBypassSwitchesOnlyItsRoutesRulesOff(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		a := rig.Protect(t, rig.Serve(t, statusFromEnd).Port, quickRetry, fallback(staticItems), reportRoute("idempotent: true"))
		c := a.Caller(protocol)

		overrideEach(a, map[string]string{reportOverride: forAnHour("Bypass")})
		for range 30 {
			wantUnmarked(t, c.Get("/report/503").WantStatus(503))
		}
		c.Get("/pay/503").WantHeader(attempts, "3").WantHeader(degraded, "static")
		a.AwaitEnforcement(agentconfig.EnforcementRequests)

		expire(t, a, "Bypass", func() bool { return c.Get("/report/503").Header.Get(degraded) == "static" })
	})
}

func TestTheNarrowestOverrideWins(t *testing.T) {
	t.Parallel()
	a := rig.Protect(t, rig.Serve(t, healthy).Port, "routes:",
		"- {name: report, match: {pathPrefix: /report}}",
		"- {name: own, match: {pathPrefix: /own}, circuitBreaker: {strategy: Classic}}")
	c := a.Caller(rig.HTTP1)
	for _, tc := range []struct {
		all, dependency, route string
		rejected               []string
	}{
		{"Open", "", "", []string{"/report", "/own", "/pay"}},
		{"Open", "", "Closed", []string{"/own", "/pay"}},
		{"Closed", "Open", "Bypass", []string{"/own", "/pay"}},
		{"Open", "Bypass", "Open", []string{"/report"}},
		{"", "Closed", "Open", []string{"/report"}},
		{"", "", "", nil},
	} {
		annotations := map[string]string{}
		for subject, state := range map[string]string{"all": tc.all, rig.DependencyName: tc.dependency, reportOverride: tc.route} {
			if state != "" {
				annotations[subject] = forAnHour(state)
			}
		}
		overrideEach(a, annotations)
		for _, path := range []string{"/report", "/own", "/pay"} {
			rig.Equal(t, fmt.Sprint(path, " is rejected under ", annotations), c.Get(path).Status != 200, slices.Contains(tc.rejected, path))
		}
	}
}

func TestRouteFollowsItsDependencysOverrideOnceItsOwnExpires(t *testing.T) {
	t.Parallel()
	a := rig.Protect(t, rig.Serve(t, healthy).Port, reportRoute("idempotent: true"))
	c := a.Caller(rig.HTTP1)
	overrideEach(a, map[string]string{rig.DependencyName: forAnHour("Open"), reportOverride: forAnHour("Closed")})
	c.Get("/report").WantStatus(200)
	expire(t, a, "Closed", func() bool { return c.Get("/report").Status == rig.CircuitOpen.Status })
}
