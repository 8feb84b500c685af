package agent_test

import (
	"errors"
	"io"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/test/rig"
)

const greeting = "J\x00\x00\x00\n8.0.36\x00"

// openEcho connects to an echo server, and returns once a message came back.
func openEcho(t *testing.T, port rig.Port) *wire {
	t.Helper()
	w := dial(t, port)
	w.pass("ping", w)
	return w
}

// wantTurnedAway wants a new connection to be refused, or closed with nothing said. A
// quick reset fails the dial itself.
func wantTurnedAway(t *testing.T, port rig.Port) {
	t.Helper()
	conn, err := port.Dial()
	if errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.ECONNREFUSED) {
		return
	}
	rig.Check(t, err)
	defer conn.Close()
	newWire(t, conn).wantClosed()
}

// linkerd2#7280
func TestServerThatSpeaksFirstIsHeardAtOnce(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"TCP", "HTTP"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			up := listenTCP(t)
			a := rig.Protect(t, up.Port, "protocol: "+protocol)
			// A busy machine may delay any one try, but speeds none up.
			quickest := time.Hour
			for try := 0; try < 20 && quickest > 200*ms; try++ {
				begun := time.Now()
				caller := dial(t, a.Local)
				server := up.accept()
				server.pass(greeting, caller)
				quickest = min(quickest, time.Since(begun))
				caller.pass("login", server)
			}
			if quickest > 200*ms {
				t.Errorf("the quickest greeting took %s, want at most 200ms", quickest)
			}
			a.AwaitEnforcement(agentconfig.EnforcementConnections)
		})
	}
}

func TestQuietHTTPCallerStillGetsRequestRules(t *testing.T) {
	t.Parallel()
	a := rig.Protect(t, rig.Serve(t, unavailable).Port, quickRetry)
	rig.Equal(t, "enforcement", a.Dependency().Enforcement, agentconfig.EnforcementNoTraffic)

	caller := dial(t, a.Local) // as a pool that warms its connections does
	time.Sleep(time.Second)
	a.AwaitMetric(slotsInUse, 0)
	caller.send(plainGET)
	rig.Equal(t, "attempts", caller.wantResponse(503).Get(attempts), "3")
	a.AwaitEnforcement(agentconfig.EnforcementRequests)
}

func TestOtherProtocolOnAnHTTPDependencyIsRelayed(t *testing.T) {
	t.Parallel()
	a := rig.Protect(t, serveEcho(t, 0), "timeouts: {response: 100ms, total: 5s, idle: 100ms}")
	var callers []*wire
	for _, opening := range []string{
		"*1\r\n$4\r\nPING\r\n",             // Redis
		"GET key\r\n",                      // Redis inline, which starts as HTTP does
		"get key\r\n",                      // memcached
		"\x00\x00\x00\x08\x04\xd2\x16\x2f", // PostgreSQL
		"AMQP\x00\x00\x09\x01",
		"OPTIONS rtsp://camera RTSP/1.0\r\n\r\n",
	} {
		caller := dial(t, a.Local)
		caller.pass(opening, caller)
		callers = append(callers, caller)
	}
	a.AwaitEnforcement(agentconfig.EnforcementConnections)

	time.Sleep(500 * ms) // timeouts meant for requests must not cut these
	for _, caller := range callers {
		caller.pass("more", caller)
	}
}

func TestTCPPassesHalfClosesAndResets(t *testing.T) {
	t.Parallel()
	up := listenTCP(t)
	a := rig.Protect(t, up.Port, asTCP)

	caller, server := connect(a, up, "query")
	caller.closeWrite()
	server.wantEOF()
	server.pass("result", caller)
	server.close()
	caller.wantEOF()

	caller, server = connect(a, up, "query")
	server.closeWrite()
	caller.wantEOF()
	caller.pass("more", server)

	caller, server = connect(a, up, "query")
	server.reset()
	if _, clean := caller.rest(); clean {
		t.Error("the upstream's reset reached the caller as an orderly close")
	}
}

func TestTCPDeliversWhatACallerWroteJustBeforeItClosed(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"TCP", "HTTP"} {
		up := listen(t)
		caller := dial(t, rig.Protect(t, up.Port, "protocol: "+protocol).Local)
		caller.send("orders:1|c\n")
		caller.close()
		server := up.accept()
		server.want("orders:1|c\n")
		server.wantEOF()
	}
}

func TestTCPDialIsRetriedAndLosesNoByte(t *testing.T) {
	t.Parallel()
	port := rig.FreePort(t)
	a := rig.Protect(t, port, asTCP, "retry: {maxAttempts: 10, initialDelay: 500ms, maxDelay: 1s}")
	caller := dial(t, a.Local)
	caller.send("early")
	a.AwaitMetricAtLeast(retries, 1)

	serveEcho(t, port)
	caller.want("early")
	a.AwaitMetric(successes, 1) // judged at connect, while it is still open
}

