package agent_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/breakwater-dev/breakwater/test/rig"
)

func TestH2CFieldsArriveAsSent(t *testing.T) {
	t.Parallel()
	up := serveFrames(t)
	request := []string{":method: POST", ":scheme: http", ":authority: PAYMENTS:80", ":path: //a/../%2f?b=|",
		"x-twice: 1", "cookie: a=1", "x-empty: ", "cookie: b=2", "x-twice: 2", "te: trailers"}
	caller := dialFrames(t, rig.Protect(t, up.Port, everyRule...).Local).stream(1)
	caller.sendHead(more, request...)
	server := up.next()
	server.wantHead(request...)

	server.sendHead(more, ":status: 100")
	caller.wantHead(":status: 100")
	caller.sendData(more, "order").sendHead(last, "x-sum: 5")
	server.wantHead("x-sum: 5")
	rig.Equal(t, "request body", server.wholeBody().String(), "order")

	response := []string{":status: 200", "set-cookie: b=2", "x-z: 1", "set-cookie: a=1"}
	server.sendHead(more, response...)
	caller.wantHead(response...)
	server.sendData(more, "receipt").sendHead(last, "x-sum: 7")
	caller.wantHead("x-sum: 7")
	rig.Equal(t, "response body", caller.wholeBody().String(), "receipt")
}

func TestRefusedStreamIsRetriedWhateverItsMethodAndSize(t *testing.T) {
	t.Parallel()
	for name, refuse := range map[string]func(*stream){
		"reset":  func(s *stream) { s.sendReset(http2.ErrCodeRefusedStream) },
		"GOAWAY": func(s *stream) { s.peer.goAway(0) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const size = 3 * rig.MiB
			// With no window at first, the stream is refused before its body is sent.
			up := serveFrames(t, http2.Setting{ID: http2.SettingInitialWindowSize, Val: 0})
			c := rig.Protect(t, up.Port, quickRetry).Caller(rig.H2C)
			call := c.Begin(upload(c, "POST", size, true))
			refuse(up.next())

			retry := up.next()
			rig.Check(t, retry.peer.write(func(f *http2.Framer) error { return f.WriteWindowUpdate(retry.id, 2*size) }))
			rig.Equal(t, "delivered body", rig.Digest(retry.wholeBody()), rig.Digest(rig.Payload(size)))
			retry.sendHead(last, ":status: 201")
			call.Answer().WantStatus(201)
		})
	}
}

func TestASharedConnectionsGOAWAYLetsItsCallsFinishAndIsHiddenFromTheCaller(t *testing.T) {
	t.Parallel()
	up := serveFrames(t)
	caller := dialFrames(t, rig.Protect(t, up.Port, pooled).Local)
	first := caller.stream(1).sendHead(last, getFields...)
	draining := up.next()
	draining.peer.goAway(draining.id)
	draining.sendHead(more, ":status: 200")
	first.wantStatus("200") // so the agent has read the GOAWAY

	second := caller.stream(3).sendHead(last, getFields...)
	fresh := up.next()
	if fresh.peer == draining.peer {
		t.Error("a stream was opened after GOAWAY")
	}
	fresh.sendHead(last, ":status: 204")
	second.wantStatus("204")

	draining.sendData(last, "done")
	rig.Equal(t, "body", first.wholeBody().String(), "done")
	rig.Receive(t, "the drained connection to close", draining.peer.closed)
	rig.Equal(t, "GOAWAYs that the caller got", len(caller.goAways), 0)
}

func TestUpstreamsStreamLimitIsRespected(t *testing.T) {
	t.Parallel()
	up := serveFrames(t, http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: 1})
	c := rig.Protect(t, up.Port, patient).Caller(rig.H2C)
	warmUp := c.BeginGet("/") // by its end the agent knows the limit
	up.next().sendHead(last, ":status: 200")
	warmUp.Answer().WantStatus(200)

	calls := []*rig.Pending{c.BeginGet("/"), c.BeginGet("/")}
	first, second := up.next(), up.next()
	if first.peer == second.peer {
		t.Error("two streams were open on a connection that allows one")
	}
	first.sendHead(last, ":status: 200")
	second.sendHead(last, ":status: 200")
	for _, call := range calls {
		call.Answer().WantStatus(200)
	}
}

func TestResponseThatEndsBeforeItsRequestIsWhole(t *testing.T) {
	t.Parallel()
	up := serveFrames(t, http2.Setting{ID: http2.SettingInitialWindowSize, Val: 0})
	a := rig.Protect(t, up.Port)
	c := a.Caller(rig.H2C)
	call := c.Begin(upload(c, "POST", 8*rig.MiB, true))
	// RFC 9113, 8.1: a reset with no error only stops the upload.
	up.next().sendHead(more, ":status: 413").sendData(last, "too large").sendReset(http2.ErrCodeNo)
	call.Answer().WantStatus(413).WantBody("too large")
	a.AwaitMetric(successes, 1)
}

