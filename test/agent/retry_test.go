package agent_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// istio#50506
func TestDefaultPolicyRetriesReadsAndSendsWritesOnce(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := serveChangeable(t, unavailable)
		a := rig.Protect(t, up.Port)
		c := a.Caller(protocol)

		for _, method := range []string{"POST", "PUT", "PATCH", "DELETE"} {
			c.Send(method, "/", "order").WantStatus(503).WantBody("unavailable").
				WantHeader(attempts, "").WantHeader(retrySkipped, "not-idempotent")
		}
		up.WantCalls(4)

		for _, method := range []string{"GET", "HEAD", "OPTIONS"} {
			up.become(inTurn(unavailable, unavailable, healthy))
			c.Send(method, "/", "").WantStatus(200).WantHeader(attempts, "3").WantHeader(retrySkipped, "")
		}
		up.WantCalls(4 + 9)
		a.AwaitMetric(retries, 6)
		a.AwaitMetric(`breakwater_retries_skipped_total{reason="not-idempotent"}`, 4)
	})
}

func TestOnlyListedStatusesAreRetried(t *testing.T) {
	t.Parallel()
	up := rig.Serve(t, statusFromPath)
	a := rig.Protect(t, up.Port, quickRetry, noBreaker)
	c := a.Caller(rig.HTTP1)
	wantAttempts := func(want string, statuses ...int) {
		t.Helper()
		for _, status := range statuses {
			c.Get(fmt.Sprint("/", status)).WantStatus(status).WantHeader(attempts, want).WantHeader(retrySkipped, "")
			c.Get("/200").WantStatus(200) // which starts the retries again
		}
	}
	wantAttempts("3", 429, 502, 503, 504)
	wantAttempts("", 400, 408, 409, 500, 501)

	a.SetRules("retry: {initialDelay: 1ms, maxAttempts: 2, statusCodes: [409]}", noBreaker)
	wantAttempts("2", 409)
	wantAttempts("", 503)
}

func TestWritesAreRetriedOnceTheirOwnerOptsIn(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := rig.Serve(t, unavailable)
		c := rig.Protect(t, up.Port, noBreaker,
			"retry: {initialDelay: 1ms, methods: [PUT], idempotencyHeader: Idempotency-Key}",
			"routes: [{name: quote, match: {pathPrefix: /quote}, idempotent: true}]").Caller(protocol)

		c.Send("PUT", "/", "order").WantHeader(attempts, "3")
		c.Post("/quote").WantHeader(attempts, "3")
		c.Post("/", "idempotency-key: 7").WantHeader(attempts, "3")
		c.Post("/").WantHeader(retrySkipped, "not-idempotent")
		c.Get("/").WantHeader(retrySkipped, "not-idempotent") // methods replaces the default list
		up.WantCalls(11)
	})
}

func TestBestEffortMakesOneAttempt(t *testing.T) {
	t.Parallel()
	up := rig.Serve(t, unavailable)
	rig.Protect(t, up.Port, "tier: BestEffort").Caller(rig.HTTP1).Get("/").WantStatus(503)
	up.WantCalls(1)
}

func TestResetIsRetriedOnlyForReads(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := rig.Serve(t, inTurn(hangUp, healthy, hangUp))
		c := rig.Protect(t, up.Port, quickRetry).Caller(protocol)

		c.Get("/").WantStatus(200).WantHeader(attempts, "2")
		// This one takes a used connection, where a proxy may take a reset
		// for an idle close and send the write again.
		if lost := c.Post("/"); protocol == rig.H2C {
			lost.WantFailure(rig.UpstreamReset, rig.MaybeSent).WantHeader(retrySkipped, "not-idempotent")
		} else if lost.Err == nil {
			t.Errorf("the caller's connection was not closed with the server's: status %d", lost.Status)
		}
		up.WantCalls(3)
		c.Transport.CloseIdleConnections()
		c.Post("/").WantFailure(rig.UpstreamReset, rig.MaybeSent).WantHeader(retrySkipped, "not-idempotent")
		up.WantCalls(4)
	})
}

