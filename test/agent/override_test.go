package agent_test

import (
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
