package agent_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/test/rig"
)

const tripped = "breakwater_breakers_tripped"

// awaitTripped waits until just these operations and addresses are not closed. Each is
// written as "Open GET /report", in the order of /state.
func awaitTripped(a *rig.Agent, want ...string) {
	a.AwaitDependency(fmt.Sprintf("the breakers %q", want), func(d agentconfig.DependencyState) bool {
		return slices.EqualFunc(d.Breakers, want, func(part agentconfig.PartState, want string) bool {
			return fmt.Sprint(part.Breaker, " ", part.Name()) == want
		})
	})
}

// untilRejected repeats a call until a breaker rejects it.
func untilRejected(t *testing.T, call func() *rig.Answer) {
	t.Helper()
	for end := time.Now().Add(rig.Patience); time.Now().Before(end); time.Sleep(ms) {
		if call().Header.Get("Breakwater-Error") == rig.CircuitOpen.Name {
			return
		}
	}
	t.Fatal("no call was rejected")
}

// untilAdmitted repeats a call until no breaker rejects it, and returns that answer.
func untilAdmitted(t *testing.T, call func() *rig.Answer) (answer *rig.Answer) {
	t.Helper()
	rig.Eventually(t, func() error {
		answer = call()
		if answer.Header.Get("Breakwater-Error") == rig.CircuitOpen.Name {
			return fmt.Errorf("calls are still rejected: %s", answer)
		}
		return nil
	})
	return answer
}

// holdThreeCalls begins that many for each path, which the upstream does not answer.
func holdThreeCalls(up *desk, c *rig.Caller, paths ...string) (calls []*rig.Pending) {
	for _, path := range paths {
		for range 3 {
			calls = append(calls, c.BeginGet(path))
			up.next()
		}
	}
	return calls
}

// giveUpLate ends calls once they have waited long enough to count as hangs.
func giveUpLate(calls []*rig.Pending) {
	time.Sleep(1500 * ms)
	for _, call := range calls {
		call.GiveUp()
	}
}

func TestQuickFailuresOpenAnOperationAndOneSuccessEndsThat(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := serveChangeable(t, unavailable)
		a := rig.Protect(t, up.Port, quickRetry)
		c := a.Caller(protocol)
		report := func() *rig.Answer { return c.Get("/report") }

		for range 19 {
			report().WantStatus(503)
		}
		a.AwaitMetric(transitions, 0)
		began := time.Now()
		report().WantStatus(503)
		awaitTripped(a, "Open GET /report")
		a.AwaitBreaker(open) // all that is called fails

		// Probes make one attempt each, at least 100 ms apart.
		before, probes := up.Calls(), 0
		for range 200 {
			answer := report()
			if answer.Header.Get("Breakwater-Error") == "" {
				answer.WantStatus(503).WantHeader(attempts, "")
				probes++
			} else {
				answer.WantFailure(rig.CircuitOpen, rig.NotSent).WantHeader("Retry-After", "")
			}
			time.Sleep(5 * ms)
		}
		up.WantCalls(before + probes)
		if most := int(time.Since(began) / (100 * ms)); probes < 2 || probes > most {
			t.Errorf("%d probes were sent, want 2 to %d", probes, most)
		}

		up.become(healthy)
		untilAdmitted(t, report).WantStatus(200)
		for range 50 {
			report().WantStatus(200)
		}
		a.AwaitBreaker(closed)
		awaitTripped(a)
		for _, state := range []agentconfig.BreakerState{open, halfOpen, closed} {
			a.AwaitMetric(fmt.Sprintf("%s{to=%q}", transitions, state), 1)
			a.AwaitLog(`"operation":"GET /report"`, fmt.Sprintf(`"state":%q`, state), "reason")
		}
		a.AwaitMetric(tripped, 0)
	})
}

func TestPartialFailureIsReportedAndRejectsNothing(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		a := rig.Protect(t, rig.Serve(t, statusFromPath).Port)
		c := a.Caller(protocol)
		callEach(t, c, 10, 200, 500, 500, 500, 500)
		awaitTripped(a, "HalfOpen GET /*")
		a.AwaitBreaker(halfOpen)

		// The operator writes a status for each change of the state, so it must stand still.
		state := fmt.Sprint(a.State())
		for range 80 {
			callEach(t, c, 1, 200, 500, 500, 500, 500)
			time.Sleep(50 * ms)
		}
		rig.Equal(t, "the state", fmt.Sprint(a.State()), state)
		a.AwaitMetric(transitions, 1)
	})
}

