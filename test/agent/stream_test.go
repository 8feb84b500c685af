package agent_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"testing"
	"time"

	"golang.org/x/net/websocket"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/test/rig"
)

var (
	upgradeRequest  = head("GET /chat HTTP/1.1", "Host: payments", "Connection: keep-alive, Upgrade", "Upgrade: chat/2")
	upgradeResponse = head("HTTP/1.1 101 Switching Protocols", "connection: upgrade", "upgrade: chat/2")
)

// echo sends back each piece of the request's body as it comes.
func echo(contentType string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex()
		w.Header().Set("Content-Type", contentType)
		flush(w, "")
		piece := make([]byte, 32*rig.KiB)
		for {
			n, err := r.Body.Read(piece)
			flush(w, string(piece[:n]))
			if err != nil {
				return
			}
		}
	}
}

// events is an upstream's side of one response, written as the test goes.
func events(contentType string) (http.HandlerFunc, chan string) {
	pieces := make(chan string, 1)
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", contentType)
		for piece := ""; r.Context().Err() == nil; {
			flush(w, piece)
			select {
			case piece = <-pieces:
			case <-r.Context().Done():
			}
		}
	}, pieces
}

// A longStream opens a stream through an agent with the given rules, and
// returns a function that passes one more message along it.
type longStream func(t *testing.T, rules ...string) (a *rig.Agent, pass func())

func eventStream(protocol rig.Protocol, contentType string) longStream {
	return func(t *testing.T, rules ...string) (*rig.Agent, func()) {
		handler, pieces := events(contentType)
		a := rig.Protect(t, rig.Serve(t, handler).Port, rules...)
		c := a.Caller(protocol)
		body := c.Open(c.Request("GET", "/", nil))
		return a, func() {
			t.Helper()
			pieces <- "data: tick\n\n"
			wantText(t, body, "data: tick\n\n")
		}
	}
}

func webSocketStream(t *testing.T, rules ...string) (*rig.Agent, func()) {
	a := rig.Protect(t, rig.Serve(t, echoWebSocket).Port, rules...)
	return a, openWebSocket(t, a.Local)
}

var echoWebSocket = websocket.Handler(func(ws *websocket.Conn) { _, _ = io.Copy(ws, ws) }).ServeHTTP

func openWebSocket(t *testing.T, port rig.Port) (pass func()) {
	t.Helper()
	config, err := websocket.NewConfig("ws://payments/ws", "http://checkout")
	rig.Check(t, err)
	ws, err := websocket.NewClient(config, dial(t, port).conn)
	rig.Check(t, err)
	return func() {
		t.Helper()
		rig.Check(t, ws.SetDeadline(time.Now().Add(rig.Patience)))
		_, err := io.WriteString(ws, "tick")
		rig.Check(t, err)
		wantText(t, ws, "tick")
	}
}

func grpcStream(t *testing.T, rules ...string) (*rig.Agent, func()) {
	a := rig.Protect(t, rig.Serve(t, echo("application/grpc")).Port, rules...)
	c := a.Caller(rig.H2C)
	requests, send := io.Pipe()
	t.Cleanup(func() { _ = send.CloseWithError(io.ErrClosedPipe) })
	body := c.Open(c.Request("POST", grpcMethod, requests, grpcHeaders...))
	return a, func() {
		t.Helper()
		_, err := io.WriteString(send, message("tick"))
		rig.Check(t, err)
		wantText(t, body, message("tick"))
	}
}

var establishedStreams = map[string]longStream{
	"WebSocket":         webSocketStream,
	"events over HTTP1": eventStream(rig.HTTP1, "text/event-stream; charset=utf-8"),
	"events over h2c":   eventStream(rig.H2C, "text/event-stream"),
}

// envoyproxy/gateway#5446
func TestStreamsOutliveTheBuiltInTimeouts(t *testing.T) {
	t.Parallel()
	var busy, quiet []func()
	for _, open := range []longStream{webSocketStream, grpcStream, establishedStreams["events over HTTP1"], establishedStreams["events over h2c"]} {
		_, passBusy := open(t)
		_, passQuiet := open(t)
		busy, quiet = append(busy, passBusy), append(quiet, passQuiet)
	}
	slowUnary := serveDesk(t)
	c := rig.Protect(t, slowUnary.Port).Caller(rig.H2C)
	call := c.Begin(grpcRequest(c))
	request := slowUnary.next()

	for range 16 { // the built-in total is 15 s
		time.Sleep(time.Second)
		for _, pass := range busy {
			pass()
		}
	}
	for _, pass := range quiet {
		pass()
	}
	request.answer(grpcReply(grpcOK, "late"))
	call.Answer().WantGRPCStatus(grpcOK)
}

func TestEstablishedStreamEscapesTotalAndFreesItsSlot(t *testing.T) {
	t.Parallel()
	for name, open := range establishedStreams {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a, pass := open(t, "timeouts: {total: 2s}")
			a.AwaitMetric(successes, 1)
			a.AwaitMetric(slotsInUse, 0)
			time.Sleep(2500 * ms)
			pass()
		})
	}
}

