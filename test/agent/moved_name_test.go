package agent_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/test/rig"
)

// In these tests a client resolves a name itself, and each address has an agent in front of
// it. As under transparent capture, only a new connection can reach the name's new address.

// movingService is a kind of server, and of client that keeps its connection.
type movingService struct {
	serve   func(*testing.T) replica
	connect func(*testing.T, *hostname) keptClient
}

// replica is one server of a [movingService].
type replica struct {
	port           rig.Port
	shutDown, kill func()
}

type keptClient struct {
	// call returns the port of the server that answered.
	call func() (server string, err error)
	// fail makes a call that the server fails.
	fail func()
}

var movingServices = map[string]movingService{
	"HTTP1": {serveHTTPReplica, connectHTTP(rig.HTTP1)},
	"h2c":   {serveHTTPReplica, connectHTTP(rig.H2C)},
	"gRPC": {
		serve: func(t *testing.T) replica {
			s := serveGRPC(t, 0)
			return replica{port: s.Port, shutDown: s.GracefulStop, kill: s.Stop}
		},
		connect: func(t *testing.T, name *hostname) keptClient {
			c := dialGRPC(t, 80, grpc.WithContextDialer(name.dial))
			return keptClient{call: func() (string, error) { return c.fetch(0) }, fail: func() { _ = c.fail() }}
		},
	},
}

func serveHTTPReplica(t *testing.T) replica {
	port := rig.FreePort(t)
	listener, _ := rig.Listen(t, port)
	server := serveWith(t, listener, byPath(map[string]http.HandlerFunc{"/": reply(200, port.String()), "/503": unavailable}))
	return replica{port: port, shutDown: func() { shutDown(t, server) }, kill: func() { _ = server.Close() }}
}

func shutDown(t *testing.T, server *http.Server) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	rig.Check(t, server.Shutdown(ctx))
}

// callerOf returns a caller that keeps one connection to a name.
func callerOf(t *testing.T, name *hostname, protocol rig.Protocol) *rig.Caller {
	c := rig.NewCaller(t, 80, protocol)
	c.Transport.MaxConnsPerHost = 1
	c.Transport.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) { return name.dial(ctx, address) }
	return c
}

// connectHTTP's clients make GETs, which Go sends again if they cross the server's close.
func connectHTTP(protocol rig.Protocol) func(*testing.T, *hostname) keptClient {
	return func(t *testing.T, name *hostname) keptClient {
		c := callerOf(t, name, protocol)
		return keptClient{
			call: func() (string, error) {
				answer := c.Do(c.Request("GET", "/", nil))
				if answer.Err != nil || answer.Status != http.StatusOK {
					return "", fmt.Errorf("got %s", answer)
				}
				return answer.Body, nil
			},
			fail: func() { c.Post("/503") },
		}
	}
}

func eachMovingService(t *testing.T, test func(*testing.T, movingService, rig.Mode)) {
	t.Parallel()
	for name, service := range movingServices {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.EachMode(t, func(t *testing.T, mode rig.Mode) { test(t, service, mode) })
		})
	}
}

// grpc-java#2514
func TestGracefulRolloutUnderKeptConnectionsLosesNoCall(t *testing.T) {
	eachMovingService(t, func(t *testing.T, service movingService, mode rig.Mode) {
		const clients, callsAfter = 4, 20
		before, after := service.serve(t), service.serve(t)
		oldAddress, _ := mode.Reach(t, before.port)
		newAddress, _ := mode.Reach(t, after.port)
		name := newHostname(oldAddress)

		var moved atomic.Int64
		var wg sync.WaitGroup
		defer wg.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
		defer cancel()
		for range clients {
			c := service.connect(t, name)
			_, err := c.call()
			rig.Check(t, err)
			wg.Go(func() {
				for served := 0; served < callsAfter && rig.Sleep(ctx, ms); {
					server, err := c.call()
					if err != nil {
						t.Errorf("a call was lost: %v", err)
						return
					}
					if server == after.port.String() {
						served++
						moved.Add(1)
					}
				}
			})
		}
		name.moveTo(newAddress)
		before.shutDown()
		wg.Wait()
		rig.Equal(t, "calls that the new server answered", moved.Load(), clients*callsAfter)
	})
}

// A client does not send a POST again, so it has to learn of the shutdown from the call before.
func TestGracefulRolloutDuringAWriteLosesNoWrite(t *testing.T) {
	eachProtocolAndWay(t, func(t *testing.T, protocol rig.Protocol, way rig.Way) {
		arrived, shuttingDown := make(chan struct{}, 1), make(chan struct{})
		listener, port := rig.Listen(t, 0)
		before := serveWith(t, listener, func(w http.ResponseWriter, r *http.Request) {
			offer(arrived, struct{}{})
			<-shuttingDown
			reply(200, "before")(w, r)
		})
		before.RegisterOnShutdown(func() { close(shuttingDown) })
		name := newHostname(way(port))
		newAddress := way(rig.Serve(t, reply(200, "after")).Port)
		c := callerOf(t, name, protocol)

		write := c.Begin(c.Request("POST", "/", nil))
		rig.Receive(t, "the write to reach the server", arrived)
		name.moveTo(newAddress)
		shutDown(t, before)
		write.Answer().WantBody("before")
		for range 5 {
			c.Post("/").WantBody("after")
		}
	})
}

// A caller that dials the old address again needs real capture, so test/e2e has that case.
func TestCallerLearnsThatItsServerIsGoneWhileTheBreakerIsOpen(t *testing.T) {
	t.Parallel()
	for history, served := range map[string]int{"after a success": 1, "after no success": 0} {
		t.Run(history, func(t *testing.T) {
			eachMovingService(t, func(t *testing.T, service movingService, mode rig.Mode) {
				before, after := service.serve(t), service.serve(t)
				oldAddress, agent := mode.Reach(t, before.port, hairTrigger)
				newAddress, _ := mode.Reach(t, after.port)
				name := newHostname(oldAddress)
				c := service.connect(t, name)
				call := func() error {
					_, err := c.call()
					return err
				}
				for range served {
					rig.Check(t, call())
				}
				c.fail()
				if agent != nil {
					agent.AwaitBreaker(agentconfig.BreakerOpen)
				}

				name.moveTo(newAddress)
				before.kill()
				rig.Eventually(t, call)
			})
		})
	}
}

// A deleted pod's address answers no dial. The caller's own connect has succeeded, so it
// keeps that connection until the agent closes it.
func TestCallerGetsAwayFromAnAddressThatAnswersNoDial(t *testing.T) {
	eachProtocolAndWay(t, func(t *testing.T, protocol rig.Protocol, way rig.Way) {
		name := newHostname(way(blackHole(t)))
		newAddress := way(rig.Serve(t, healthy).Port)
		c := callerOf(t, name, protocol)
		c.Transport.MaxConnsPerHost = 0 // or the unanswered dial would hold up the next
		call := func() error {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			answer := c.Do(c.Request("GET", "/", nil).WithContext(ctx))
			if answer.Status != http.StatusOK {
				return fmt.Errorf("got %s", answer)
			}
			return nil
		}
		if call() == nil {
			t.Fatal("a call succeeded with no server")
		}
		name.moveTo(newAddress)
		rig.Eventually(t, call)
	})
}
