package agent_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/breakwater-dev/breakwater/test/rig"
)

const (
	hedgeSoon = "hedge: {delay: 30ms}"
	hedges    = "breakwater_hedges_total"
	hedgesWon = hedges + `{result="won"}`
	anyWrite  = "routes: [{name: writes, idempotent: true}]"
)

// mirror answers with the request's body, once it has all come.
func mirror(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, _ = w.Write(body)
}

func TestHedgeTakesTheFirstGoodAnswerAndCancelsTheLoser(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := serveDesk(t)
		a := rig.Protect(t, up.Port, hedgeSoon, noRetry, oneAtATime, hairTrigger, patient)
		c := a.Caller(protocol)
		for _, hedgeWins := range []bool{true, false, true} {
			call, first := up.hold(c)
			winner, loser := first, up.next()
			if loser.RemoteAddr == first.RemoteAddr {
				t.Error("the hedge shares a connection, and so a pod, with the first attempt")
			}
			if hedgeWins {
				winner, loser = loser, winner
			}
			winner.answer(drip(3))
			call.Answer().WantStatus(200).WantBody("...").WantHeader(attempts, "2")
			rig.Receive(t, "the loser to be cancelled", loser.Context().Done())
		}
		a.AwaitMetric(hedges, 3)
		a.AwaitMetric(successes, 3)
		a.AwaitMetric(failures, 0)
	})
}

func TestFailureOfOneHedgedAttemptLeavesTheOther(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := serveDesk(t)
		c := rig.Protect(t, up.Port, hedgeSoon, noRetry, noBreaker, patient).Caller(protocol)
		for _, failure := range []http.HandlerFunc{unavailable, hangUp} {
			for failing := range 2 {
				call, first := up.hold(c)
				both := []*held{first, up.next()}
				both[failing].answer(failure)
				time.Sleep(50 * ms)
				both[1-failing].answer(healthy)
				call.Answer().WantStatus(200).WantBody("ok")
			}
		}
		call, first := up.hold(c)
		up.next().answer(unavailable)
		first.answer(hangUp)
		call.Answer().WantStatus(503).WantBody("unavailable")
	})
}

func TestHedgeCarriesTheWholeBody(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		var arrived atomic.Int64
		up := rig.Serve(t, func(w http.ResponseWriter, r *http.Request) {
			if arrived.Add(1)%2 == 1 {
				hang(w, r)
			} else {
				mirror(w, r)
			}
		})
		c := rig.Protect(t, up.Port, "hedge: {delay: 500ms}", anyWrite, noRetry).Caller(protocol)
		for _, size := range []int{1, 40 * rig.KiB, 64 * rig.KiB} {
			for _, length := range []int64{int64(size), -1} {
				body := strings.Repeat("x", size-1) + "y"
				request := c.Request("PUT", "/", strings.NewReader(body))
				request.ContentLength = length
				c.Do(request).WantBody(body).WantHeader(attempts, "2")
			}
		}
	})
}

func TestOnlyWhatIsSafeAndPaidForIsHedged(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := rig.Serve(t, func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			time.Sleep(150 * ms)
		})
		a := rig.Protect(t, up.Port, hedgeSoon, "routes:",
			"- {name: put, match: {methods: [PUT]}, idempotent: true}",
			"- {name: poll, match: {pathPrefix: /poll}, streaming: true}",
			"- {name: report, match: {pathPrefix: /report}, hedge: {disabled: true}}")
		c := a.Caller(protocol)
		c.Post("/").WantHeader(attempts, "")
		c.Send("PUT", "/", strings.Repeat("x", 64*rig.KiB+1)).WantHeader(attempts, "")
		c.Get("/poll").WantHeader(attempts, "")
		c.Get("/report").WantHeader(attempts, "")

		a.SetRules(hedgeSoon, "retry: {budget: {percent: 0, minPerSecond: 0}}")
		c.Get("/").WantStatus(200).WantHeader(attempts, "")
		a.AwaitMetric(hedges+`{result="budget"}`, 1)

		policy := a.Policy()
		policy.Spec = []string{"mode: Observe"}
		a.Reload(policy)
		wantUnmarked(t, c.Get("/").WantStatus(200))
		a.AwaitMetric(hedges+`{result="observed"}`, 1)
		up.WantCalls(6)
	})
}

func TestCallerThatLeavesCancelsBothAttempts(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := serveDesk(t)
		a := rig.Protect(t, up.Port, hedgeSoon, patient)
		call, first := up.hold(a.Caller(protocol))
		second := up.next()
		call.GiveUp()
		rig.Receive(t, "the first attempt to be cancelled", first.Context().Done())
		rig.Receive(t, "the hedge to be cancelled", second.Context().Done())
		a.AwaitMetric(neutrals, 1)
	})
}