func TestTCPConnectTimeoutClosesTheCaller(t *testing.T) {
	t.Parallel()
	a := rig.Protect(t, blackHole(t), asTCP, noRetry, "timeouts: {connect: 200ms}")
	wantTurnedAway(t, a.Local)
	a.AwaitMetric(timeouts("connect"), 1)
	a.AwaitMetric(failures, 1)
}

func TestTCPBreakerOpensAndRecoversByBackgroundDial(t *testing.T) {
	t.Parallel()
	port := rig.FreePort(t)
	a := rig.Protect(t, port, asTCP, noRetry, hairTrigger)
	wantTurnedAway(t, a.Local)
	a.AwaitBreaker(open)
	rig.Check(t, a.Local.Refuses())

	serveEcho(t, port)
	a.AwaitBreaker(halfOpen)
	for range 3 {
		openEcho(t, a.Local)
	}
	a.AwaitBreaker(closed)
}

func TestLocalPortRefusesWhileItsDependencyDoes(t *testing.T) {
	t.Parallel()
	rig.EachMode(t, func(t *testing.T, mode rig.Mode) {
		listener, upstream := rig.Listen(t, 0)
		go acceptAll(t, listener, func(w *wire) { _, _ = io.Copy(w.conn, w) })
		port, a := mode.Reach(t, upstream, asTCP)
		earlier := openEcho(t, port)

		rig.Check(t, listener.Close())
		rig.Eventually(t, upstream.Refuses)
		wantTurnedAway(t, port)
		for range 5 {
			_, err := port.Dial()
			rig.Equal(t, "whether the dial was refused", errors.Is(err, syscall.ECONNREFUSED), true)
			time.Sleep(100 * ms)
		}
		earlier.pass("still here", earlier)
		if a != nil {
			a.AwaitBreaker(open)
			a.SetRules(asTCP, quickRetry)
			rig.Check(t, port.Refuses())
		}

		serveEcho(t, upstream)
		rig.Eventually(t, port.Accepts)
		openEcho(t, port)
		if a != nil {
			a.AwaitBreaker(closed)
		}
	})
}

func TestLocalPortOpensAgainForAFallbackAndForABypass(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string]func(*testing.T, *rig.Policy){
		"fallback": func(t *testing.T, p *rig.Policy) {
			p.Dependencies[0].Rules = []string{asTCP, noRetry, fallback(failoverTo(serveEcho(t, 0)))}
		},
		"bypass": func(_ *testing.T, p *rig.Policy) {
			p.Override = "Bypass until " + time.Now().Add(time.Hour).UTC().Format(time.RFC3339)
		},
		"another target": func(t *testing.T, p *rig.Policy) { p.Dependencies[0].Port = serveEcho(t, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := rig.Protect(t, rig.FreePort(t), asTCP, noRetry)
			wantTurnedAway(t, a.Local)
			rig.Check(t, a.Local.Refuses())
			policy := a.Policy()
			edit(t, &policy)
			a.Reload(policy)
			rig.Eventually(t, func() error {
				if err := a.Local.Accepts(); !errors.Is(err, syscall.ECONNRESET) {
					return err
				}
				return nil
			})
		})
	}
}

func TestLocalPortStaysOpenWhileAFailoverIsDownToo(t *testing.T) {
	t.Parallel()
	primary := rig.FreePort(t)
	a := rig.Protect(t, primary, asTCP, noRetry, fallback(failoverTo(rig.FreePort(t))))
	wantTurnedAway(t, a.Local)
	serveEcho(t, primary)
	openEcho(t, a.Local)
}

func TestTCPBulkheadCountsConnections(t *testing.T) {
	t.Parallel()
	a := rig.Protect(t, serveEcho(t, 0), asTCP, "bulkhead: {maxConcurrent: 1, queue: {size: 1, timeout: 1m}}", "timeouts: {total: 1m}")
	first := openEcho(t, a.Local)
	second := dial(t, a.Local)
	second.send("waiting")
	a.AwaitMetric(queued, 1)
	wantTurnedAway(t, a.Local)

	first.close()
	second.want("waiting")
}

func TestTCPFailsOver(t *testing.T) {
	t.Parallel()
	a := rig.Protect(t, rig.FreePort(t), asTCP, quickRetry, fallback(failoverTo(serveEcho(t, 0))))
	openEcho(t, a.Local)
	a.AwaitMetric(fallbacks("failover"), 1)
}

func TestTCPQueryTimeoutRunsOnlyWhileTheServerOwesAnAnswer(t *testing.T) {
	t.Parallel()
	up := listenTCP(t)
	a := rig.Protect(t, up.Port, asTCP, "timeouts: {response: 2s}")
	caller, server := connect(a, up, "query")
	server.pass("result", caller)
	time.Sleep(2500 * ms) // a pooled connection at rest

	begun := time.Now()
	caller.pass("slow query", server)
	caller.wantClosed()
	server.wantClosed()
	if took := time.Since(begun); took < 2*time.Second {
		t.Errorf("the query was cut after %s, want 2s", took)
	}
	a.AwaitMetric(timeouts("response"), 1)
}

