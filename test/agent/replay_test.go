package agent_test

import (
	"net/http"
	"testing"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// upload builds a request whose body is rig.Payload(size), sized or chunked.
func upload(c *rig.Caller, method string, size int, sized bool) *http.Request {
	req := c.Request(method, "/", rig.Payload(size))
	if sized {
		req.ContentLength = int64(size)
	}
	return req
}

// recordBodies reports the digest of each request's body before handler runs.
func recordBodies(handler http.HandlerFunc) (http.HandlerFunc, chan string) {
	digests := make(chan string, 16)
	return func(w http.ResponseWriter, r *http.Request) {
		digests <- rig.Digest(r.Body)
		handler(w, r)
	}, digests
}

func wantBodies(t *testing.T, digests chan string, count, size int) {
	t.Helper()
	rig.Equal(t, "bodies delivered", len(digests), count)
	for len(digests) > 0 {
		rig.Equal(t, "delivered body", <-digests, rig.Digest(rig.Payload(size)))
	}
}

// envoy#32464
func TestBodyIsReplayedUpToTheLimitAndNoFurther(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		const limit = rig.MiB // the default
		handler, digests := recordBodies(unavailable)
		c := rig.Protect(t, rig.Serve(t, unlessAskedWell(handler)).Port, noBreaker, "retry: {methods: [PUT], maxAttempts: 2}").Caller(protocol)

		for _, sized := range []bool{true, false} {
			c.Do(upload(c, "PUT", limit, sized)).WantStatus(503).WantHeader(attempts, "2").WantHeader(retrySkipped, "")
			wantBodies(t, digests, 2, limit)
			c.Send("PUT", "/", "", askWell).WantStatus(200)

			c.Do(upload(c, "PUT", limit+1, sized)).WantStatus(503).WantHeader(attempts, "").WantHeader(retrySkipped, "body-too-large")
			wantBodies(t, digests, 1, limit+1)
		}
	})
}

const retryUntilUp = "retry: {methods: [PUT], maxAttempts: 10, initialDelay: 500ms, maxDelay: 1s}"

// caddy#7547
func TestBodySurvivesARefusedDialAndThenAFailure(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		const size = 200 * rig.KiB
		port := rig.FreePort(t)
		a := rig.Protect(t, port, retryUntilUp)
		c := a.Caller(protocol)

		call := c.Begin(upload(c, "PUT", size, true))
		a.AwaitMetricAtLeast(retries, 1)
		handler, digests := recordBodies(inTurn(unavailable, healthy))
		rig.ServeOn(t, port, nil, handler)

		call.Answer().WantStatus(200)
		wantBodies(t, digests, 2, size)
	})
}

func TestWriteThatWasNeverSentIsRetriedAtAnySize(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		const size = 3 * rig.MiB
		port := rig.FreePort(t)
		a := rig.Protect(t, port, retryUntilUp)
		c := a.Caller(protocol)

		call := c.Begin(upload(c, "POST", size, false))
		a.AwaitMetricAtLeast(retries, 1)
		up := rig.ServeOn(t, port, nil, rig.Bulk)

		call.Answer().WantStatus(200).WantBody(rig.Digest(rig.Payload(size)))
		up.WantCalls(1)
	})
}

func TestBodyIsWholeOnRetryAfterAnEarlyRefusal(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		const size = 900 * rig.KiB
		refuseUnread := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }
		up := rig.Serve(t, inTurn(refuseUnread, rig.Bulk))
		c := rig.Protect(t, up.Port, "retry: {methods: [PUT]}").Caller(protocol)

		c.Do(upload(c, "PUT", size, true)).WantStatus(200).WantBody(rig.Digest(rig.Payload(size)))
	})
}

// This runs alone: beside other tests on a busy machine, the uploads outlast their timeouts.
func TestReplayBuffersShareOneCap(t *testing.T) {
	for _, protocol := range []rig.Protocol{rig.HTTP1, rig.H2C} {
		t.Run(string(protocol), func(t *testing.T) {
			const callers = 150
			arrived, release := make(chan string, callers), make(chan struct{})
			up := rig.Serve(t, func(_ http.ResponseWriter, r *http.Request) {
				arrived <- rig.Digest(r.Body)
				select {
				case <-release:
				case <-r.Context().Done():
				}
			})
			a := asShipped(t, up.Port, "retry: {methods: [PUT]}", "timeouts: {response: 1m, total: 1m}")
			c := a.Caller(protocol)

			whole := rig.Digest(rig.Payload(rig.MiB))
			var calls []*rig.Pending
			a.WantMemoryWithin(64*rig.MiB, func() {
				for range callers {
					calls = append(calls, c.Begin(upload(c, "PUT", rig.MiB, true)))
					rig.Equal(t, "delivered body", rig.Receive(t, "an upload", arrived), whole)
				}
			})
			close(release)
			for _, call := range calls {
				call.Answer().WantStatus(200)
			}
		})
	}
}
