package agent_test

import (
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/breakwater-dev/breakwater/test/rig"
)

const pooled = "connections: Shared"

// nameConnection is statusFromPath, and tells which connection the request took.
func nameConnection(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Connection", r.RemoteAddr)
	statusFromPath(w, r)
}

// Behind a ClusterIP, only a new connection can reach a new pod.
func TestBusySharedConnectionIsReplacedInTimeAndCostsNoCall(t *testing.T) {
	a := rig.Protect(t, rig.Serve(t, nameConnection).Port, pooled)
	var wg sync.WaitGroup
	for _, protocol := range []rig.Protocol{rig.HTTP1, rig.H2C} {
		c := a.Caller(protocol)
		connection := func() string { return c.Post("/200").WantStatus(200).Header.Get("X-Connection") }
		wg.Go(func() {
			for first, begun := connection(), time.Now(); connection() == first; time.Sleep(200 * ms) {
				if time.Since(begun) > time.Minute {
					t.Errorf("one %s connection has carried every call for a minute", protocol)
					return
				}
			}
		})
	}
	t.Parallel() // only now, so that so long a wait does not begin last
	wg.Wait()
}

func TestSharedConnectionThatServedAFailureIsRetired(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := rig.Serve(t, nameConnection)
		c := rig.Protect(t, up.Port, noRetry, pooled).Caller(protocol)

		first := c.Get("/200").WantStatus(200).Header.Get("X-Connection")
		c.Get("/404").WantHeader("X-Connection", first)
		c.Get("/503").WantHeader("X-Connection", first)
		if c.Get("/200").WantStatus(200).Header.Get("X-Connection") == first {
			t.Error("the connection that served a 503 was used again")
		}
	})
}

func TestWriteSurvivesAPooledConnectionThatTheUpstreamClosed(t *testing.T) {
	t.Parallel()
	up := listen(t)
	caller, server := connect(rig.Protect(t, up.Port, pooled), up, plainGET)
	server.pass(plainOK, caller)
	server.close()
	time.Sleep(100 * ms) // a close that crosses the write on the wire is another case

	post := head("POST / HTTP/1.1", "Host: payments", "Content-Length: 5") + "order"
	caller.send(post)
	server = up.accept()
	server.want(post)
	server.send(plainOK)
	caller.wantResponse(200)
}

func TestACallerKeepsItsConnectionThroughAFewFailures(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		var retried atomic.Bool
		up := rig.Serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("X-Flaky") != "" && !retried.Swap(true) {
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			nameConnection(w, r)
		})
		c := rig.Protect(t, up.Port, quickRetry).Caller(protocol)

		own := c.Get("/200").WantStatus(200).Header.Get("X-Connection")
		for range 5 {
			c.Post("/500").WantStatus(500).WantHeader("X-Connection", own)
		}
		c.Get("/200").WantHeader("X-Connection", own)
		c.Get("/200", "X-Flaky: yes").WantStatus(200).WantHeader(attempts, "2").WantHeader("X-Connection", own)
		c.Get("/200").WantHeader("X-Connection", own)
	})
}

// Behind a ClusterIP, that is the only way off a pod that has gone bad.
func TestACallerWhoseConnectionKeepsFailingDialsAgain(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		var badPod atomic.Value
		up := rig.Serve(t, func(w http.ResponseWriter, r *http.Request) {
			if badPod.Load() == r.RemoteAddr {
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			nameConnection(w, r)
		})
		c := rig.Protect(t, up.Port, quickRetry).Caller(protocol)
		turnBad := func() { badPod.Store(c.Get("/200").WantStatus(200).Header.Get("X-Connection")) }

		turnBad()
		for range 10 {
			c.Post("/200").WantStatus(503)
		}
		c.Post("/200").WantStatus(200)

		// A read gets to another pod with its last retry.
		turnBad()
		c.Get("/200").WantStatus(200).WantHeader(attempts, "3")
	})
}

// A server that attends to one connection at a time takes the retry only then.
func TestARetryThatWaitsCostsTheCallerItsConnectionAndItIsTold(t *testing.T) {
	t.Parallel()
	up := listen(t)
	caller, server := connect(rig.Protect(t, up.Port, "retry: {maxAttempts: 2}"), up, plainGET)
	server.pass(plainOK, caller)

	caller.send(plainGET)
	server.want(plainGET)
	server.send(head("HTTP/1.1 503 Busy", "Content-Length: 0"))
	server.wantClosed()
	server = up.accept()
	server.want(plainGET)
	server.send(head("HTTP/1.1 200 OK", "Connection: keep-alive", "Content-Length: 0"))
	caller.want(head("HTTP/1.1 200 OK", "Content-Length: 0", "Breakwater-Attempts: 2", "Connection: close"))
}