func TestGRPCIsHedgedUntilAMessageComes(t *testing.T) {
	t.Parallel()
	headersOnly := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/grpc")
		begin("", hang)(w, r)
	}
	up := rig.Serve(t, inTurn(hang, grpcReply(grpcOK, "a"), headersOnly, grpcReply(grpcOK, "b")))
	a := rig.Protect(t, up.Port, "hedge: {delay: 300ms}", idempotentGRPC, noRetry)
	for _, want := range []string{"a", "b"} {
		callGRPC(a.Caller(rig.H2C)).WantGRPCStatus(grpcOK).WantBody(message(want)).WantHeader(attempts, "2")
	}
	a.AwaitMetric(hedgesWon, 2)
}

// With a delay so short, the two attempts end in every order.
func TestCloseRacesNeverMixAnswersUp(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := rig.Serve(t, func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(time.Duration(time.Now().UnixMicro()%3) * ms)
			mirror(w, r)
		})
		a := rig.Protect(t, up.Port, "hedge: {delay: 500us}", anyWrite, "retry: {maxAttempts: 1, budget: {percent: 100}}")
		c := a.Caller(protocol)
		var callers sync.WaitGroup
		for caller := range 4 {
			callers.Go(func() {
				for n := range 50 {
					body := strings.Repeat(string(rune('a'+caller)), n*n*10)
					c.Send("PUT", "/", body).WantStatus(200).WantBody(body)
				}
			})
		}
		callers.Wait()
		a.AwaitMetric(successes, 200)
		a.AwaitMetricAtLeast(hedges, 1)
	})
}

// A dependency that honours idempotency keys refuses a write whose twin is under way.
func TestAWriteIsNotRefusedBecauseOfItsOwnHedge(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := serveDesk(t)
		c := rig.Protect(t, up.Port, hedgeSoon, keyedRetry, noBreaker, patient).Caller(protocol)
		refuse := func(refused, status int, other http.HandlerFunc) *rig.Answer {
			call := c.Begin(c.Request(http.MethodDelete, "/held", nil, usualKey+": 1"))
			both := []*held{up.next(), up.next()}
			both[refused].answer(reply(status, "refused"))
			time.Sleep(50 * ms)
			both[1-refused].answer(other)
			return call.Answer()
		}
		for refused := range 2 {
			for _, status := range []int{404, 409, 500} {
				refuse(refused, status, healthy).WantStatus(200)
			}
		}
		refuse(1, 409, reply(402, "declined")).WantStatus(402)
		c.Transport.CloseIdleConnections() // a used one would be closed with the server's, and Go would send the write again
		refuse(1, 409, hangUp).WantFailure(rig.UpstreamReset, rig.MaybeSent)
	})
}

func TestAGRPCCallIsNotRefusedBecauseOfItsOwnHedge(t *testing.T) {
	t.Parallel()
	up := serveDesk(t)
	c := rig.Protect(t, up.Port, hedgeSoon, idempotentGRPC, noRetry).Caller(rig.H2C)
	call := c.Begin(grpcRequest(c))
	first := up.next()
	up.next().answer(trailersOnly(grpcNotFound))
	time.Sleep(50 * ms)
	first.answer(grpcReply(grpcOK, "a"))
	call.Answer().WantGRPCStatus(grpcOK)
}

func TestAHedgeThatWasNotSentLeavesTheUploadAlone(t *testing.T) {
	t.Parallel()
	const size = 32 << 20
	up := rig.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex()
		time.Sleep(100 * ms)
		w.WriteHeader(http.StatusServiceUnavailable)
		flush(w, "")
		n, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, n)
	})
	c := rig.Protect(t, up.Port, hedgeSoon, anyWrite, noRetry, "timeouts: {idle: 10s}").Caller(rig.HTTP1)
	c.Send(http.MethodPut, "/", strings.Repeat("x", size)).WantStatus(503).WantBody(fmt.Sprint(size))
}

// offersH2C is how Java's HttpClient begins every plaintext request.
func offersH2C(line string, fields ...string) string {
	return head(append([]string{line, "Host: h", "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAEAAEAA"}, fields...)...)
}

func TestARequestThatOffersH2CIsHedgedAndOtherUpgradesAreNot(t *testing.T) {
	t.Parallel()
	up := listen(t)
	a := rig.Protect(t, up.Port, hedgeSoon, patient)
	switched := func(protocol string) string {
		return head("HTTP/1.1 101 Switching Protocols", "Connection: Upgrade", "Upgrade: "+protocol)
	}
	caller, first := connect(a, up, head("GET / HTTP/1.1", "Host: h", "Connection: Upgrade", "Upgrade: websocket"))
	time.Sleep(100 * ms)
	first.pass(switched("websocket"), caller)

	request := offersH2C("GET / HTTP/1.1")
	caller, first = connect(a, up, request)
	second := up.accept()
	second.want(request)
	second.send(switched("h2c"))
	rig.Equal(t, "attempts", caller.wantResponse(101).Get(attempts), "2")
	first.wantClosed()
	caller.pass("ping", second)
	second.pass("pong", caller)
	a.AwaitMetric(hedges, 1)
}
