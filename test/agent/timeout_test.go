package agent_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/breakwater-dev/breakwater/test/rig"
)

func timeouts(kind string) string { return `breakwater_timeouts_total{timeout="` + kind + `"}` }

// drip sends a dot every 100 ms.
func drip(dots int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for sent := 0; sent < dots && r.Context().Err() == nil; sent++ {
			flush(w, ".")
			time.Sleep(100 * ms)
		}
	}
}

// dripBody is a request body that yields a dot every 100 ms.
type dripBody struct{ dots int }

func (b *dripBody) Read(p []byte) (int, error) {
	if b.dots == 0 {
		return 0, io.EOF
	}
	time.Sleep(100 * ms)
	b.dots--
	return copy(p, "."), nil
}

func TestConnectTimeoutBoundsEachDial(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		a := rig.Protect(t, blackHole(t), quickRetry, "timeouts: {connect: 200ms}")
		a.Caller(protocol).Post("/").WantFailure(rig.Timeout, rig.NotSent).WantHeader(attempts, "3").WantTook(600*ms, 5*time.Second)
		a.AwaitMetric(timeouts("connect"), 3)
	})
}

func TestResponseTimeoutBoundsEachAttemptAndCancelsIt(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := serveDesk(t)
		a := rig.Protect(t, up.Port, quickRetry, "timeouts: {response: 300ms}")
		c := a.Caller(protocol)

		answer := c.Get("/").WantFailure(rig.Timeout, rig.MaybeSent).WantHeader(attempts, "3").WantTook(900*ms, soon)
		if !strings.Contains(answer.Body, "response") || !strings.Contains(answer.Body, "300ms") {
			t.Errorf("the answer does not name the limit: %s", answer.Body)
		}
		for range 3 {
			rig.Receive(t, "the attempt to be cancelled", up.next().Context().Done())
		}

		c.Post("/").WantFailure(rig.Timeout, rig.MaybeSent).WantHeader(retrySkipped, "not-idempotent")
		a.AwaitMetric(timeouts("response"), 4)
		a.AwaitMetric(failures, 2)
	})
}

func TestLateResponseReachesNoOtherCall(t *testing.T) {
	t.Parallel()
	up := listen(t)
	a := rig.Protect(t, up.Port, noRetry, "timeouts: {response: 2s}")
	first, slow := connect(a, up, plainGET)
	first.wantResponse(504)
	slow.offer(head("HTTP/1.1 200 OK", "Content-Length: 4") + "late")

	second, server := connect(a, up, plainGET)
	server.pass(plainOK, second)
}

func TestBuiltInTimeoutsEndAHungCall(t *testing.T) {
	t.Parallel()
	a := rig.Protect(t, rig.Serve(t, hang).Port)
	c := a.Caller(rig.HTTP1)

	read := c.BeginGet("/")
	c.Post("/").WantFailure(rig.Timeout, rig.MaybeSent).WantTook(10*time.Second, 15*time.Second)
	read.Answer().WantFailure(rig.Timeout, rig.MaybeSent).WantHeader(attempts, "2").WantTook(15*time.Second, 20*time.Second)
	a.AwaitMetric(timeouts("total"), 1)
}

func TestTotalTimeoutCoversEveryAttempt(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := rig.Serve(t, hang)
		a := rig.Protect(t, up.Port, "retry: {maxAttempts: 10, initialDelay: 1ms}", "timeouts: {response: 2s, total: 3s}")
		a.Caller(protocol).Get("/").WantFailure(rig.Timeout, rig.MaybeSent).WantTook(3*time.Second, soon).WantHeader(attempts, "2")
		a.AwaitMetric(timeouts("total"), 1)
	})
}

func TestBackoffThatWouldPassTheDeadlineIsSkipped(t *testing.T) {
	t.Parallel()
	up := rig.Serve(t, unavailable)
	rig.Protect(t, up.Port, "retry: {initialDelay: 20s, maxDelay: 20s}").Caller(rig.HTTP1).
		Get("/").WantStatus(503).WantHeader(retrySkipped, "deadline").WantTook(0, soon)
}

func TestWrittenTotalIncludesBodies(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := rig.Serve(t, byPath(map[string]http.HandlerFunc{"/down": drip(200), "/up": rig.Bulk}))
		a := rig.Protect(t, up.Port, "timeouts: {total: 2s}")
		c := a.Caller(protocol)

		download := c.BeginGet("/down")
		c.Do(c.Request("POST", "/up", &dripBody{dots: 200})).WantFailure(rig.Timeout, rig.MaybeSent).WantTook(2*time.Second, soon)
		download.Answer().WantAborted().WantTook(2*time.Second, soon)
		a.AwaitMetric(timeouts("total"), 2)
	})
}

func TestProfileTimeoutsSpareBodiesThatAreUnderWay(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		const dots = 40 // 4 s, against a response of 1 s and a total of 3 s
		up := rig.Serve(t, byPath(map[string]http.HandlerFunc{"/down": drip(dots), "/up": rig.Bulk, "/hang": hang}))
		c := rig.Protect(t, up.Port, "profile: Internal").Caller(protocol)

		download := c.BeginGet("/down")
		upload := c.Begin(c.Request("POST", "/up", &dripBody{dots: dots}))
		c.Post("/hang").WantFailure(rig.Timeout, rig.MaybeSent).WantTook(time.Second, soon)

		body := strings.Repeat(".", dots)
		download.Answer().WantStatus(200).WantBody(body)
		upload.Answer().WantStatus(200).WantBody(rig.Digest(strings.NewReader(body)))
	})
}

func TestIdleTimeoutBoundsSilenceInABody(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := rig.Serve(t, byPath(map[string]http.HandlerFunc{"/busy": drip(30), "/stall": begin("half", hang)}))
		a := rig.Protect(t, up.Port, "timeouts: {idle: 2s}")
		c := a.Caller(protocol)

		busy := c.BeginGet("/busy")
		stalled := c.Get("/stall").WantAborted().WantTook(2*time.Second, soon)
		rig.Equal(t, "the body before the silence", stalled.Body, "half")
		busy.Answer().WantStatus(200)
		a.AwaitMetric(timeouts("idle"), 1)
	})
}

func TestIdleTimeoutFreesTheSlotOfAStalledUpload(t *testing.T) {
	t.Parallel()
	up := listen(t)
	a := rig.Protect(t, up.Port, "timeouts: {idle: 500ms}")
	_, server := connect(a, up, head("POST / HTTP/1.1", "Host: payments", "Content-Length: 10")+"half")

	server.wantClosed()
	a.AwaitMetric(timeouts("idle"), 1)
	a.AwaitMetric(slotsInUse, 0)
}

func TestUpstreamThatStopsReadingAnUploadTimesOut(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := serveDesk(t)
		a := rig.Protect(t, up.Port, "timeouts: {idle: 1s}")
		c := a.Caller(protocol)

		call := c.Begin(upload(c, "POST", rig.GiB, true))
		request := up.next()
		a.AwaitMetric(timeouts("idle"), 1)
		a.AwaitMetric(failures, 1)
		request.answer(hangUp)
		call.GiveUp()
	})
}
