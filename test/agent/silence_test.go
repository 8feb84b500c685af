package agent_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// These tests hold the timeouts to the dependency's silence. test/outcomes has more.

// sip reads a request's body at that many bytes a second, and then does the rest.
func sip(rate int, then http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for err := error(nil); err == nil; time.Sleep(50 * ms) {
			_, err = io.CopyN(io.Discard, r.Body, int64(rate/20))
		}
		then(w, r)
	}
}

// deaf reads nothing of a request.
func deaf(t *testing.T) http.HandlerFunc {
	return func(http.ResponseWriter, *http.Request) { <-t.Context().Done() }
}

// The upload takes longer than the built-in response and total, and buffers take most of it at once.
func TestUploadThatIsReadSteadilyOutlivesTheBuiltInTimeouts(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		ca, handler := newAuthority(t), sip(180*rig.KiB, healthy)
		plain := rig.Protect(t, rig.Serve(t, handler).Port)
		secure := trusting(ca).protect(rig.ServeOn(t, 0, ca.server(serverName), handler).Port, originate)
		direct := rig.NewCaller(t, rig.Serve(t, handler).Port, protocol)

		answers := make(chan *rig.Answer)
		for _, c := range []*rig.Caller{plain.Caller(protocol), secure.Caller(protocol), direct} {
			request := upload(c, "POST", 3*rig.MiB, true)
			go func() { answers <- c.Do(request) }()
		}
		for range 3 {
			(<-answers).WantStatus(200).WantTook(16*time.Second, time.Minute)
		}
	})
}

// After fast uploads, the server's kernel has room for all of a slow one.
func TestUploadThatTheServersKernelHasTakenWholeIsStillSeenBeingRead(t *testing.T) {
	t.Parallel()
	up := listen(t)
	const size = 200 * rig.KiB
	caller, server := connect(rig.Protect(t, up.Port, "timeouts: {response: 8s}"), up, head("POST / HTTP/1.1", "Host: payments", "Content-Length: "+strconv.Itoa(size)))
	rig.Check(t, server.conn.SetReadBuffer(size))
	caller.send(strings.Repeat(".", size))
	for range 20 {
		time.Sleep(600 * ms)
		_, err := io.CopyN(io.Discard, server.conn, size/20)
		rig.Check(t, err)
	}
	server.pass(plainOK, caller)
}

func TestUploadIsSeenBeingReadFromTheSocketBehindAHugeWindow(t *testing.T) {
	t.Parallel()
	const size = 2 * rig.MiB
	up := listenTCP(t)
	c := rig.Protect(t, up.Port, "timeouts: {response: 2s}").Caller(rig.H2C)
	call := c.Begin(upload(c, "POST", size, true))
	server := up.accept()
	_ = newPeer(server, http2.Setting{ID: http2.SettingInitialWindowSize, Val: rig.GiB}).framer.WriteWindowUpdate(0, rig.GiB)
	for range 100 {
		time.Sleep(50 * ms)
		_, err := io.CopyN(io.Discard, server, size/100)
		rig.Check(t, err)
	}
	server.send(headFrames(0))
	call.Answer().WantStatus(200)
}

// A write that has filled the socket goes on only when a third of that has drained.
func TestIdleTimeoutSparesAnUploadThatIsReadSteadily(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := rig.Serve(t, func(w http.ResponseWriter, r *http.Request) {
			slowPart := *r
			slowPart.Body = io.NopCloser(io.LimitReader(r.Body, 2*rig.MiB))
			sip(400*rig.KiB, func(http.ResponseWriter, *http.Request) { healthy(w, r) })(w, &slowPart)
		})
		c := rig.Protect(t, up.Port, "timeouts: {idle: 2s}").Caller(protocol)
		c.Do(upload(c, "POST", 16*rig.MiB, true)).WantStatus(200)
	})
}

func TestResponseTimeoutRunsOnceAnUploadIsNoLongerRead(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := rig.Serve(t, byPath(map[string]http.HandlerFunc{"/deaf": deaf(t), "/all": sip(400*rig.KiB, hang)}))
		a := rig.Protect(t, up.Port, "timeouts: {response: 2s}")
		c := a.Caller(protocol)
		c.Do(c.Request("POST", "/deaf", rig.Payload(512*rig.KiB))).WantFailure(rig.Timeout, rig.MaybeSent).WantTook(2*time.Second, soon)
		c = a.Caller(protocol)
		c.Do(c.Request("POST", "/all", rig.Payload(rig.MiB))).WantFailure(rig.Timeout, rig.MaybeSent).WantTook(3*time.Second, rig.Patience)
		a.AwaitMetric(timeouts("response"), 2)
		a.AwaitMetric(failures, 2)
	})
}

func TestOtherStreamsUploadsDoNotKeepAnUnreadOneAlive(t *testing.T) {
	t.Parallel()
	up := rig.Serve(t, byPath(map[string]http.HandlerFunc{"/deaf": deaf(t), "/": rig.Bulk}))
	c := rig.Protect(t, up.Port, "timeouts: {response: 2s}").Caller(rig.H2C)
	c.Post("/").WantStatus(200)

	unread := make(chan *rig.Answer, 1)
	request := c.Request("POST", "/deaf", rig.Payload(256*rig.KiB))
	go func() { unread <- c.Do(request) }()
	for began := time.Now(); len(unread) == 0 && time.Since(began) < rig.Patience; time.Sleep(20 * ms) {
		c.Do(upload(c, "POST", 128*rig.KiB, true)).WantStatus(200)
	}
	(<-unread).WantFailure(rig.Timeout, rig.MaybeSent).WantTook(2*time.Second, soon)
}

