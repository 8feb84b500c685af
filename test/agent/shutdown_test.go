package agent_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// terminate sends SIGTERM and waits until the agent accepts no more.
func terminate(t *testing.T, a *rig.Agent) {
	t.Helper()
	a.Signal(syscall.SIGTERM)
	rig.Eventually(t, a.Local.Refuses)
	rig.Eventually(t, a.Proxy.Refuses)
}

func TestSIGTERMFinishesCallsAndExits(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := serveDesk(t)
		a := rig.Protect(t, up.Port, quickRetry, patient)
		a.Caller(protocol).Get("/200").WantStatus(200) // leaves an idle connection, which must not delay the exit
		dial(t, a.Local)                               // nor must one that never spoke
		call, request := up.hold(a.Caller(protocol))

		terminate(t, a)
		request.answer(unavailable)
		up.next().answer(healthy)
		call.Answer().WantBody("ok").WantHeader(attempts, "2")
		rig.Check(t, a.Wait(rig.Patience))
	})
}

func TestSIGTERMLetsATCPSessionFinish(t *testing.T) {
	t.Parallel()
	a := rig.Protect(t, serveEcho(t, 0), asTCP)
	session := openEcho(t, a.Local)
	terminate(t, a)
	session.pass("COMMIT", session)
	session.close()
	rig.Check(t, a.Wait(rig.Patience))
}

// With no agent there is nothing to stop, and the query is simply answered.
func TestSIGTERMClosesIdleConnectionsAndFinishesAQuery(t *testing.T) {
	t.Parallel()
	const masked, plain, ping, pong = "\x81\x81mask?", "\x81\x01!", "\x89\x00", "\x8a\x80mask"
	for name, c := range map[string]struct {
		protocol, opening, welcome string
		// An idle connection has last carried heartbeat from the server and then
		// unanswered from the caller.
		heartbeat, unanswered string
		// The server sends partial at once, and answer much later.
		query, partial, answer string
	}{
		"unknown": {protocol: "TCP", opening: "hello", welcome: "welcome", query: "query", answer: "result"},
		"PostgreSQL": {
			protocol: "TCP", opening: pgStartup, welcome: pgReady, unanswered: "H\x00\x00\x00\x04",
			query: pgQuery, partial: "N\x00\x00\x00\x04", answer: pgReady,
		},
		"WebSocket": {
			protocol: "HTTP", opening: head("GET / HTTP/1.1", "Host: h", "Connection: Upgrade", "Upgrade: websocket"),
			welcome:   head("HTTP/1.1 101 Switching Protocols", "Connection: Upgrade", "Upgrade: websocket"),
			heartbeat: ping, unanswered: pong, query: masked, partial: ping, answer: plain,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.EachMode(t, func(t *testing.T, mode rig.Mode) {
				up := listen(t)
				port, a := mode.Reach(t, up.Port, "protocol: "+c.protocol)
				idleCaller, idleServer := exchanged(port, up, c.opening, c.welcome)
				idleServer.pass(c.heartbeat, idleCaller)
				idleCaller.pass(c.unanswered, idleServer)
				caller, server := exchanged(port, up, c.opening, c.welcome)
				caller.pass(c.query, server)
				server.pass(c.partial, caller)

				began := time.Now()
				if a != nil {
					terminate(t, a)
					idleCaller.wantEOF()
					idleServer.wantEOF()
				}
				time.Sleep(time.Until(began.Add(4 * time.Second)))
				server.pass(c.answer, caller)
				if a == nil {
					return
				}
				rig.Check(t, a.Wait(rig.Patience))
				if took := time.Since(began); took > 20*time.Second {
					t.Errorf("the agent took %s to exit", took)
				}
			})
		})
	}
}

func TestSIGTERMWaitsNoMoreThan25Seconds(t *testing.T) {
	a := rig.Protect(t, rig.Serve(t, begin("half", hang)).Port)
	calls := []*rig.Pending{a.Caller(rig.HTTP1).BeginGet("/"), a.Caller(rig.H2C).BeginGet("/")}
	a.AwaitMetric(slotsInUse, 2)
	a.Signal(syscall.SIGTERM)
	exit := make(chan error, 1)
	go func() { exit <- a.Wait(30 * time.Second) }() // when the kubelet would kill it

	t.Parallel() // only now, so that so long a wait does not begin last
	rig.Check(t, <-exit)
	for _, call := range calls {
		call.Answer().WantAborted().WantTook(24*time.Second, time.Minute)
	}
}