func TestLastRealResponseReturnsWhenRetriesEnd(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := serveChangeable(t, inTurn(reply(503, "first"), reply(502, "second"), reply(504, "third", "X-Try: 3")))
		c := rig.Protect(t, up.Port, quickRetry).Caller(protocol)
		c.Get("/").WantStatus(504).WantBody("third").WantHeader("X-Try", "3").WantHeader(attempts, "3")

		up.become(inTurn(healthy, reply(503, "first"), reply(503, "second"), hangUp))
		c.Get("/").WantStatus(200) // which starts the retries again
		c.Get("/").WantStatus(503).WantBody("second").WantHeader(attempts, "3")
	})
}

func TestEarlierResponseIsWholeOrNotGivenAtAll(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		page := strings.Repeat("x", 2*rig.MiB)
		slowFailure := func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(http.StatusServiceUnavailable)
			flush(w, "busy")
			select {
			case <-time.After(500 * ms):
				flush(w, page)
			case <-r.Context().Done():
				panic(http.ErrAbortHandler)
			}
		}
		up := rig.Serve(t, inTurn(slowFailure, hangUp))
		answer := rig.Protect(t, up.Port, quickRetry).Caller(protocol).Get("/")
		if answer.Status == http.StatusServiceUnavailable {
			answer.WantBody("busy" + page)
		} else {
			answer.WantFailure(rig.UpstreamReset, rig.MaybeSent)
		}
	})
}

func TestNothingIsRetriedOnceTheResponseHasBegun(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		seen := make(chan struct{})
		up := rig.Serve(t, begin("half", func(w http.ResponseWriter, r *http.Request) {
			<-seen
			hangUp(w, r)
		}))
		a := rig.Protect(t, up.Port, quickRetry)
		c := a.Caller(protocol)

		body := c.Open(c.Request("GET", "/", nil))
		wantText(t, body, "half")
		close(seen)
		if rest, err := io.ReadAll(body); err == nil || len(rest) > 0 {
			t.Errorf("the body went on with %q and ended with %v; want it broken off", rest, err)
		}
		a.AwaitMetric(failures, 1)
		up.WantCalls(1)
	})
}

func TestBackoffGrowsToItsCap(t *testing.T) {
	t.Parallel()
	arrivals := make(chan time.Time, 4)
	up := rig.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		arrivals <- time.Now()
		unavailable(w, r)
	})
	// Uncapped, the third delay would be 10 s.
	rig.Protect(t, up.Port, "retry: {maxAttempts: 4, initialDelay: 100ms, multiplier: 10, maxDelay: 1s, jitterPercent: 0}").
		Caller(rig.HTTP1).Get("/").WantHeader(attempts, "4").WantTook(2100*ms, soon)

	previous := rig.Receive(t, "the first attempt", arrivals)
	for _, delay := range []time.Duration{100 * ms, time.Second, time.Second} {
		next := rig.Receive(t, "a retry", arrivals)
		if gap := next.Sub(previous); gap < delay {
			t.Errorf("a retry came after %s, want at least %s", gap, delay)
		}
		previous = next
	}
}

// dapr#5872
func TestRetryAfterIsObeyed(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := serveChangeable(t, healthy)
		c := rig.Protect(t, up.Port).Caller(protocol)
		throttledOnce := func(retryAfter string) *rig.Answer {
			up.become(inTurn(reply(429, "slow down", "Retry-After: "+retryAfter), healthy))
			return c.Get("/" + strings.ReplaceAll(retryAfter, " ", "_"))
		}

		throttledOnce("1").WantStatus(200).WantTook(time.Second, soon)

		date := time.Now().Add(2 * time.Second).Truncate(time.Second)
		throttledOnce(date.UTC().Format(http.TimeFormat)).WantStatus(200)
		if early := time.Until(date); early > 0 {
			t.Errorf("the retry came %s before the date in Retry-After", early)
		}

		for _, nonsense := range []string{"soon", "-5", "1e9"} {
			throttledOnce(nonsense).WantStatus(200).WantTook(100*ms, soon)
		}
		for _, pastTheDeadline := range []string{"60", "9223372037"} { // the second overflows nanoseconds
			throttledOnce(pastTheDeadline).WantStatus(429).WantBody("slow down").WantTook(0, soon).
				WantHeader("Retry-After", pastTheDeadline).WantHeader(retrySkipped, "deadline")
		}
	})
}

