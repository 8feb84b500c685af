package agent_test

import (
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/net/http2"

	"github.com/breakwater-dev/breakwater/test/rig"
)

func connectRequest(authority string) string {
	return head("CONNECT "+authority+" HTTP/1.1", "Host: "+authority)
}

// tunnel asks the proxy port for a tunnel to target, and sends eager with it.
func tunnel(t *testing.T, a *rig.Agent, target rig.Port, eager string) *wire {
	t.Helper()
	w := dial(t, a.Proxy)
	w.send(connectRequest(target.Addr()) + eager)
	if got := w.readHead(); !strings.HasPrefix(got, "HTTP/1.1 200 ") {
		t.Fatalf("CONNECT was answered with %q", got)
	}
	return w
}

func TestProxiedRequestLooksLikeADirectOne(t *testing.T) {
	t.Parallel()
	up := listen(t)
	caller := dial(t, rig.Protect(t, up.Port).Proxy)
	host := "host: " + up.Port.Addr()

	caller.send(head("GET "+up.Port.URL("/a/../%2f?b=|")+" HTTP/1.1", "x-first: 1", host,
		"Proxy-Connection: keep-alive", "Proxy-Authorization: Basic c2VjcmV0", "X-Last: 2"))
	server := up.accept()
	server.want(head("GET /a/../%2f?b=| HTTP/1.1", "x-first: 1", host, "X-Last: 2"))
	server.pass(plainOK, caller)

	caller.send(head("GET "+up.Port.URL("?q")+" HTTP/1.1", host))
	server.want(head("GET /?q HTTP/1.1", host))
}

func TestProxyAppliesRulesOnlyToNamedTargets(t *testing.T) {
	t.Parallel()
	named, unnamed := rig.Serve(t, unavailable), rig.Serve(t, statusFromPath)
	a := rig.Protect(t, named.Port, quickRetry)

	caller := dial(t, a.Proxy) // one connection, as clients of a proxy keep
	get := func(port rig.Port) http.Header {
		caller.send(head("GET "+port.URL("/503")+" HTTP/1.1", "Host: "+port.Addr()))
		return caller.wantResponse(503)
	}
	for range 10 {
		rig.Equal(t, "attempts at the unnamed target", get(unnamed.Port).Get(attempts), "")
	}
	rig.Equal(t, "attempts at the named target", get(named.Port).Get(attempts), "3")
	unnamed.WantCalls(10)
	a.AwaitMetric("breakwater_calls_total", 1)
}

func TestConnectRelaysAnUnnamedTarget(t *testing.T) {
	t.Parallel()
	up := listenTCP(t)
	a := rig.Protect(t, rig.FreePort(t))
	caller := tunnel(t, a, up.Port, "eager")
	server := up.accept()
	server.want("eager")
	caller.closeWrite()
	server.wantEOF()
	server.pass("reply", caller)
	a.AwaitMetric("breakwater_calls_total", 0)

	refused := dial(t, a.Proxy)
	refused.send(connectRequest(rig.FreePort(t).Addr()))
	refused.wantResponse(502)
}

// Node's fetch and gRPC clients tunnel even cleartext.
func TestHTTPInsideATunnelGetsRequestRules(t *testing.T) {
	t.Parallel()
	up := rig.Serve(t, unavailable)
	a := rig.Protect(t, up.Port, quickRetry)
	caller := tunnel(t, a, up.Port, "")
	caller.send(plainGET)
	rig.Equal(t, "attempts", caller.wantResponse(503).Get(attempts), "3")

	p := newPeer(tunnel(t, a, up.Port, http2.ClientPreface))
	go p.read(nil)
	p.stream(1).sendHead(last, getFields...).wantStatus("503")
	up.WantCalls(6)
}

func TestConnectToATCPDependencyGetsItsVerdict(t *testing.T) {
	t.Parallel()
	port := serveEcho(t, 0)
	a := rig.Protect(t, port, asTCP, oneAtATime)
	tunnel(t, a, port, "ping").want("ping")

	second := dial(t, a.Proxy)
	second.send(connectRequest(port.Addr()))
	rig.Equal(t, "error", second.wantResponse(503).Get("Breakwater-Error"), rig.BulkheadFull.Name)
}

func TestProxyRefusesWhatNamesNoTarget(t *testing.T) {
	t.Parallel()
	up := rig.Serve(t, healthy)
	a := rig.Protect(t, up.Port)
	for _, request := range []string{
		connectRequest((up.Port + 1<<16).Addr()), // must not wrap round
		head("GET "+(up.Port+1<<16).URL("/")+" HTTP/1.1", "Host: "+up.Port.Addr()),
		head("GET gopher://"+up.Port.Addr()+"/ HTTP/1.1", "Host: "+up.Port.Addr()),
	} {
		caller := dial(t, a.Proxy)
		caller.send(request)
		caller.wantResponse(400)
	}
}

func TestRequestForTheProxyItselfDoesNotLoop(t *testing.T) {
	t.Parallel()
	a := rig.Protect(t, rig.FreePort(t))
	for _, c := range []*rig.Caller{a.ProxyCaller(a.Proxy), rig.NewCaller(t, a.Proxy, rig.HTTP1)} {
		if answer := c.Get("/").WantTook(0, soon); answer.Status < 400 {
			t.Errorf("want an error, got %s", answer)
		}
	}
	a.AwaitMetricAtMost("process_open_fds", 40)
}

// istio#54267
func TestIPv6LiteralIsATarget(t *testing.T) {
	t.Parallel()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "[::1]:0")
	if err != nil {
		t.Skipf("this machine has no IPv6 loopback: %v", err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go acceptAll(t, listener, func(w *wire) {
		if _, err := http.ReadRequest(w.Reader); err == nil {
			_, _ = io.WriteString(w.conn, head("HTTP/1.1 503 Busy", "Content-Length: 0"))
		}
	})
	policy := rig.PolicyFor(t, rig.Port(listener.Addr().(*net.TCPAddr).Port), quickRetry)
	policy.Dependencies[0].Host = "::1"
	a := rig.Start(t, policy)

	a.Caller(rig.HTTP1).Get("/").WantStatus(503).WantHeader(attempts, "3")
	c := a.ProxyCaller(0)
	req := c.Request("GET", "/other", nil)
	req.URL.Host, req.Host = listener.Addr().String(), listener.Addr().String()
	c.Do(req).WantStatus(503).WantHeader(attempts, "3")
}
