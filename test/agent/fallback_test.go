package agent_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/breakwater-dev/breakwater/test/rig"
)

const staticItems = `static: {status: 200, headers: {Content-Type: application/json}, body: '{"items":[]}'}`

func failoverTo(port rig.Port) string {
	return fmt.Sprintf("failover: {host: 127.0.0.1, port: %d}", port)
}

func fallback(fields string) string { return "fallback: {" + fields + "}" }

func fallbacks(kind string) string { return `breakwater_fallbacks_total{kind="` + kind + `"}` }

func TestStaticAnswersReadsThatFailOrAreRejected(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := rig.Serve(t, statusFromPath)
		a := rig.Protect(t, up.Port, quickRetry, "circuitBreaker: {consecutiveFailures: 2}", fallback(staticItems))
		c := a.Caller(protocol)

		c.Get("/404").WantStatus(404).WantHeader(degraded, "")
		c.Get("/503").WantStatus(200).WantBody(`{"items":[]}`).WantHeader("Content-Type", "application/json").
			WantHeader(degraded, "static").WantHeader(attempts, "3")
		c.Post("/503").WantStatus(503).WantHeader(degraded, "")

		a.AwaitBreaker(open) // a fallback hides a failure from the caller, not from the breaker
		c.Send("HEAD", "/200", "").WantStatus(200).WantBody("").WantHeader(degraded, "static")
		c.Get("/200").WantBody(`{"items":[]}`)
		c.Post("/200").WantFailure(rig.CircuitOpen, rig.NotSent)
		a.AwaitMetric(fallbacks("static"), 3)
	})
}

func TestStaticOnARouteAnswersWhatTheRouteMatches(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		c := rig.Protect(t, rig.FreePort(t), noRetry, "routes:",
			"- {name: track, match: {pathPrefix: /track, methods: [POST]}, fallback: {static: {status: 202, bodyBase64: AAH/}}}").Caller(protocol)

		c.Post("/track").WantStatus(202).WantBody("\x00\x01\xff").WantHeader(degraded, "static")
		c.Post("/charge").WantFailure(rig.ConnectFailed, rig.NotSent)
	})
}

func TestCriticalDependencyGetsNoMadeUpAnswer(t *testing.T) {
	t.Parallel()
	policy := rig.PolicyFor(t, rig.FreePort(t), "tier: Critical", noRetry, fallback("cache: {}, "+staticItems))
	if _, err := policy.Render(t.Context()); err == nil {
		t.Error("a Critical dependency with a cache and a static answer was rendered")
	}
}

func TestFailoverTakesAWriteOnlyIfItWasNeverSent(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		const size = 2 * rig.MiB
		primary, backup := rig.Serve(t, unavailable), rig.Serve(t, rig.Bulk)
		a := rig.Protect(t, primary.Port, quickRetry, fallback(failoverTo(backup.Port)))
		c := a.Caller(protocol)

		c.Get("/").WantStatus(200).WantHeader(degraded, "failover")
		c.Post("/").WantStatus(503).WantHeader(degraded, "")
		backup.WantCalls(1)

		primary.Close()
		c = a.Caller(protocol) // whose write cannot cross the close
		c.Do(upload(c, "POST", size, true)).WantStatus(200).WantHeader(degraded, "failover").WantBody(rig.Digest(rig.Payload(size)))
		a.AwaitMetric(fallbacks("failover"), 2)
	})
}

func TestFailoverHasItsOwnBreaker(t *testing.T) {
	t.Parallel()
	primary, backup := rig.Serve(t, unavailable), serveChangeable(t, healthy)
	a := rig.Protect(t, primary.Port, noRetry, hairTrigger, fallback(failoverTo(backup.Port)))
	c := a.Caller(rig.HTTP1)

	c.Get("/").WantBody("ok")
	a.AwaitBreaker(open)
	c.Post("/").WantBody("ok").WantHeader(degraded, "failover")

	backup.become(unavailable)
	c.Get("/")
	c.Get("/").WantFailure(rig.CircuitOpen, rig.NotSent)
	primary.WantCalls(1)
	backup.WantCalls(3)
}

func TestFailoverRunsAfterTheTotalTimeout(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		rig.Protect(t, rig.Serve(t, hang).Port, "timeouts: {total: 2s}", fallback(failoverTo(rig.Serve(t, healthy).Port))).
			Caller(protocol).Get("/").WantBody("ok").WantHeader(degraded, "failover")
	})
}

func TestFallbacksRunInOrder(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		primary := rig.Serve(t, inTurn(reply(200, "fresh"), unavailable))
		backup := rig.Serve(t, inTurn(reply(200, "backup", "Cache-Control: no-store"), unavailable))
		c := rig.Protect(t, primary.Port, noRetry, fallback(failoverTo(backup.Port)+", cache: {}, "+staticItems)).Caller(protocol)

		c.Get("/").WantBody("fresh").WantHeader(degraded, "")
		c.Get("/").WantBody("backup").WantHeader(degraded, "failover")
		c.Get("/").WantBody("fresh").WantHeader(degraded, "cache")
		c.Get("/other").WantBody(`{"items":[]}`).WantHeader(degraded, "static")
	})
}

func TestFallbackIsNotAppendedToABodyThatWasCutShort(t *testing.T) {
	t.Parallel()
	up := listen(t)
	caller, server := connect(rig.Protect(t, up.Port, fallback(staticItems)), up, plainGET)
	server.pass(head("HTTP/1.1 200 OK", "Content-Length: 100")+"half", caller)
	server.close()
	caller.wantClosed()
}

func TestRealFailureReturnsWhenNoFallbackCanAnswer(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := rig.Serve(t, reply(http.StatusInternalServerError, "out of disk"))
		rig.Protect(t, up.Port, quickRetry, fallback(failoverTo(rig.FreePort(t))+", cache: {}")).
			Caller(protocol).Get("/").WantStatus(500).WantBody("out of disk").WantHeader(degraded, "")
	})
}