// The start of a PostgreSQL session, and a query in it.
const (
	pgStartup = "\x00\x00\x00\x09\x00\x03\x00\x00\x00"
	pgReady   = "Z\x00\x00\x00\x05I"
	pgQuery   = "Q\x00\x00\x00\x05\x00"
)

// exchanged returns both ends of a connection on which a request has had its answer.
func exchanged(port rig.Port, up *rawUpstream, request, answer string) (caller, server *wire) {
	up.t.Helper()
	caller = dial(up.t, port)
	caller.send(request)
	server = up.accept()
	server.want(request)
	server.pass(answer, caller)
	return caller, server
}

func TestQueryTimeoutSparesACallerThatReadsSlowly(t *testing.T) {
	t.Parallel()
	rig.EachMode(t, func(t *testing.T, mode rig.Mode) {
		up := listenTCP(t)
		port, a := mode.Reach(t, up.Port, asTCP, "timeouts: {response: 2s}")
		caller, server := exchanged(port, up, pgStartup, pgReady)
		result := "D\x02\x00\x00\x04" + strings.Repeat("x", 32*rig.MiB) + pgReady
		caller.pass(pgQuery, server)
		go func() {
			// In pieces, since copying it all first can take a busy machine longer than the timeout.
			_, _ = io.Copy(server.conn, io.LimitReader(strings.NewReader(result), int64(len(result))))
		}()
		time.Sleep(3 * time.Second)
		caller.want(result)
		time.Sleep(2500 * ms) // the end of the answer was seen, though most of it was spliced
		caller.pass(pgQuery, server)
		if a != nil {
			a.AwaitMetric(observed(rig.Timeout), 0)
		}
	})
}

func TestQueryTimeoutSparesAnUploadThatTheServerIsReading(t *testing.T) {
	t.Parallel()
	rig.EachWay(t, func(t *testing.T, way rig.Way) {
		up := listenTCP(t)
		caller, server := exchanged(way(up.Port, asTCP, "timeouts: {response: 2s}"), up, pgStartup, pgReady)
		rig.Check(t, server.conn.SetReadBuffer(64<<10))
		piece := strings.Repeat("x", 64<<10)
		caller.offer("Q\x00\x20\x00\x04" + strings.Repeat(piece, 32))
		server.want("Q\x00\x20\x00\x04")
		for range 32 {
			time.Sleep(100 * ms)
			server.want(piece)
		}
		server.pass(pgReady, caller)
	})
}

func TestQueryTimeoutIsNotPutOffByFurtherQueries(t *testing.T) {
	t.Parallel()
	up := listenTCP(t)
	a := rig.Protect(t, up.Port, asTCP, "timeouts: {response: 1s}")
	caller, _ := exchanged(a.Local, up, pgStartup, pgReady)
	rig.Eventually(t, func() error {
		if _, err := io.WriteString(caller.conn, pgQuery); err == nil {
			return errors.New("the connection to a frozen server is still open")
		}
		return nil
	})
	a.AwaitLog("a query timed out", "may still run it")
}

func TestObserveCountsEachSlowQuery(t *testing.T) {
	t.Parallel()
	up := listenTCP(t)
	a := observe(t, up.Port, asTCP, "timeouts: {response: 1s}")
	caller, server := exchanged(a.Local, up, pgStartup, pgReady)
	for i := range 2 {
		caller.pass(pgQuery, server)
		time.Sleep(2200 * ms)
		a.AwaitMetric(observed(rig.Timeout), i+1)
		server.pass(pgReady, caller)
	}
	a.AwaitLog("would have timed out")
}

func TestTCPIdleTimeoutCountsTrafficEitherWay(t *testing.T) {
	t.Parallel()
	up := listenTCP(t)
	a := rig.Protect(t, up.Port, asTCP, "timeouts: {idle: 2s}")
	caller, server := connect(a, up, "subscribe")
	for range 12 {
		time.Sleep(250 * ms)
		server.pass("event", caller)
	}
	caller.wantClosed()
	a.AwaitMetric(timeouts("idle"), 1)
}

func TestInheritedTimeoutsDoNotCutABlockingRead(t *testing.T) {
	t.Parallel()
	up := listenTCP(t)
	policy := rig.PolicyFor(t, up.Port, asTCP, "profile: Database")
	policy.Spec = []string{"defaults: {timeouts: {response: 100ms, idle: 100ms}}"}
	caller, server := connect(rig.Start(t, policy), up, "BLPOP jobs 0\r\n")
	time.Sleep(2500 * ms) // past the profile's total too
	server.pass("job", caller)
}
