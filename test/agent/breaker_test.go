package agent_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/test/rig"
)

const (
	closed   = agentconfig.BreakerClosed
	halfOpen = agentconfig.BreakerHalfOpen
	open     = agentconfig.BreakerOpen
)

// callEach wants a call for each status to reach an upstream that serves statusFromPath.
func callEach(t *testing.T, c *rig.Caller, rounds int, statuses ...int) {
	t.Helper()
	for range rounds {
		for _, status := range statuses {
			c.Get(fmt.Sprint("/", status)).WantStatus(status)
		}
	}
}

// istio#12583
func TestFiveFailedCallsOpenAClassicBreaker(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := rig.Serve(t, unavailable)
		a := rig.Protect(t, up.Port, quickRetry, classic)
		c := a.Caller(protocol)

		for i := range 5 { // calls count, not their attempts, and whatever their operation
			c.Get(fmt.Sprint("/page", i)).WantStatus(503).WantBody("unavailable").WantHeader("Breakwater-Sent", "")
		}
		a.AwaitBreaker(open)
		answer := c.Get("/").WantFailure(rig.CircuitOpen, rig.NotSent).WantHeader("Retry-After", "")
		var problem struct{ RetryAfter int }
		rig.Check(t, json.Unmarshal([]byte(answer.Body), &problem))
		if problem.RetryAfter < 1 || problem.RetryAfter > 30 {
			t.Errorf("the body does not give the rest of 30 s: %s", answer.Body)
		}
		up.WantCalls(15)

		state := a.Dependency()
		if state.Reason == "" || state.Since.IsZero() {
			t.Errorf("the state does not say why and since when: %+v", state)
		}
		a.AwaitLog(`"INFO"`, rig.DependencyName, "open", "reason")
		a.AwaitMetric("breakwater_breaker_state", 2)
		a.AwaitMetric(failures, 5)
		a.AwaitMetric(rejected, 1)
		a.AwaitMetric(`breakwater_rejections_total{error="circuit-open"}`, 1)
	})
}

// dapr#6428
func TestCallersMistakesDoNotCountAgainstTheDependency(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := rig.Serve(t, statusFromPath)
		a := rig.Protect(t, up.Port)
		c := a.Caller(protocol)
		for range 50 {
			c.Get("/404").WantStatus(404).WantBody("Not Found")
		}
		up.WantCalls(50)
		a.AwaitMetric(successes, 50)
		a.AwaitMetric(transitions, 0)
	})
}

func TestStatusesAreJudgedAsDocumented(t *testing.T) {
	t.Parallel()
	a := rig.Protect(t, rig.Serve(t, statusFromPath).Port, noRetry, noBreaker)
	c := a.Caller(rig.HTTP1)

	callEach(t, c, 1, 500, 502, 503, 504, 599)
	a.AwaitMetric(failures, 5)
	callEach(t, c, 1, 429)
	a.AwaitMetric(neutrals, 1)
	callEach(t, c, 1, 204, 302, 400, 501)
	a.AwaitMetric(successes, 4)
}

func TestFailureStatusCodesReplaceTheBuiltInOnes(t *testing.T) {
	t.Parallel()
	a := rig.Protect(t, rig.Serve(t, statusFromPath).Port, noRetry, "circuitBreaker: {consecutiveFailures: 1, failureStatusCodes: [409]}")
	callEach(t, a.Caller(rig.HTTP1), 1, 500, 503, 409)
	a.AwaitBreaker(open)
}

func TestBreakerTripsAtItsTiersFailureRate(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		name, tier, strategy string
		pattern              []int
		want                 agentconfig.BreakerState
	}{
		{"half fail", "Standard", "Classic", []int{200, 500}, open},
		{"half fail", "Standard", "Adaptive", []int{200, 500}, halfOpen},
		{"two in five fail", "Standard", "Classic", []int{200, 200, 200, 500, 500}, closed},
		{"two in five fail", "Standard", "Adaptive", []int{200, 200, 200, 500, 500}, closed},
		{"two in five fail on a critical one", "Critical", "Classic", []int{200, 200, 200, 500, 500}, open},
		{"two in five fail on a critical one", "Critical", "Adaptive", []int{200, 200, 200, 500, 500}, halfOpen},
	} {
		t.Run(tc.strategy+" "+tc.name, func(t *testing.T) {
			t.Parallel()
			a := rig.Protect(t, rig.Serve(t, statusFromPath).Port, "tier: "+tc.tier, "circuitBreaker: {window: 5m, strategy: "+tc.strategy+"}")
			// All of minimumCalls must get through before the rate counts.
			callEach(t, a.Caller(rig.HTTP1), 20/len(tc.pattern), tc.pattern...)
			a.AwaitMetric("breakwater_calls_total", 20)
			a.AwaitBreaker(tc.want)
		})
	}
}

