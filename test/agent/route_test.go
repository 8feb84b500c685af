package agent_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/breakwater-dev/breakwater/test/rig"
)

func TestFirstMatchingRouteWins(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		a := rig.Protect(t, rig.Serve(t, unlessAskedWell(unavailable)).Port, quickRetry, noBreaker, "routes:",
			"- {name: head, match: {pathPrefix: /v1, methods: [HEAD]}, retry: {maxAttempts: 5}}",
			"- {name: v1, match: {pathPrefix: /v1}, retry: {maxAttempts: 2}}",
			"- {name: shadowed, match: {pathPrefix: /v1/deep}, retry: {maxAttempts: 4}}")
		c := a.Caller(protocol)

		c.Send("HEAD", "/v1/a", "").WantHeader(attempts, "5")
		for _, path := range []string{"/v1", "/v1?next=/", "/v1/deep"} {
			c.Get(path).WantHeader(attempts, "2")
			c.Get(path, askWell).WantStatus(200)
		}
		for _, path := range []string{"/v10", "/?next=/v1"} {
			c.Get(path).WantHeader(attempts, "3")
		}
		for route, calls := range map[string]int{"head": 1, "v1": 3, "shadowed": 0, "": 2} {
			a.AwaitMetric(fmt.Sprintf(`breakwater_calls_total{route=%q,outcome="failure"}`, route), calls)
		}
	})
}

func TestARouteMayMatchAWholePathHeadersAndTheQuery(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		c := rig.Protect(t, rig.Serve(t, unavailable).Port, "retry: {maxAttempts: 2, initialDelay: 1ms}", noBreaker, "routes:",
			"- {name: path, match: {path: '/a/{id}/b'}, retry: {maxAttempts: 3}}",
			"- {name: header, match: {headers: [{name: X-Tier, value: gold}, {name: Host}]}, retry: {maxAttempts: 4}}",
			"- {name: query, match: {query: [{name: dry}]}, retry: {maxAttempts: 5}}").Caller(protocol)
		c.Get("/a/1%2F2/%62").WantHeader(attempts, "3")
		c.Get("/a/1/b/c", "X-Tier: tin").WantHeader(attempts, "2")
		c.Get("/", "X-Tier: gold").WantHeader(attempts, "4")
		c.Get("/?a=1&dry").WantHeader(attempts, "5")
	})
}

// A server resolves /quote/../charge to /charge, which nobody called idempotent.
func TestDotSegmentsDoNotBorrowARoutesOptIn(t *testing.T) {
	t.Parallel()
	up := rig.Serve(t, unavailable)
	c := rig.Protect(t, up.Port, "routes: [{name: quote, match: {pathPrefix: /quote}, idempotent: true}]").Caller(rig.HTTP1)
	for _, path := range []string{"/quote/../charge", "/quote/%2e%2E/charge"} {
		c.Post(path).WantStatus(503).WantHeader(retrySkipped, "not-idempotent")
	}
	up.WantCalls(2)
}

func TestRouteOverridesItsDependencyFieldByField(t *testing.T) {
	t.Parallel()
	policy := rig.PolicyFor(t, rig.Serve(t, hang).Port, "timeouts: {response: 1m, total: 1m}",
		"routes: [{name: quick, match: {pathPrefix: /quick}, timeouts: {response: 100ms}}]")
	policy.Spec = []string{"defaults: {retry: {maxAttempts: 2}}"}
	rig.Start(t, policy).Caller(rig.HTTP1).
		Get("/quick").WantFailure(rig.Timeout, rig.MaybeSent).WantHeader(attempts, "2").WantTook(200*ms, soon)
}

func TestMetricsAreLabelledByNameAndNeverByPath(t *testing.T) {
	t.Parallel()
	a := rig.Protect(t, rig.Serve(t, healthy).Port, "bulkhead: {maxConcurrent: 7}", "routes: [{name: users, match: {pathPrefix: /u}}]")
	a.Caller(rig.HTTP1).Get("/u/alice").WantStatus(200)

	const dependency = `policy="checkout",dependency="payments"`
	a.AwaitMetric(`breakwater_calls_total{`+dependency+`,route="users",outcome="success"}`, 1)
	a.AwaitMetric(`breakwater_call_duration_seconds_count{`+dependency+`,route="users"}`, 1)
	a.AwaitMetric(`breakwater_bulkhead_limit{`+dependency+`}`, 7)
	a.AwaitMetric(fmt.Sprintf(`breakwater_config_info{policy="checkout",revision=%q}`, a.State().Policies[0].Revision), 1)

	admin := rig.NewCaller(t, rig.Port(a.Admin), rig.HTTP1)
	if strings.Contains(admin.Get("/metrics").WantStatus(200).Body, "alice") {
		t.Error("the metrics hold a request's path")
	}
}

func TestAdminPortIsReadOnly(t *testing.T) {
	t.Parallel()
	admin := rig.NewCaller(t, rig.Port(rig.Protect(t, rig.FreePort(t)).Admin), rig.HTTP1)
	for _, path := range []string{"/healthz", "/readyz", "/metrics", "/state"} {
		admin.Get(path).WantStatus(200)
		admin.Post(path).WantStatus(405)
	}
	admin.Get("/debug/pprof/").WantStatus(404)
}
