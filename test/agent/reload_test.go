package agent_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/test/rig"
)

// istio#33613
func TestCallsAndStreamsSurviveAnEditAndStillCount(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := serveDesk(t)
		a := rig.Protect(t, up.Port, patient)
		c := a.Caller(protocol)
		go func() { (<-up.arrivals).answer(echoWebSocket) }()
		passMessage := openWebSocket(t, a.Local)
		slow, request := up.hold(c)

		a.SetRules(oneAtATime, "timeouts: {total: 100ms}")
		passMessage()
		c.Get("/200").WantFailure(rig.BulkheadFull, rig.NotSent)

		time.Sleep(200 * ms) // a call keeps the timeouts that it began with
		request.answer(healthy)
		slow.Answer().WantBody("ok")
		a.AwaitMetric(successes, 2)
		a.AwaitMetric("breakwater_config_info", 1)
	})
}

func TestEditTakesEffectWithinASecond(t *testing.T) {
	t.Parallel()
	a := rig.Protect(t, rig.FreePort(t))
	policy := a.Policy()
	// A busy machine may delay any one try, but speeds none up.
	quickest := time.Hour
	for limit := 1; limit < 10 && quickest > time.Second; limit++ {
		policy.Dependencies[0].Rules = []string{fmt.Sprintf("bulkhead: {maxConcurrent: %d}", limit)}
		document, err := policy.Render(t.Context())
		rig.Check(t, err)
		begun := time.Now()
		rig.Check(t, os.WriteFile(a.ConfigFile, document, 0o600)) // in place, as a shell's > does
		a.AwaitMetric("breakwater_bulkhead_limit", limit)
		quickest = min(quickest, time.Since(begun))
	}
	if quickest > time.Second {
		t.Errorf("the quickest reload took %s", quickest)
	}
}

func TestEditKeepsCountsCacheConnectionsAndBreakerState(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := serveChangeable(t, func(w http.ResponseWriter, r *http.Request) { reply(200, r.RemoteAddr)(w, r) })
		rules := func(limit int) []string {
			return []string{noRetry, fallback("cache: {}"), "circuitBreaker: {consecutiveFailures: 2, openDuration: 10m}",
				fmt.Sprintf("bulkhead: {maxConcurrent: %d}", limit)}
		}
		a := rig.Protect(t, up.Port, rules(10)...)
		c := a.Caller(protocol)
		connection := c.Get("/cached").WantStatus(200).Body

		a.SetRules(rules(11)...)
		c.Get("/").WantBody(connection)
		up.become(unavailable)
		c.Post("/").WantStatus(503)

		a.SetRules(rules(12)...)
		c.Post("/").WantStatus(503)
		a.AwaitBreaker(open)

		a.SetRules(rules(13)...)
		c.Post("/").WantFailure(rig.CircuitOpen, rig.NotSent)
		c.Get("/cached").WantBody(connection).WantHeader(degraded, "cache")
		a.AwaitMetric(failures, 2)
	})
}

func TestRaisedLimitAdmitsThoseWhoWait(t *testing.T) {
	t.Parallel()
	up := serveDesk(t)
	a := rig.Protect(t, up.Port, oneWithQueue, patient)
	c := a.Caller(rig.HTTP1)
	up.hold(c)
	waiting := c.BeginGet("/200")
	a.AwaitMetric(queued, 1)

	a.SetRules("bulkhead: {maxConcurrent: 2}", patient)
	waiting.Answer().WantStatus(200)
}

func TestBadDocumentLeavesTheLastGoodOne(t *testing.T) {
	t.Parallel()
	a := rig.Protect(t, rig.Serve(t, unlessAskedWell(unavailable)).Port, "retry: {maxAttempts: 2, initialDelay: 1ms}", noBreaker)
	good, err := os.ReadFile(a.ConfigFile)
	rig.Check(t, err)

	for _, bad := range []string{"", string(good[:len(good)/2]), a.Policy().YAML(), `{"version": 999, "policies": []}`} {
		a.WriteConfig([]byte(bad))
		rig.Eventually(t, func() error {
			if a.State().Error == "" {
				return fmt.Errorf("the agent reports no error for %.100q", bad)
			}
			return nil
		})
		rig.Check(t, a.Admin.Ready())
		a.Caller(rig.HTTP1).Get("/").WantHeader(attempts, "2")
		a.Caller(rig.HTTP1).Get("/", askWell).WantStatus(200)
		a.Reload(a.Policy())
	}
	a.AwaitLog("version", "999")
}

func TestDroppedLocalPortKeepsForwardingWithoutRules(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := rig.Serve(t, statusFromPath)
		a := rig.Protect(t, up.Port, quickRetry, hairTrigger)
		c, original := a.Caller(protocol), a.Policy()
		trip(t, a, c)

		a.Reload(rig.Policy{Dependencies: []rig.Dependency{{Name: "stock", Port: rig.FreePort(t)}}})
		wantUnmarked(t, c.Get("/503").WantStatus(503))
		wantUnmarked(t, a.Caller(protocol).Get("/503").WantStatus(503))
		a.AwaitMetric(`breakwater_calls_total{dependency="payments"}`, 0)

		a.Reload(original)
		a.Caller(protocol).Get("/503").WantHeader(attempts, "3")
	})
}

func TestOpenConnectionsFollowAChangedTarget(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		a := rig.Protect(t, rig.Serve(t, reply(200, "old")).Port)
		c := a.Caller(protocol)
		c.Get("/").WantBody("old")

		policy := a.Policy()
		policy.Dependencies[0].Port = rig.Serve(t, reply(200, "new")).Port
		a.Reload(policy)
		c.Get("/").WantBody("new")
	})
}

func TestLocalPortInUseIsReportedAndHarmsNothingElse(t *testing.T) {
	t.Parallel()
	_, taken := rig.Listen(t, 0)
	up := rig.Serve(t, unavailable)
	a := rig.Start(t, rig.Policy{Dependencies: []rig.Dependency{{Port: up.Port, LocalPort: taken, Rules: []string{quickRetry}}}})

	a.AwaitDependency("a problem that names the port", func(d agentconfig.DependencyState) bool {
		return strings.Contains(d.Problem, taken.String())
	})
	a.ProxyCaller(up.Port).Get("/").WantHeader(attempts, "3")
}