func TestSIGTERMSendsGOAWAY(t *testing.T) {
	t.Parallel()
	a := rig.Protect(t, rig.Serve(t, healthy).Port)
	caller := dialFrames(t, a.Local)
	caller.stream(1).sendHead(last, getFields...).wantStatus("200")
	a.Signal(syscall.SIGTERM)
	rig.Equal(t, "code", rig.Receive(t, "GOAWAY", caller.goAways), http2.ErrCodeNo)
	rig.Check(t, a.Wait(rig.Patience))
}

func TestConcurrentCallsGetTheirOwnAnswers(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := rig.Serve(t, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			reply(200, string(body), "X-Call: "+r.Header.Get("X-Call"))(w, r)
		})
		a := rig.Protect(t, up.Port, everyRule...)
		callers := []*rig.Caller{a.Caller(protocol), a.Caller(protocol)}
		var wg sync.WaitGroup
		for worker := range 32 {
			wg.Go(func() {
				for call := range 10 {
					id := fmt.Sprint(worker, "-", call)
					body := fmt.Sprintf("%*s", call*7000, id)
					callers[worker%2].Send("POST", "/", body, "X-Call: "+id).WantBody(body).WantHeader("X-Call", id)
				}
			})
		}
		wg.Wait()
	})
}

func TestSlowReadersHoldBoundedMemoryAndBlockNobody(t *testing.T) {
	t.Parallel()
	a := asShipped(t, rig.Serve(t, rig.Bulk).Port)
	c := a.Caller(rig.H2C)
	c.Transport.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 16 * rig.KiB}
	const size = 8 * rig.MiB

	a.WantMemoryWithin(48*rig.MiB, func() {
		var stalled []io.Reader
		for range 100 {
			stalled = append(stalled, c.Download(size))
		}
		time.Sleep(time.Second) // for whatever buffers there are to fill
		whole := rig.Digest(rig.Payload(size))
		rig.Equal(t, "a download beside the stalled ones", rig.Digest(c.Download(size)), whole)
		rig.Equal(t, "a stalled download, resumed", rig.Digest(stalled[0]), whole)
	})
}

func TestStalledUploadsHoldBoundedMemoryAndBlockNobody(t *testing.T) {
	t.Parallel()
	up := serveFrames(t, http2.Setting{ID: http2.SettingInitialWindowSize, Val: 0})
	a := asShipped(t, up.Port)
	c := a.Caller(rig.H2C)

	a.WantMemoryWithin(48*rig.MiB, func() {
		for range 100 {
			c.Begin(upload(c, "POST", 8*rig.MiB, true))
			up.next()
		}
		time.Sleep(time.Second)
		call := c.Begin(upload(c, "POST", rig.MiB, true))
		served := up.next()
		rig.Check(t, served.peer.write(func(f *http2.Framer) error { return f.WriteWindowUpdate(served.id, 2*rig.MiB) }))
		rig.Equal(t, "an upload beside the stalled ones", served.wholeBody().Len(), rig.MiB)
		served.sendHead(last, ":status: 200")
		call.Answer().WantStatus(200)
	})
}

func TestFloodsOfFramesHoldBoundedMemory(t *testing.T) {
	t.Parallel()
	const frames = 50_000
	for name, send := range map[string]func(p *peer, i uint32) error{
		"streams that are reset at once": func(p *peer, i uint32) error {
			(&stream{peer: p, id: 2*i + 1}).sendHead(last, getFields...)
			return p.framer.WriteRSTStream(2*i+1, http2.ErrCodeCancel)
		},
		"pings whose answers are not read": func(p *peer, _ uint32) error { return p.framer.WritePing(false, [8]byte{}) },
		"headers that never end": func(p *peer, i uint32) error {
			field := slices.Concat([]byte("\x00\x01x\x7e"), slices.Repeat([]byte("y"), 126)) // x: yyy…, a literal
			if i == 0 {
				return p.framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: field})
			}
			return p.framer.WriteContinuation(1, false, slices.Repeat(field, 16))
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := asShipped(t, rig.Serve(t, healthy).Port)
			a.WantMemoryWithin(32*rig.MiB, func() {
				p := dialDeaf(t, a.Local)
				// The agent may stop reading, or hang up.
				rig.Check(t, p.conn.SetWriteDeadline(time.Now().Add(5*time.Second)))
				for i := uint32(0); i < frames && send(p, i) == nil; {
					i++
				}
				p.close()
				a.AwaitMetricAtMost("go_goroutines", 100)
			})
			a.Caller(rig.H2C).Get("/").WantStatus(200)
			a.AwaitMetric(transitions, 0)
		})
	}
}
