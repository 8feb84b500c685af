package agent_test

import (
	"fmt"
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

// login is a caller that has logged in on its one connection.
type login struct {
	// call returns the answer's body, or describes the error.
	call  func(method, path, body string) string
	close func()
}

func logIn(t *testing.T, port rig.Port, protocol rig.Protocol, user string) login {
	t.Helper()
	var l login
	if protocol == rig.H2C {
		c := rig.NewCaller(t, port, protocol)
		l.call = func(method, path, body string) string { return bodyOrError(c.Send(method, path, body)) }
		l.close = c.Transport.CloseIdleConnections
	} else {
		// Not Go's client, which on a busy machine may give up a sound connection.
		w := dial(t, port)
		l.call = func(method, path, body string) string { return bodyOrError(w.roundTrip(method, path, body)) }
		l.close = w.close
	}
	rig.Equal(t, "the answer to a login", l.call("POST", "/login", user), "")
	return l
}

func (l login) whoAmI() string { return l.call("GET", "/whoami", "") }

func bodyOrError(answer *rig.Answer) string {
	if answer.Err != nil {
		return answer.Err.Error()
	}
	return answer.Body
}

// roundTrip may be called from any goroutine. It fills in only the answer's body and error.
func (w *wire) roundTrip(method, path, body string) *rig.Answer {
	_, err := io.WriteString(w.conn, head(method+" "+path+" HTTP/1.1", "Host: payments", fmt.Sprint("Content-Length: ", len(body)))+body)
	if err != nil {
		return &rig.Answer{Err: err}
	}
	resp, err := http.ReadResponse(w.Reader, nil)
	if err != nil {
		return &rig.Answer{Err: err}
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	return &rig.Answer{Body: string(text), Err: err}
}

func TestCallersKeepTheLoginsOfTheirOwnConnections(t *testing.T) {
	eachProtocolAndWay(t, func(t *testing.T, protocol rig.Protocol, way rig.Way) {
		port := way(rig.Serve(t, connectionLogins()).Port)
		logins := map[string]login{}
		for _, user := range []string{"ann", "bob", "cyd", "dee"} {
			logins[user] = logIn(t, port, protocol, user)
		}
		var wg sync.WaitGroup
		for user, l := range logins {
			wg.Go(func() {
				for i := 0; i < 50 && !t.Failed(); i++ {
					rig.Equal(t, fmt.Sprint("the user of call ", i), l.whoAmI(), user)
				}
			})
		}
		wg.Wait()
	})
}

func TestLoginEndsWithItsCallersConnection(t *testing.T) {
	eachProtocolAndWay(t, func(t *testing.T, protocol rig.Protocol, way rig.Way) {
		port := way(rig.Serve(t, connectionLogins()).Port)
		logIn(t, port, protocol, "ann").close()
		rig.NewCaller(t, port, protocol).Get("/whoami").WantBody("nobody")
	})
}

func TestLoginOutlastsAFailedCall(t *testing.T) {
	eachProtocolAndWay(t, func(t *testing.T, protocol rig.Protocol, way rig.Way) {
		port := way(rig.Serve(t, connectionLogins()).Port)
		for _, method := range []string{"POST", "GET"} { // the agent retries the second
			l := logIn(t, port, protocol, "ann")
			rig.Equal(t, "the failed "+method, l.call(method, "/503", ""), "unavailable")
			rig.Equal(t, "the user after a failed "+method, l.whoAmI(), "ann")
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
		a := rig.Protect(t, rig.Serve(t, connectionLogins()).Port, pooled)
		logIn(t, a.Local, protocol, "ann").close()
		a.AwaitMetric(successes, 1)
		a.Caller(protocol).Get("/whoami").WantBody("ann")
	})
}