func TestTimeoutsOpenAnOperationAndLimitItsCallsAfterwards(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := serveChangeable(t, hang)
		a := rig.Protect(t, up.Port, noRetry, "timeouts: {response: 2s}")
		c := a.Caller(protocol)
		report := func() *rig.Answer { return c.Get("/report") }

		for _, call := range []*rig.Pending{c.BeginGet("/report"), c.BeginGet("/report"), c.BeginGet("/report")} {
			call.Answer().WantFailure(rig.Timeout, rig.MaybeSent)
		}
		awaitTripped(a, "Open GET /report")
		a.AwaitLog("GET /report", "3 calls in a row hung")

		// Of a burst of calls, only the probes wait.
		time.Sleep(500 * ms)
		if waited := countTimeouts(c, "/report", 20); waited == 0 || waited > 4 {
			t.Errorf("%d of 20 calls waited at an open breaker", waited)
		}

		up.become(inTurn(healthy, hang))
		untilAdmitted(t, report).WantStatus(200)
		// The server has stopped again. Only a few calls find that out.
		const burst = 100
		if waited := countTimeouts(c, "/report", burst); waited == 0 || waited > burst/2 {
			t.Errorf("%d of %d calls waited at a half-open breaker", waited, burst)
		}
		awaitTripped(a, "Open GET /report")

		up.become(healthy)
		untilAdmitted(t, report).WantStatus(200)
		a.AwaitBreaker(closed)
	})
}

// countTimeouts makes calls all at once, and counts those that were sent and timed out.
func countTimeouts(c *rig.Caller, path string, calls int) (timeouts int) {
	var pending []*rig.Pending
	for range calls {
		pending = append(pending, c.BeginGet(path))
	}
	for _, call := range pending {
		if answer := call.Answer(); answer.Status == http.StatusGatewayTimeout {
			timeouts++
		} else {
			answer.WantFailure(rig.CircuitOpen, rig.NotSent)
		}
	}
	return timeouts
}

func TestCallersWhoGiveUpLateOpenOnlyTheOperationThatHangs(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := serveDesk(t)
		a := rig.Protect(t, up.Port, patient)
		c := a.Caller(protocol)
		giveUpLate(holdThreeCalls(up, c, "/report"))
		awaitTripped(a, "Open GET /report")

		callEach(t, c, 10, 200)
		a.AwaitBreaker(halfOpen) // only a part of it fails
	})
}

// Rejecting so few calls would free no thread, but it gets them their fallback sooner.
func TestQuietAppsHangingCallsGetTheirFallbackAtOnce(t *testing.T) {
	t.Parallel()
	up := serveDesk(t)
	a := rig.Protect(t, up.Port, noRetry, "timeouts: {response: 3s}", fallback(staticItems))
	c := a.Caller(rig.HTTP1)
	for _, call := range holdThreeCalls(up, c, "/report") {
		call.Answer().WantHeader(degraded, "static")
	}
	awaitTripped(a, "Open GET /report")

	time.Sleep(500 * ms)
	probe := c.BeginGet("/report")
	up.next()
	time.Sleep(500 * ms)
	c.Get("/report").WantHeader(degraded, "static")
	a.AwaitMetric(rejected, 1)
	probe.Answer().WantHeader(degraded, "static")
}

func TestManyOperationsThatHangOpenTheDependency(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := serveDesk(t)
		a := rig.Protect(t, up.Port, patient)
		c := a.Caller(protocol)
		giveUpLate(holdThreeCalls(up, c, "/cart", "/price", "/review", "/stock", "/user"))
		a.AwaitLog("5 operations hang")
		a.AwaitBreaker(open)

		// An operation that has not failed yet gets a probe, but not a burst of calls.
		for range 20 {
			c.BeginGet("/search")
		}
		up.next()
		a.AwaitMetricAtLeast(rejected, 10)
	})
}

func TestDialErrorsOpenTheAddressUntilItAcceptsAgain(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		port := rig.FreePort(t)
		a := rig.Protect(t, port, noRetry)
		c := a.Caller(protocol)
		untilRejected(t, func() *rig.Answer { return c.Get("/report") })
		awaitTripped(a, "Open 127.0.0.1")
		a.AwaitBreaker(open)
		a.AwaitLog(`"address":"127.0.0.1"`, "connect-failed")

		up := rig.ServeOn(t, port, nil, healthy)
		a.AwaitLog("accepts connections again") // found with no call
		up.WantCalls(0)
		for range 20 {
			c.Get("/report").WantStatus(200)
		}
		a.AwaitBreaker(closed)
	})
}