func TestLongRetryAfterIsObeyedWhereAWrittenLimitHasRoom(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		for rule, hasRoom := range map[string]bool{
			"timeouts: {total: 14s}": true,
			"retry: {maxDelay: 5s}":  true,
			"timeouts: {total: 4s}":  false,
			"retry: {maxDelay: 4s}":  false,
			"profile: External":      false, // its total is long enough, but nobody wrote it
		} {
			t.Run(rule, func(t *testing.T) {
				t.Parallel()
				up := rig.Serve(t, inTurn(reply(429, "slow down", "Retry-After: 5"), healthy))
				answer := rig.Protect(t, up.Port, rule).Caller(protocol).Get("/")
				if hasRoom {
					answer.WantStatus(200).WantHeader(attempts, "2").WantTook(5*time.Second, rig.Patience)
				} else {
					answer.WantStatus(429).WantHeader(retrySkipped, "deadline")
				}
			})
		}
	})
}

func TestCallThatFailsAllAttemptsStopsItsOperationsRetriesUntilASuccess(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		a := rig.Protect(t, rig.Serve(t, unlessAskedWell(unavailable)).Port, quickRetry)
		c := a.Caller(protocol)
		c.Get("/orders/1").WantHeader(attempts, "3")
		c.Get("/orders/2").WantStatus(503).WantHeader(attempts, "").WantHeader(retrySkipped, "failing")
		c.Get("/stock").WantHeader(attempts, "3")

		c.Get("/stock", askWell).WantStatus(200)
		c.Get("/orders/3").WantHeader(retrySkipped, "failing")
		c.Get("/orders/4", askWell).WantStatus(200)
		c.Get("/orders/5").WantHeader(attempts, "3")
		a.AwaitMetric(`breakwater_retries_skipped_total{reason="failing"}`, 2)
	})
}

func TestBudgetKeepsRetriesFromMultiplyingAnOutage(t *testing.T) {
	t.Parallel()
	const calls = 100
	up := rig.Serve(t, unavailable)
	a := rig.Protect(t, up.Port, noBreaker, "retry: {initialDelay: 1ms, budget: {percent: 10, minPerSecond: 1}}")
	c := a.Caller(rig.HTTP1)

	begun, refused := time.Now(), 0
	for i := range calls {
		// Each is an operation's first failure, so only the budget can stop its retries.
		path := fmt.Sprintf("/shop%d/item%d", i/10, i%10)
		if c.Get(path).WantStatus(503).Header.Get(retrySkipped) == "budget" {
			refused++
		}
	}
	// A tenth of the calls, and one for each second of the window and the test.
	ceiling := calls/10 + 10 + int(time.Since(begun).Seconds()) + 1
	if made := up.Calls() - calls; made < calls/10 || made > ceiling {
		t.Errorf("%d failing calls were retried %d times, want %d to %d", calls, made, calls/10, ceiling)
	}
	if refused < calls-ceiling {
		t.Errorf("only %d answers blame the budget", refused)
	}
	a.AwaitMetric(`breakwater_retries_skipped_total{reason="budget"}`, refused)
}

func TestRetriesAreLoggedSparinglyAndWithoutSecrets(t *testing.T) {
	t.Parallel()
	const calls = 150
	up := rig.Serve(t, unlessAskedWell(reply(503, "hunter2", "X-Token: hunter2")))
	a := rig.Protect(t, up.Port, noBreaker, "retry: {initialDelay: 1ms, methods: [PUT], budget: {percent: 100, minPerSecond: 1000}}")
	c := a.Caller(rig.HTTP1)
	for range calls {
		c.Send("PUT", "/pay?card=hunter2", "hunter2", "Authorization: Bearer hunter2").WantHeader(attempts, "3")
		c.Send("PUT", "/pay", "", askWell).WantStatus(200)
	}

	a.AwaitLog(rig.DependencyName, "attempt", "delay", "503")
	if lines := len(a.LogLines("attempt")); lines >= calls {
		t.Errorf("%d retries wrote %d lines", 2*calls, lines)
	}
	if leaks := a.LogLines("hunter2"); len(leaks) > 0 {
		t.Errorf("the log holds a query, header or body: %s", leaks[0])
	}
}
