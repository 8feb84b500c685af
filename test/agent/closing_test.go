package agent_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// These tests hold that the end of a connection on one side of the agent reaches the other.

// connectWires returns both ends of an HTTP/1.1 connection that has carried one call.
func connectWires(t *testing.T, port rig.Port, up *rawUpstream) (caller, server *wire) {
	t.Helper()
	caller = dial(t, port)
	caller.send(plainGET)
	server = up.accept()
	server.want(plainGET)
	server.pass(plainOK, caller)
	return caller, server
}

// wantClosedSoon is wantClosed, before any timeout of the agent's could be the cause.
func (w *wire) wantClosedSoon() {
	w.t.Helper()
	rig.Check(w.t, w.conn.SetReadDeadline(time.Now().Add(soon)))
	w.wantClosed()
}

func TestClosingOneEndOfAnIdleConnectionClosesTheOther(t *testing.T) {
	t.Parallel()
	rig.EachWay(t, func(t *testing.T, way rig.Way) {
		up := listen(t)
		port := way(up.Port)
		for _, end := range []func(*wire){(*wire).close, (*wire).reset} {
			caller, server := connectWires(t, port, up)
			end(caller)
			server.wantClosedSoon()

			caller, server = connectWires(t, port, up)
			end(server)
			caller.wantClosedSoon()
		}
	})
}

func TestCallersCloseOfHTTP2ReachesTheServer(t *testing.T) {
	t.Parallel()
	rig.EachWay(t, func(t *testing.T, way rig.Way) {
		caller, server := connectRecorders(t, way)
		caller.close()
		server.wantDisconnected()
	})
}

func TestServersCloseOfHTTP2ReachesTheCaller(t *testing.T) {
	t.Parallel()
	rig.EachWay(t, func(t *testing.T, way rig.Way) {
		caller, server := connectRecorders(t, way)
		server.close()
		caller.wantDisconnected()
	})
}

// A client sends such a request again on a new connection, if it may. After a 502 it would not.
func TestServersLastCloseThatCrossesARequestReachesTheCallerAsAClose(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"GET", "POST"} {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			rig.EachWay(t, func(t *testing.T, way rig.Way) {
				listener, port := rig.Listen(t, 0)
				up := &rawUpstream{Port: port, t: t, conns: make(chan *wire, 1)}
				go acceptAll(t, listener, func(w *wire) {
					_, err := w.Peek(1)
					if err == nil {
						_ = listener.Close()
						up.conns <- w
						<-t.Context().Done()
					}
				})
				caller, server := connectWires(t, way(port), up)
				rig.Eventually(t, port.Refuses)
				caller.pass(head(method+" / HTTP/1.1", "Host: payments", "Content-Length: 0"), server)
				server.close()
				caller.wantClosedSoon()
			})
		})
	}
}

// grpc-go reads the reason from the first GOAWAY, and pings less often after too_many_pings.
func TestGoAwayReachesTheCallerWithItsReason(t *testing.T) {
	t.Parallel()
	for code, debug := range map[http2.ErrCode]string{http2.ErrCodeNo: "max_age", http2.ErrCodeEnhanceYourCalm: "too_many_pings"} {
		t.Run(debug, func(t *testing.T) {
			t.Parallel()
			rig.EachWay(t, func(t *testing.T, way rig.Way) {
				caller, server := connectRecorders(t, way)
				call := caller.stream(3).sendHead(last, getFields...)
				request := server.next()
				rig.Check(t, server.write(func(f *http2.Framer) error { return f.WriteGoAway(request.id, code, []byte(debug)) }))
				want := fmt.Sprintf("%s: %s", code, debug)
				caller.await("a first GOAWAY of "+want, func(seen *record) bool { return len(seen.goAways) > 0 && seen.goAways[0] == want })

				request.sendHead(last, ":status: 200")
				call.wantStatus("200")
				server.close()
				caller.wantDisconnected()
			})
		})
	}
}

func TestGoAwayThatACloseFollowsAtOnceReachesTheCaller(t *testing.T) {
	t.Parallel()
	rig.EachWay(t, func(t *testing.T, way rig.Way) {
		caller, server := connectRecorders(t, way)
		rig.Check(t, server.write(func(f *http2.Framer) error {
			return f.WriteGoAway(1, http2.ErrCodeEnhanceYourCalm, []byte("too_many_pings"))
		}))
		server.closeWrite()
		caller.wantDisconnected()
		caller.await("the server's GOAWAY", func(seen *record) bool {
			return len(seen.goAways) > 0 && strings.HasSuffix(seen.goAways[0], "too_many_pings")
		})
	})
}
