package agent_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/breakwater-dev/breakwater/test/rig"
)

const (
	oneWithQueue = "bulkhead: {maxConcurrent: 1, queue: {size: 3, timeout: 1m}}"
	patient      = "timeouts: {response: 1m, total: 1m}"
)

func TestFullBulkheadRejectsWithoutTrippingTheBreaker(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := serveDesk(t)
		a := rig.Protect(t, up.Port, "bulkhead: {maxConcurrent: 2}", hairTrigger, patient)
		c := a.Caller(protocol)
		first, request := up.hold(c)
		up.hold(c)
		a.AwaitMetric(slotsInUse, 2)

		answer := c.Post("/200").WantFailure(rig.BulkheadFull, rig.NotSent).WantHeader(attempts, "")
		if !strings.Contains(answer.Body, "2") {
			t.Errorf("the answer does not name the limit: %s", answer.Body)
		}
		a.AwaitMetric(`breakwater_rejections_total{error="bulkhead-full"}`, 1)

		request.answer(healthy)
		first.Answer().WantStatus(200)
		a.AwaitMetric(slotsInUse, 1)
		c.Get("/200").WantStatus(200)
	})
}

func TestQueueIsFirstInFirstOutAndBounded(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := serveDesk(t)
		a := rig.Protect(t, up.Port, oneWithQueue, patient)
		c := a.Caller(protocol)
		_, request := up.hold(c)

		var calls []*rig.Pending
		for i := range 3 {
			calls = append(calls, c.BeginGet(fmt.Sprint("/queued-", i)))
			a.AwaitMetric(queued, i+1)
		}
		c.Get("/200").WantFailure(rig.BulkheadFull, rig.NotSent)

		request.answer(healthy)
		for i, call := range calls {
			request = up.next()
			rig.Equal(t, "the next request", request.URL.Path, fmt.Sprint("/queued-", i))
			request.answer(healthy)
			call.Answer().WantStatus(200)
		}
	})
}

func TestWaitInTheQueueIsBounded(t *testing.T) {
	t.Parallel()
	up := serveDesk(t)
	a := rig.Protect(t, up.Port, "bulkhead: {maxConcurrent: 1, queue: {timeout: 1s}}", patient,
		"routes: [{name: hasty, match: {pathPrefix: /hasty}, timeouts: {response: 100ms, total: 200ms}}]")
	c := a.Caller(rig.HTTP1)
	up.hold(c)

	c.Get("/200").WantFailure(rig.BulkheadFull, rig.NotSent).WantTook(time.Second, soon)
	c.Get("/hasty").WantFailure(rig.Timeout, rig.NotSent).WantTook(200*ms, soon)
	up.WantCalls(1)
}

func TestCallerWhoDisconnectsLeavesTheQueue(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := serveDesk(t)
		a := rig.Protect(t, up.Port, oneWithQueue, patient)
		c := a.Caller(protocol)
		first, request := up.hold(c)

		write := c.Begin(c.Request("POST", "/200", strings.NewReader("order")))
		a.AwaitMetric(queued, 1)
		write.GiveUp()
		a.AwaitMetric(queued, 0)

		request.answer(healthy)
		first.Answer().WantStatus(200)
		a.AwaitMetric(slotsInUse, 0)
		up.WantCalls(1)
	})
}

func TestCallerWhoDisconnectsEndsItsRetries(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := rig.Serve(t, unavailable)
		a := rig.Protect(t, up.Port, "retry: {initialDelay: 1m, maxDelay: 1m}", "timeouts: {total: 5m}")
		call := a.Caller(protocol).BeginGet("/")
		a.AwaitLog("attempt", "delay")
		a.AwaitMetric(slotsInUse, 1) // the slot is held between attempts

		call.GiveUp()
		a.AwaitMetric(slotsInUse, 0)
		up.WantCalls(1)
	})
}

func TestSlotIsHeldUntilTheBodyEndsOrItsCallerLeaves(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := serveDesk(t)
		a := rig.Protect(t, up.Port, oneAtATime)
		c := a.Caller(protocol)
		go func() { (<-up.arrivals).answer(begin("half", hang)) }()

		body := c.Open(c.Request("GET", "/", nil))
		wantText(t, body, "half")
		c.Get("/200").WantFailure(rig.BulkheadFull, rig.NotSent)

		rig.Check(t, body.Close())
		a.AwaitMetric(slotsInUse, 0)
		a.AwaitMetric(failures, 0)
	})
}

func TestUnsetBulkheadTurnsNoCallAway(t *testing.T) {
	eachProtocolAndWay(t, func(t *testing.T, protocol rig.Protocol, way rig.Way) {
		const waiting = 1100
		up := serveDesk(t)
		c := rig.NewCaller(t, way(up.Port, patient), protocol)
		var calls [waiting]*rig.Pending
		var requests [waiting]*held
		for i := range waiting {
			calls[i], requests[i] = up.hold(c)
		}
		c.Get("/200").WantStatus(200)

		for i := range waiting {
			requests[i].answer(healthy)
			calls[i].Answer().WantStatus(200)
		}
	})
}

func TestUnsetBulkheadReportsNoLimit(t *testing.T) {
	t.Parallel()
	a := rig.Protect(t, rig.FreePort(t), oneAtATime)
	a.AwaitMetric("breakwater_bulkhead_limit", 1)
	a.SetRules()
	a.AwaitMetric("breakwater_bulkhead_limit", 0)
}

func TestAdaptiveLimitFallsWhileCallsQueueAtTheDependency(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		var oneWorker sync.Mutex
		up := rig.Serve(t, func(http.ResponseWriter, *http.Request) {
			oneWorker.Lock()
			defer oneWorker.Unlock()
			time.Sleep(20 * ms)
		})
		a := rig.Protect(t, up.Port, "bulkhead: {maxConcurrent: 100, adaptive: {minConcurrent: 2}, queue: {size: 100, timeout: 1m}}", patient)
		c := a.Caller(protocol)
		for range 25 {
			c.Get("/").WantStatus(200)
		}
		a.AwaitMetric("breakwater_bulkhead_limit", 100)

		var callers sync.WaitGroup
		var lowered atomic.Bool
		for range 30 {
			callers.Go(func() {
				for n := 0; n < 20 && !lowered.Load(); n++ {
					c.Get("/").WantStatus(200)
				}
			})
		}
		a.AwaitMetricAtMost("breakwater_bulkhead_limit", 25)
		lowered.Store(true)
		callers.Wait()
	})
}

func TestAdaptiveLimitDoesNotMeasureConnections(t *testing.T) {
	t.Parallel()
	const adaptive = "bulkhead: {maxConcurrent: 100, adaptive: {minConcurrent: 2}}"
	a := rig.Protect(t, serveEcho(t, 0), adaptive)
	connect := func(rounds int) {
		for range rounds {
			var open []*wire
			for range 20 {
				w := dial(t, a.Local)
				w.send("\x00not HTTP")
				open = append(open, w)
			}
			for _, w := range open {
				w.want("\x00not HTTP")
			}
			a.AwaitMetric(slotsInUse, 20)
			for _, w := range open {
				w.close()
			}
			a.AwaitMetric(slotsInUse, 0)
			time.Sleep(100 * ms)
		}
	}
	connect(4)
	a.SetRules(adaptive, fault("percent: 100, delay: 150ms"))
	connect(5)
	a.AwaitMetric("breakwater_bulkhead_limit", 100)
}