func TestEditKeepsAnOperationOpenUnlessTheStrategyChanges(t *testing.T) {
	t.Parallel()
	a := rig.Protect(t, rig.Serve(t, reply(500, "")).Port)
	c := a.Caller(rig.HTTP1)
	untilRejected(t, func() *rig.Answer { return c.Get("/report") })

	a.SetRules("circuitBreaker: {window: 1m}", "routes: [{name: pay, match: {pathPrefix: /pay}}]")
	awaitTripped(a, "Open GET /report")

	a.SetRules(classic)
	awaitTripped(a)
	a.AwaitBreaker(closed)
	c.Get("/report").WantStatus(500)
}

func TestObserveNamesAFailingOperationAndRejectsNothing(t *testing.T) {
	t.Parallel()
	a := observe(t, rig.Serve(t, reply(500, "")).Port)
	c := a.Caller(rig.HTTP1)
	for range 200 {
		wantUnmarked(t, c.Get("/report").WantStatus(500))
	}
	awaitTripped(a, "Open GET /report")
	a.AwaitMetricAtLeast(observed(rig.CircuitOpen), 1)
}

func TestOperationsAreNamedWithNoUsersData(t *testing.T) {
	t.Parallel()
	a := rig.Protect(t, rig.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc") {
			trailersOnly(grpcInternal)(w, r)
			return
		}
		unavailable(w, r)
	}).Port, quickRetry, "routes: [{name: profile, match: {pathPrefix: /profiles}}]")
	c := a.Caller(rig.H2C)

	secrets := []string{"48151623", "42108642", "0b9e1c52-7a4d-4c1e-9f3a-5d2e8b7c6a10", "alice", "bob.smith", "carol", "eyJhbGciOiJIUzI1NiJ9", "hunter2"}
	var answers strings.Builder
	for _, targets := range [][]string{
		{"/api/v1/orders/48151623/items", "/api/v1/orders/42108642/items"},
		{"/carts/0b9e1c52-7a4d-4c1e-9f3a-5d2e8b7c6a10"},
		{"/accounts/48151623/bob.smith"},
		{"/users/alice/keys"},
		{"/mail/carol@example.com", "/mail/carol%40example.com"},
		{"/eyJhbGciOiJIUzI1NiJ9.e30.c2ln"},
		{"/search?q=hunter2"},
		{"/profiles/alice"},
	} {
		sent := 0
		untilRejected(t, func() *rig.Answer {
			sent++
			answer := c.Get(targets[sent%len(targets)], "Authorization: Bearer hunter2")
			answers.WriteString(answer.Body)
			return answer
		})
	}
	untilRejected(t, func() *rig.Answer { return callGRPC(c) })

	names := []string{
		grpcMethod, "GET /*", "GET /accounts/*/*", "GET /api/v1/orders/*/items", "GET /carts/*",
		"GET /mail/*", "GET /search", "GET /users/*/*", "profile",
	}
	var want []string
	for _, name := range names {
		want = append(want, "Open "+name)
		a.AwaitLog(fmt.Sprintf(`"operation":%q`, name), `"state":"Open"`)
	}
	awaitTripped(a, want...)
	for label, count := range map[string]int{grpcMethod: 1, "profile": 1, "": len(names) - 2} {
		a.AwaitMetric(fmt.Sprintf(`%s{operation=%q,state="Open"}`, tripped, label), count)
		a.AwaitMetric(fmt.Sprintf(`%s{operation=%q,to="Open"}`, transitions, label), count)
	}

	admin := rig.NewCaller(t, rig.Port(a.Admin), rig.HTTP1)
	var metrics strings.Builder
	for line := range strings.Lines(admin.Get("/metrics").Body) {
		if labels, _, _ := strings.Cut(line, "}"); strings.HasPrefix(line, "breakwater_") {
			metrics.WriteString(labels)
		}
	}
	if strings.Contains(strings.ReplaceAll(metrics.String(), grpcMethod, ""), "/") {
		t.Errorf("a label holds a path: %s", &metrics)
	}
	for where, text := range map[string]string{"/state": admin.Get("/state").Body, "/metrics": metrics.String(), "the log": a.Output(), "an answer": answers.String()} {
		for _, secret := range secrets {
			if strings.Contains(text, secret) {
				t.Errorf("%s holds %q", where, secret)
			}
		}
	}
}

func TestStateNamesTenOperationsHoweverManyFail(t *testing.T) {
	t.Parallel()
	const operations = 30
	a := rig.Protect(t, rig.Serve(t, reply(500, "")).Port)
	c := a.Caller(rig.HTTP1)
	for i := range operations {
		untilRejected(t, func() *rig.Answer { return c.Get(fmt.Sprintf("/shop%c%d", 'a'+i/10, i%10)) })
	}
	rig.Equal(t, "breakers in /state", len(a.Dependency().Breakers), agentconfig.MaxBreakers)
	a.AwaitMetric(tripped, operations)
}
