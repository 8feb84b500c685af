package agent_test

import (
	"testing"
	"time"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// These responses break the RFCs, and common clients accept them.

// istio#28433. Python's requests reads the last chunk of such a response, and waits if there is none.
func TestChunkedResponseThatMayHaveNoBodyIsCarriedAsItIs(t *testing.T) {
	t.Parallel()
	const lastChunk = "0\r\n\r\n"
	noContent := head("HTTP/1.1 204 No Content", "Transfer-Encoding: chunked")
	for name, packets := range map[string][]string{
		"in one packet":              {noContent + lastChunk},
		"with the last chunk later":  {noContent, lastChunk},
		"with the last chunk in two": {noContent + lastChunk[:2], lastChunk[2:]},
		"with no last chunk":         {noContent},
		"as a 304":                   {head("HTTP/1.1 304 Not Modified", "Transfer-Encoding: chunked"), lastChunk},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.EachWay(t, func(t *testing.T, way rig.Way) {
				up := listen(t)
				caller, server := connectWires(t, way(up.Port), up)
				rig.Check(t, caller.conn.SetDeadline(time.Now().Add(rig.Patience)))
				caller.pass(plainGET, server)
				for _, packet := range packets {
					server.send(packet)
					time.Sleep(100 * ms)
				}
				for _, packet := range packets {
					caller.want(packet)
				}

				caller.pass(plainGET, server)
				server.pass(plainOK, caller)
			})
		})
	}
}

// More calls than it takes to open a breaker.
const oddCalls = 25

// envoy#23461
func TestControlByteInACookieIsCarriedOverHTTP1(t *testing.T) {
	t.Parallel()
	rig.EachWay(t, func(t *testing.T, way rig.Way) {
		up := listen(t)
		caller, server := connectWires(t, way(up.Port), up)
		for range oddCalls {
			caller.pass(plainGET, server)
			server.pass(head("HTTP/1.1 200 OK", "Set-Cookie: id=a\x01b", "Content-Length: 2")+"ok", caller)
		}
		caller.pass(head("GET / HTTP/1.1", "Host: payments", "Cookie: id=a\x01b"), server)
		server.pass(plainOK, caller)
	})
}

func TestControlByteInACookieIsCarriedOverHTTP2(t *testing.T) {
	t.Parallel()
	rig.EachWay(t, func(t *testing.T, way rig.Way) {
		caller, server := connectRecorders(t, way)
		response := []string{":status: 200", "set-cookie: id=a\x01b"}
		for i := uint32(0); i < oddCalls && !t.Failed(); i++ {
			call := caller.stream(3+2*i).sendHead(last, getFields...)
			server.next().sendHead(last, response...)
			call.wantHead(response...)
		}
	})
}
