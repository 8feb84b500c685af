package agent_test

import (
	"fmt"
	"net/http"
	"path"
	"strconv"
	"strings"
	"testing"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// statusFromEnd answers /report/503 with 503.
func statusFromEnd(w http.ResponseWriter, r *http.Request) {
	status, _ := strconv.Atoi(path.Base(r.URL.Path))
	reply(status, http.StatusText(status))(w, r)
}

// reportRoute returns the route "report", with further fields.
func reportRoute(fields string) string {
	return fmt.Sprintf("routes: [{name: report, match: {pathPrefix: /report}, %s}]", fields)
}

func TestClassicRouteUnderAnAdaptiveDependency(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		a := rig.Protect(t, rig.Serve(t, statusFromEnd).Port, reportRoute("circuitBreaker: {consecutiveFailures: 2, openDuration: 10m}"))
		c := a.Caller(protocol)
		for range 10 {
			c.Get("/pay/500").WantStatus(500)
		}
		c.Get("/report/500").WantStatus(500)
		c.Post("/report/500").WantStatus(500)

		c.Get("/report/200").WantFailure(rig.CircuitOpen, rig.NotSent)
		c.Get("/pay/200").WantStatus(200)
		awaitTripped(a, "Open report")
		a.AwaitBreaker(halfOpen)
		a.AwaitMetric(tripped+`{operation="report",state="Open"}`, 1)
		a.AwaitLog(`"operation":"report"`, "2 consecutive failures")
	})
}

func TestAdaptiveRouteUnderAClassicDependency(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		a := rig.Protect(t, rig.Serve(t, statusFromEnd).Port, "circuitBreaker: {openDuration: 10m}", reportRoute("circuitBreaker: {strategy: Adaptive}"))
		c := a.Caller(protocol)
		for range 19 {
			c.Get("/report/500").WantStatus(500)
		}
		untilRejected(t, func() *rig.Answer { return c.Get("/report/500") })
		awaitTripped(a, "Open report")

		for range 5 {
			c.Get("/pay/500").WantStatus(500)
		}
		c.Get("/pay/200").WantFailure(rig.CircuitOpen, rig.NotSent)
		// The route waits neither for the dependency's breaker nor for its ten minutes.
		untilAdmitted(t, func() *rig.Answer { return c.Get("/report/200") }).WantStatus(200)
	})
}

func TestRouteWithNoBreakerIsSparedItsDependencys(t *testing.T) {
	t.Parallel()
	a := rig.Protect(t, rig.Serve(t, statusFromEnd).Port, hairTrigger, reportRoute("circuitBreaker: {disabled: true}"))
	c := a.Caller(rig.HTTP1)
	for range 30 {
		c.Get("/report/500").WantStatus(500)
	}
	c.Get("/pay/500").WantStatus(500)
	a.AwaitBreaker(open)
	c.Get("/report/200").WantStatus(200)
}

func TestRouteHasFailureStatusCodesOfItsOwn(t *testing.T) {
	t.Parallel()
	a := rig.Protect(t, rig.Serve(t, statusFromEnd).Port, hairTrigger, reportRoute("circuitBreaker: {failureStatusCodes: [409]}"))
	c := a.Caller(rig.HTTP1)
	c.Get("/report/500").WantStatus(500)
	c.Get("/pay/409").WantStatus(409)
	c.Get("/report/409").WantStatus(409)

	c.Get("/report/200").WantFailure(rig.CircuitOpen, rig.NotSent)
	c.Get("/pay/200").WantStatus(200)
	a.AwaitMetric(failures, 1)
}

func TestRoutesBreakerOutlivesEditsAndEndsWithItsRoute(t *testing.T) {
	t.Parallel()
	route := reportRoute("circuitBreaker: {consecutiveFailures: 2, openDuration: 10m}")
	a := rig.Protect(t, rig.Serve(t, statusFromEnd).Port, route)
	c := a.Caller(rig.HTTP1)
	c.Get("/report/500").WantStatus(500)
	a.SetRules(route, noRetry)
	c.Get("/report/500").WantStatus(500)
	a.SetRules(reportRoute("circuitBreaker: {consecutiveFailures: 9, openDuration: 20m}"), classic)
	c.Get("/report/200").WantFailure(rig.CircuitOpen, rig.NotSent)

	a.SetRules(reportRoute("idempotent: true"))
	c.Get("/report/200").WantStatus(200)
	a.AwaitBreaker(closed)

	a.SetRules()
	a.AwaitMetric(transitions+`{operation="report"}`, 0)
}

func TestOperationIsNoLongerReportedOnceAnEditTakesItsCallsElsewhere(t *testing.T) {
	t.Parallel()
	const (
		noRoute = "routes: []"
		service = "routes: [{name: all, match: {pathPrefix: /shop.Payments}}]"
	)
	shared := reportRoute("idempotent: true")
	get := func(c *rig.Caller) *rig.Answer { return c.Get("/report/7") }
	grpc := func(c *rig.Caller) *rig.Answer { return callGRPC(c) }
	for _, tc := range []struct {
		name, before, after string
		call                func(*rig.Caller) *rig.Answer
		stillOpen           []string
	}{
		{"its route is removed", shared, noRoute, get, nil},
		{"its route gets breakers", shared, reportRoute("circuitBreaker: {window: 1m}"), get, nil},
		{"it gets a route", noRoute, shared, get, nil},
		{"its route is edited", shared, reportRoute("retry: {maxAttempts: 2}"), get, []string{"Open report"}},
		{"a method gets a route", noRoute, idempotentGRPC, grpc, nil},
		{"a method's service gets a route", noRoute, service, grpc, []string{"Open " + grpcMethod}},
		{"a method's service gets breakers", service, strings.Replace(service, "name:", classic+", name:", 1), grpc, nil},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			a := rig.Protect(t, rig.Serve(t, reply(500, "")).Port, tc.before)
			c := a.Caller(rig.H2C)
			untilRejected(t, func() *rig.Answer { return tc.call(c) })
			a.SetRules(tc.after)
			awaitTripped(a, tc.stillOpen...)
		})
	}
}

func TestCallsThatOutliveTheirRouteOpenNothing(t *testing.T) {
	t.Parallel()
	up := serveDesk(t)
	a := rig.Protect(t, up.Port, patient, reportRoute("idempotent: true"))
	c := a.Caller(rig.HTTP1)
	calls := holdThreeCalls(up, c, "/report")
	a.SetRules(patient)
	giveUpLate(calls)
	a.AwaitMetric(slotsInUse, 0)
	a.AwaitMetric(transitions, 0)
}
