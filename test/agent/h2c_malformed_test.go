package agent_test

import (
	"net"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// wantRefused wants a reset or a 4xx: RFC 9113, 8.1.1 allows either.
func (s *stream) wantRefused(what string) {
	t := s.peer.t
	t.Helper()
	select {
	case <-s.resets:
	case fields := <-s.heads:
		if !strings.HasPrefix(fields[0], ":status: 4") {
			t.Errorf("%s: got %q, want a refusal", what, fields)
		}
	case <-time.After(rig.Patience):
		t.Fatalf("%s: got no answer", what)
	}
}

func TestMalformedH2CRequestEndsOnlyItsOwnStream(t *testing.T) {
	t.Parallel()
	up := serveFrames(t)
	caller := dialFrames(t, rig.Protect(t, up.Port, hairTrigger).Local)
	with := func(fields ...string) []string { return slices.Concat(getFields, fields) }

	id := uint32(1)
	for name, fields := range map[string][]string{
		"no path":                getFields[:3],
		"two paths":              with(":path: /other"),
		"late pseudo-header":     slices.Concat(getFields[:3], []string{"x-a: 1", ":path: /"}),
		"upper-case name":        with("X-A: 1"),
		"line break in a value":  with("x-a: 1\r\nx-b: 2"),
		"connection header":      with("transfer-encoding: chunked"),
		"length but no body":     with("content-length: 5"),
		"length is not a number": with("content-length: five"),
	} {
		caller.stream(id).sendHead(last, fields...).wantRefused(name)
		id += 2
	}
	rig.Equal(t, "streams that reached the upstream", len(up.opened), 0)

	good := caller.stream(id).sendHead(last, getFields...)
	up.next().sendHead(last, ":status: 200")
	good.wantStatus("200")
}

func TestOversizedH2CHeadGets431(t *testing.T) {
	t.Parallel()
	caller := dialFrames(t, rig.Protect(t, rig.Serve(t, healthy).Port).Local)
	padded := func(kibibytes int) []string {
		return slices.Concat(getFields, slices.Repeat([]string{"x-pad: " + strings.Repeat("p", 10*rig.KiB)}, kibibytes/10))
	}
	caller.stream(1).sendHead(last, padded(120)...).wantStatus("200")
	caller.stream(3).sendHead(last, padded(130)...).wantStatus("431")
}

func TestBrokenH2CConnectionGetsGOAWAYAndHarmsNoOther(t *testing.T) {
	t.Parallel()
	a := rig.Protect(t, rig.Serve(t, healthy).Port, hairTrigger)
	for name, tc := range map[string]struct {
		kind    http2.FrameType
		stream  uint32
		payload string
		want    http2.ErrCode
	}{
		"data on stream 0":         {http2.FrameData, 0, "x", http2.ErrCodeProtocol},
		"data on an idle stream":   {http2.FrameData, 9, "x", http2.ErrCodeProtocol},
		"a server's stream number": {http2.FrameHeaders, 2, "\x82\x86\x84", http2.ErrCodeProtocol},
		"index past the table":     {http2.FrameHeaders, 1, "\xff\x7f", http2.ErrCodeCompression},
		"short ping":               {http2.FramePing, 0, "x", http2.ErrCodeFrameSize},
		"overflowing window":       {http2.FrameWindowUpdate, 0, "\x7f\xff\xff\xff", http2.ErrCodeFlowControl},
		"frame size of zero":       {http2.FrameSettings, 0, "\x00\x05\x00\x00\x00\x00", http2.ErrCodeProtocol},
	} {
		t.Run(name, func(t *testing.T) {
			p := dialFrames(t, a.Local)
			rig.Check(t, p.write(func(f *http2.Framer) error {
				return f.WriteRawFrame(tc.kind, http2.FlagHeadersEndHeaders, tc.stream, []byte(tc.payload))
			}))
			rig.Equal(t, "code", rig.Receive(t, "GOAWAY", p.goAways), tc.want)
			rig.Receive(t, "the connection to close", p.closed)
		})
	}
	a.Caller(rig.H2C).Get("/").WantStatus(200)
}

func TestMalformedH2CResponseBecomesAClearError(t *testing.T) {
	t.Parallel()
	up := serveFrames(t)
	c := rig.Protect(t, up.Port, noRetry, noBreaker).Caller(rig.H2C)
	for name, respond := range map[string]func(*stream){
		"no-status":           func(s *stream) { s.sendHead(last, "x-a: 1") },
		"status-is-no-number": func(s *stream) { s.sendHead(last, ":status: fine") },
		"upper-case-name":     func(s *stream) { s.sendHead(last, ":status: 200", "X-A: 1") },
		"data-first":          func(s *stream) { s.sendData(last, "x") },
		"interim-that-ends":   func(s *stream) { s.sendHead(last, ":status: 103") },
		"huge-head":           func(s *stream) { s.sendHead(last, ":status: 200", "x-big: "+strings.Repeat("x", 200*rig.KiB)) },
		"not-frames":          func(s *stream) { s.peer.offer(plainOK) },
	} {
		call := c.BeginGet("/" + name)
		respond(up.next())
		call.Answer().WantFailure(rig.UpstreamReset, rig.MaybeSent)
	}
}

func TestH2CBodyShorterThanItsLengthIsAFailure(t *testing.T) {
	t.Parallel()
	up := serveFrames(t)
	a := rig.Protect(t, up.Port, noRetry)
	caller := dialFrames(t, a.Local).stream(1).sendHead(last, getFields...)
	server := up.next().sendHead(more, ":status: 200", "content-length: 100")
	caller.wantStatus("200")
	server.sendData(last, "half")
	rig.Receive(t, "a reset", caller.resets)
	a.AwaitMetric(failures, 1)
}

func TestH2CCallToAnHTTP1ServerGetsAClearError(t *testing.T) {
	t.Parallel()
	up := httptest.NewServer(healthy)
	defer up.Close()
	call := rig.Protect(t, rig.Port(up.Listener.Addr().(*net.TCPAddr).Port), noRetry).Caller(rig.H2C).BeginGet("/")
	if answer := call.Answer(); answer.Status != 502 || answer.Header.Get("Breakwater-Error") == "" {
		t.Errorf("want the agent's 502, got %s", answer)
	}
}
