package agent_test

import (
	"io"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/netutil"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// These tests hold that a connection to a dependency belongs to one caller's connection.

// serveWith is rig.Serve for a test that needs the server or the listener.
func serveWith(t *testing.T, listener net.Listener, handler http.HandlerFunc) *http.Server {
	server := &http.Server{Handler: handler, Protocols: new(http.Protocols), ReadHeaderTimeout: rig.Patience}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return server
}

// connectionLogins binds the body of /login to its connection, and answers /whoami with it.
func connectionLogins() http.HandlerFunc {
	var users sync.Map
	return byPath(map[string]http.HandlerFunc{
		"/login": func(_ http.ResponseWriter, r *http.Request) {
			user, _ := io.ReadAll(r.Body)
			users.Store(r.RemoteAddr, user)
		},
		"/whoami": func(w http.ResponseWriter, r *http.Request) {
			user, _ := users.LoadOrStore(r.RemoteAddr, []byte("nobody"))
			_, _ = w.Write(user.([]byte))
		},
		"/503": unavailable,
	})
}

// loggedIn returns a caller that keeps one connection.
func loggedIn(t *testing.T, port rig.Port, protocol rig.Protocol, user string) *rig.Caller {
	t.Helper()
	c := rig.NewCaller(t, port, protocol)
	c.Transport.MaxConnsPerHost = 1
	c.Send("POST", "/login", user).WantStatus(200)
	return c
}

func TestCallersKeepTheLoginsOfTheirOwnConnections(t *testing.T) {
	eachProtocolAndWay(t, func(t *testing.T, protocol rig.Protocol, way rig.Way) {
		port := way(rig.Serve(t, connectionLogins()).Port)
		callers := map[string]*rig.Caller{}
		for _, user := range []string{"ann", "bob", "cyd", "dee"} {
			callers[user] = loggedIn(t, port, protocol, user)
		}
		var wg sync.WaitGroup
		for user, c := range callers {
			wg.Go(func() {
				for i := 0; i < 50 && !t.Failed(); i++ {
					c.Get("/whoami").WantBody(user)
				}
			})
		}
		wg.Wait()
	})
}

func TestLoginEndsWithItsCallersConnection(t *testing.T) {
	eachProtocolAndWay(t, func(t *testing.T, protocol rig.Protocol, way rig.Way) {
		port := way(rig.Serve(t, connectionLogins()).Port)
		loggedIn(t, port, protocol, "ann").Transport.CloseIdleConnections()
		rig.NewCaller(t, port, protocol).Get("/whoami").WantBody("nobody")
	})
}

func TestLoginOutlastsAFailedCall(t *testing.T) {
	eachProtocolAndWay(t, func(t *testing.T, protocol rig.Protocol, way rig.Way) {
		c := loggedIn(t, way(rig.Serve(t, connectionLogins()).Port), protocol, "ann")
		for _, method := range []string{"POST", "GET"} { // the agent retries the second
			c.Send(method, "/503", "").WantStatus(503)
			c.Get("/whoami").WantBody("ann")
		}
	})
}

// Gunicorn's and Apache's workers each serve one connection until it closes.
func TestPodThatHasClosedItsConnectionsHoldsNoWorker(t *testing.T) {
	eachProtocolAndWay(t, func(t *testing.T, protocol rig.Protocol, way rig.Way) {
		const workers = 4
		arrived, allArrived := make(chan struct{}, workers+1), make(chan struct{})
		listener, port := rig.Listen(t, 0)
		serveWith(t, netutil.LimitListener(listener, workers), func(w http.ResponseWriter, r *http.Request) {
			offer(arrived, struct{}{})
			select {
			case <-allArrived:
				healthy(w, r)
			case <-r.Context().Done():
			}
		})
		onePod, otherPod := way(port), way(port)

		calls := map[*rig.Caller]*rig.Pending{}
		for range workers {
			c := rig.NewCaller(t, onePod, protocol)
			calls[c] = c.BeginGet("/")
			rig.Receive(t, "a call to reach a worker", arrived)
		}
		close(allArrived)
		for c, call := range calls {
			call.Answer().WantStatus(200)
			c.Transport.CloseIdleConnections()
		}
		rig.NewCaller(t, otherPod, protocol).Get("/").WantStatus(200).WantTook(0, soon)
	})
}

// serveWithKeepAliveTimeout plays the worst case of a keep-alive timeout that the server
// does not announce: its close always crosses the next request on the wire.
func serveWithKeepAliveTimeout(t *testing.T, timeout time.Duration) rig.Port {
	t.Helper()
	listener, port := rig.Listen(t, 0)
	go acceptAll(t, listener, func(w *wire) {
		var answered time.Time
		for {
			request, err := http.ReadRequest(w.Reader)
			if err != nil || !answered.IsZero() && time.Since(answered) >= timeout {
				return
			}
			_, _ = io.Copy(io.Discard, request.Body)
			answered = time.Now()
			_, _ = io.WriteString(w.conn, plainOK)
		}
	})
	return port
}

func TestWriteOnANewConnectionNeverMeetsAKeepAliveTimeout(t *testing.T) {
	t.Parallel()
	for _, connections := range []string{"PerCaller", "Shared"} {
		t.Run(connections, func(t *testing.T) {
			t.Parallel()
			rig.EachWay(t, func(t *testing.T, way rig.Way) {
				const timeout = time.Second
				c := rig.NewCaller(t, way(serveWithKeepAliveTimeout(t, timeout), "connections: "+connections), rig.HTTP1)
				c.Post("/").WantStatus(200)
				for range 2 {
					c.Transport.CloseIdleConnections()
					time.Sleep(timeout)
					c.Post("/").WantStatus(200)
				}
			})
		})
	}
}

func TestSharedConnectionServesOneCallerAfterAnother(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		a := rig.Protect(t, rig.Serve(t, connectionLogins()).Port, "connections: Shared")
		loggedIn(t, a.Local, protocol, "ann").Transport.CloseIdleConnections()
		a.AwaitMetric(successes, 1)
		a.Caller(protocol).Get("/whoami").WantBody("ann")
	})
}