func TestObserveNotesNoTimeoutForAnUploadThatIsBeingRead(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := rig.Serve(t, byPath(map[string]http.HandlerFunc{
			"/":     sip(400*rig.KiB, healthy),
			"/slow": func(w http.ResponseWriter, r *http.Request) { time.Sleep(5 * time.Second); healthy(w, r) },
		}))
		policy := rig.PolicyFor(t, up.Port, "timeouts: {response: 2s}")
		policy.Spec = []string{"mode: Observe"}
		a := rig.Start(t, policy)
		c := a.Caller(protocol)
		c.Do(upload(c, "POST", 2*rig.MiB, true)).WantStatus(200)
		c.Post("/slow").WantStatus(200)
		a.AwaitMetric("breakwater_calls_total", 2)
		a.AwaitMetric(observed(rig.Timeout), 1)
	})
}

// dribble writes text in that many pieces, 200 ms apart, for as long as it is read.
func dribble(conn net.Conn, text string, pieces int) {
	for i := range pieces {
		time.Sleep(200 * ms)
		if _, err := io.WriteString(conn, text[i*len(text)/pieces:(i+1)*len(text)/pieces]); err != nil {
			return
		}
	}
}

// headFrames returns an answer of 200 on stream 1, as a HEADERS frame and that many
// CONTINUATION frames. Each holds a field of 100 bytes.
func headFrames(continuations int) string {
	var frames strings.Builder
	framer, field := http2.NewFramer(&frames, nil), "\x00\x01a\x60"+strings.Repeat("b", 0x60)
	_ = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: []byte("\x88" + field), EndStream: true, EndHeaders: continuations == 0})
	for i := range continuations {
		_ = framer.WriteContinuation(1, i == continuations-1, []byte(field))
	}
	return frames.String()
}

func TestHeadThatIsStillArrivingMeetsOnlyTheTotalTimeout(t *testing.T) {
	t.Parallel()
	long := head("HTTP/1.1 200 OK", "Content-Length: 0", "A: "+strings.Repeat("b", 100))
	for name, test := range map[string]struct {
		protocol rig.Protocol
		head     string
	}{
		"HTTP1":           {rig.HTTP1, long},
		"HTTP1 interim":   {rig.HTTP1, strings.Repeat(head("HTTP/1.1 102 Processing"), 50) + long},
		"h2c one frame":   {rig.H2C, headFrames(0)},
		"h2c many frames": {rig.H2C, headFrames(19)},
	} {
		for _, endless := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " endless=", endless), func(t *testing.T) {
				t.Parallel()
				pieces, rules := 20, "timeouts: {response: 2s}"
				if endless {
					pieces, rules = 40, "timeouts: {response: 2s, total: 4s}"
				}
				var a *rig.Agent
				var call *rig.Pending
				var server *wire
				if test.protocol == rig.HTTP1 {
					up := listen(t)
					a = rig.Protect(t, up.Port, noRetry, rules)
					call = a.Caller(test.protocol).BeginGet("/")
					server = up.accept()
				} else {
					up := serveFrames(t)
					a = rig.Protect(t, up.Port, noRetry, rules)
					call = a.Caller(test.protocol).BeginGet("/")
					server = up.next().peer.wire
				}
				dribble(server.conn, test.head, pieces)
				if endless {
					call.Answer().WantFailure(rig.Timeout, rig.MaybeSent)
					a.AwaitMetric(timeouts("total"), 1)
				} else {
					call.Answer().WantStatus(200)
				}
			})
		}
	}
}

// The profile has a response of 1 s and a total of 3 s, and the server sends no 100 Continue.
func TestPauseAfterExpectIsTheCallers(t *testing.T) {
	t.Parallel()
	const pause = 4 * time.Second
	t.Run("HTTP1", func(t *testing.T) {
		t.Parallel()
		up := listen(t)
		caller, server := connect(rig.Protect(t, up.Port, "profile: Internal"), up, expectContinue)
		time.Sleep(pause)
		caller.pass("order", server)
		server.pass(plainOK, caller)
	})
	t.Run("h2c", func(t *testing.T) {
		t.Parallel()
		up := serveFrames(t)
		caller := dialFrames(t, rig.Protect(t, up.Port, "profile: Internal").Local).stream(1).
			sendHead(more, ":method: POST", ":scheme: http", ":authority: payments", ":path: /", "expect: 100-continue")
		server := up.next()
		time.Sleep(pause)
		caller.sendData(last, "order")
		server.wholeBody()
		server.sendHead(last, ":status: 200")
		caller.wantStatus("200")
	})
}

func TestEndlessPauseAfterExpectMeetsIdleAndIsNeutral(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		a := rig.Protect(t, rig.Serve(t, deaf(t)).Port, "timeouts: {response: 100ms, idle: 1s}")
		c := a.Caller(protocol)
		c.Transport.ExpectContinueTimeout = time.Hour
		c.Post("/", "Expect: 100-continue").WantFailure(rig.Timeout, rig.MaybeSent).WantTook(time.Second, soon)
		a.AwaitMetric(timeouts("idle"), 1)
		a.AwaitMetric(neutrals, 1)
	})
}