func TestWrittenIdleEndsAQuietStream(t *testing.T) {
	t.Parallel()
	for name, open := range establishedStreams {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a, pass := open(t, "timeouts: {idle: 2s}")
			for range 12 {
				pass()
				time.Sleep(250 * ms)
			}
			a.AwaitMetric(timeouts("idle"), 1)
		})
	}
}

// grpc-web#361
//
// Five minutes are too long to wait. The rendered document has no streamIdle, and this
// test adds one, to show which responses get that in place of the built-in idle.
func TestBuiltInIdleSparesAResponseOfUnknownLength(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := rig.Serve(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", r.FormValue("type"))
			if r.URL.Path == "/sized" {
				w.Header().Set("Content-Length", "2")
			}
			flush(w, "a")
			rig.Sleep(r.Context(), 4*time.Second)
			flush(w, "b")
		})
		a := rig.Protect(t, up.Port)
		rendered, err := os.Open(a.ConfigFile)
		rig.Check(t, err)
		defer rendered.Close()
		doc, err := agentconfig.Decode(rendered)
		rig.Check(t, err)
		limits := &doc.Policies[0].Dependencies[0].Rules.Timeouts
		rig.Equal(t, "streamIdle as rendered", limits.StreamIdle, 0)
		limits.StreamIdle, doc.Policies[0].Revision = time.Second, "edited"
		edited, err := doc.Encode()
		rig.Check(t, err)
		a.WriteConfig(edited)
		rig.Eventually(t, func() error {
			if revision := a.State().Policies[0].Revision; revision != "edited" {
				return fmt.Errorf("the agent runs revision %s", revision)
			}
			return nil
		})

		c := a.Caller(protocol)
		sized := c.BeginGet("/sized?type=application/x-ndjson")
		c.Get("/?type=application/x-ndjson").WantAborted()
		c.Get("/?type=application/grpc-web").WantAborted()
		sized.Answer().WantBody("ab")
	})
}

func TestStreamingRouteEscapesItsDependencysTimeouts(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := serveDesk(t)
		a := rig.Protect(t, up.Port, noRetry, "timeouts: {response: 200ms, total: 300ms}", "routes:",
			"- {name: poll, match: {pathPrefix: /held}, streaming: true}",
			"- {name: strict, match: {pathPrefix: /strict}, streaming: true, timeouts: {response: 500ms}}")
		c := a.Caller(protocol)

		call, request := up.hold(c)
		c.Get("/strict").WantFailure(rig.Timeout, rig.MaybeSent).WantTook(500*ms, soon)
		finish := make(chan struct{})
		request.answer(begin("a", func(w http.ResponseWriter, _ *http.Request) {
			<-finish
			flush(w, "b")
		}))
		a.AwaitMetric(successes, 1)
		a.AwaitMetric(slotsInUse, 0)
		close(finish)
		call.Answer().WantBody("ab")
	})
}

// dapr#8761
func TestEachPieceOfABodyArrivesAtOnce(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		for _, contentType := range []string{"text/event-stream", "application/x-ndjson"} {
			_, pass := eventStream(protocol, contentType)(t, everyRule...)
			pass()
			pass()
		}
	})
}

// dapr#7173
func TestLargeBodiesStreamInFlatMemory(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		const size = 50 * rig.MiB
		whole := rig.Digest(rig.Payload(size))
		a := asShipped(t, rig.Serve(t, rig.Bulk).Port, everyRule...)
		c := a.Caller(protocol)
		a.WantMemoryWithin(24*rig.MiB, func() {
			body := c.Download(size)
			time.Sleep(500 * ms) // the upstream must be held back meanwhile
			rig.Equal(t, "download", rig.Digest(body), whole)
			c.Do(upload(c, "POST", size, false)).WantBody(whole)
		})
	})
}

func TestUpgradeCarriesAnyProtocol(t *testing.T) {
	t.Parallel()
	up := listen(t)
	caller := dial(t, rig.Protect(t, up.Port).Local)
	caller.send(upgradeRequest + "eager")
	server := up.accept()
	server.want(upgradeRequest)
	server.pass(upgradeResponse+"greeting", caller)
	server.want("eager")

	caller.pass("\x00\xff not HTTP\n\n", server)
	caller.closeWrite()
	server.wantEOF()
	server.pass("farewell", caller)
	server.close()
	caller.wantEOF()
}

func TestUpgradeIsAnOrdinaryCallUntilItIsAccepted(t *testing.T) {
	t.Parallel()
	up := listen(t)
	a := rig.Protect(t, up.Port, quickRetry)
	caller, server := connect(a, up, upgradeRequest)
	server.send(head("HTTP/1.1 503 Busy", "Content-Length: 0"))
	server = up.accept()
	server.want(upgradeRequest)
	server.send(head("HTTP/1.1 403 Forbidden", "Content-Length: 0"))
	caller.wantResponse(403)

	caller.pass(plainGET, server)
	server.pass(plainOK, caller)
	a.AwaitMetric(successes, 2)
}
