package agent_test

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// These tests play faults in which a textbook breaker or retry does harm, to callers
// with no agent and with the default policy. Those of gRPC are in test/interop.

// linkerd2#13406
func TestFailingPathSparesTheOthers(t *testing.T) {
	eachProtocolAndWay(t, func(t *testing.T, protocol rig.Protocol, way rig.Way) {
		up := rig.Serve(t, byPath(map[string]http.HandlerFunc{"/report": reply(500, "broken"), "/pay": healthy}))
		c := rig.NewCaller(t, way(up.Port), protocol)
		for range 5 {
			c.Get("/report").WantStatus(500)
		}
		c.Post("/pay").WantStatus(200)

		for range 50 { // enough to open its own breaker
			c.Get("/report")
		}
		for range 10 {
			c.Post("/pay").WantStatus(200)
		}
	})
}

func TestServerThatRestartsUnderWritesIsUsedWithinASecond(t *testing.T) {
	eachProtocolAndWay(t, func(t *testing.T, protocol rig.Protocol, way rig.Way) {
		for _, writes := range []int{10, 100} {
			up := serveDesk(t)
			c := rig.NewCaller(t, way(up.Port), protocol)
			var calls []*rig.Pending
			for range writes {
				calls = append(calls, c.Begin(c.Request("POST", "/pay", nil)))
				up.next()
			}
			up.Close()
			rig.ServeOn(t, up.Port, nil, healthy)
			for _, call := range calls {
				if answer := call.Answer(); answer.Err == nil {
					answer.WantFailure(rig.UpstreamReset, rig.MaybeSent)
				}
			}

			time.Sleep(900 * ms)
			for range 10 {
				c.Post("/pay").WantStatus(200)
			}
		}
	})
}

// longPoll holds a request that has an index for 20 s, and answers any other at once.
func longPoll(w http.ResponseWriter, r *http.Request) {
	if r.FormValue("index") == "" || rig.Sleep(r.Context(), 20*time.Second) {
		healthy(w, r)
	}
}

// envconsul#109
func TestLongPollsDoNotCutOffPlainReadsOfTheirPath(t *testing.T) {
	eachProtocolAndWay(t, func(t *testing.T, protocol rig.Protocol, way rig.Way) {
		c := rig.NewCaller(t, way(rig.Serve(t, longPoll).Port), protocol)
		var pollers sync.WaitGroup
		for range 5 {
			pollers.Go(func() { c.Get("/v1/kv/config?index=7") })
		}
		pollers.Wait()
		c.Get("/v1/kv/config").WantStatus(200)
	})
}

func TestPollersThatPollAgainAtOnceDoNotCutOffPlainReads(t *testing.T) {
	eachProtocolAndWay(t, func(t *testing.T, protocol rig.Protocol, way rig.Way) {
		c := rig.NewCaller(t, way(rig.Serve(t, longPoll).Port), protocol)
		// The built-in response timeout ends the polls after 10 s.
		const quietFor, readFor = 11 * time.Second, 5 * time.Second
		const readEvery, mostLost = 100 * ms, 20
		end := time.Now().Add(quietFor + readFor)
		var pollers sync.WaitGroup
		for i := range 12 {
			pollers.Go(func() { pollUntil(c, fmt.Sprint("/v1/kv/config?index=", i), end) })
		}
		defer pollers.Wait()

		time.Sleep(quietFor)
		lost := 0
		for range readFor / readEvery {
			if c.Get("/v1/kv/config").Status != http.StatusOK {
				lost++
			}
			time.Sleep(readEvery)
		}
		if lost > mostLost {
			t.Errorf("reads were cut off for %s", time.Duration(lost)*readEvery)
		}
	})
}

// pollUntil asks for target again as soon as it is answered.
func pollUntil(c *rig.Caller, target string, end time.Time) {
	for ; time.Now().Before(end); time.Sleep(5 * ms) {
		req := c.Request("GET", target, nil)
		ctx, cancel := context.WithDeadline(req.Context(), end)
		c.Do(req.WithContext(ctx))
		cancel()
	}
}

func TestRetriesAddUpAlongAChainAndDoNotMultiply(t *testing.T) {
	eachProtocolAndWay(t, func(t *testing.T, protocol rig.Protocol, way rig.Way) {
		// The test is the first of four services, and each of the next two calls the one after it.
		var services [3]*rig.Upstream
		services[2] = rig.Serve(t, byPath(map[string]http.HandlerFunc{"/report": unavailable, "/pay": healthy}))
		for i := 1; i >= 0; i-- {
			next := rig.NewCaller(t, way(services[i+1].Port), protocol)
			services[i] = rig.Serve(t, func(w http.ResponseWriter, r *http.Request) { w.WriteHeader(next.Get(r.URL.Path).Status) })
		}
		c := rig.NewCaller(t, way(services[0].Port), protocol)

		c.Get("/report").WantStatus(503)
		for i, service := range services {
			if most := 1 + 2*(i+1); service.Calls() > most {
				t.Errorf("hop %d carried %d requests, want at most %d: two more than the hop before", i+1, service.Calls(), most)
			}
		}
		c.Get("/pay").WantStatus(200)

		before := services[2].Calls()
		const calls = 50
		for range calls {
			c.Get("/report")
			c.Get("/pay").WantStatus(200)
		}
		if got := services[2].Calls() - before; got > 2*calls {
			t.Errorf("%d further calls became %d requests at the last service", 2*calls, got)
		}
	})
}

func TestLongRetryAfterGoesToTheCaller(t *testing.T) {
	eachProtocolAndWay(t, func(t *testing.T, protocol rig.Protocol, way rig.Way) {
		up := rig.Serve(t, inTurn(reply(429, "slow down", "Retry-After: 5"), healthy))
		rig.NewCaller(t, way(up.Port), protocol).Get("/").
			WantStatus(429).WantBody("slow down").WantHeader("Retry-After", "5").WantTook(0, 3*time.Second)
		up.WantCalls(1)
	})
}