func TestRunOfFailuresInBusyTrafficCountsOnlyIfAskedFor(t *testing.T) {
	t.Parallel()
	a := rig.Protect(t, rig.Serve(t, statusFromPath).Port, "circuitBreaker: {strategy: Classic, window: 5m}")
	c := a.Caller(rig.HTTP1)
	callEach(t, c, 40, 200)
	callEach(t, c, 10, 500)
	callEach(t, c, 1, 200)

	a.SetRules("circuitBreaker: {window: 5m, consecutiveFailures: 5}")
	callEach(t, c, 5, 500)
	a.AwaitBreaker(open)
}

func TestFailuresLeaveTheWindow(t *testing.T) {
	t.Parallel()
	a := rig.Protect(t, rig.Serve(t, statusFromPath).Port, "circuitBreaker: {strategy: Classic, window: 1s, minimumCalls: 4}")
	c := a.Caller(rig.HTTP1)
	callEach(t, c, 3, 500)
	time.Sleep(2 * time.Second)
	callEach(t, c, 1, 200, 200, 200, 500, 200)
	a.AwaitMetric(transitions, 0)
}

func TestSlowCallsOpenTheBreaker(t *testing.T) {
	t.Parallel()
	up := serveDesk(t)
	a := rig.Protect(t, up.Port, "circuitBreaker: {slowCallDuration: 50ms, minimumCalls: 3, window: 5m}")
	c := a.Caller(rig.HTTP1)
	for range 3 {
		call, request := up.hold(c)
		time.Sleep(100 * ms)
		request.answer(healthy)
		call.Answer().WantStatus(200)
	}
	a.AwaitBreaker(open)
}

// resilience4j#682
func TestCallersWhoGiveUpEarlyLeaveNoMark(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := serveDesk(t)
		a := rig.Protect(t, up.Port, "timeouts: {response: 1m, total: 1m}")
		c := a.Caller(protocol)
		for range 20 {
			call, request := up.hold(c)
			call.GiveUp()
			rig.Receive(t, "the attempt to be cancelled", request.Context().Done())
		}
		a.AwaitMetric(neutrals, 20)
		a.AwaitMetric(slotsInUse, 0)
		a.AwaitMetric(retries, 0)
		a.AwaitMetric(transitions, 0)
		up.WantCalls(20)
	})
}

func TestCallerWhoGivesUpOnASlowCallCountsAsAFailure(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := serveDesk(t)
		a := rig.Protect(t, up.Port, "circuitBreaker: {slowCallDuration: 50ms, consecutiveFailures: 1}", "timeouts: {response: 1m, total: 1m}")
		call, _ := up.hold(a.Caller(protocol))
		time.Sleep(100 * ms)
		call.GiveUp()
		a.AwaitBreaker(open)
	})
}

func TestDependenciesFailApart(t *testing.T) {
	t.Parallel()
	sick, well := rig.Serve(t, unavailable), rig.Serve(t, healthy)
	policy := rig.PolicyFor(t, sick.Port, noRetry, hairTrigger)
	policy.Dependencies = append(policy.Dependencies, rig.Dependency{Name: "stock", Port: well.Port, Rules: []string{hairTrigger}})
	a := rig.Start(t, policy)

	a.Caller(rig.HTTP1).Get("/").WantStatus(503)
	a.AwaitBreaker(open)
	// Every way in shares the one breaker.
	a.Caller(rig.H2C).Get("/").WantFailure(rig.CircuitOpen, rig.NotSent)
	a.ProxyCaller(sick.Port).Get("/").WantFailure(rig.CircuitOpen, rig.NotSent)
	a.ProxyCaller(well.Port).Get("/").WantStatus(200)
}
