package agent_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/breakwater-dev/breakwater/internal/agent"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/rule"
	"github.com/breakwater-dev/breakwater/test/rig"
)

// Most of the agent's behaviour is tested from outside, in test/agent. Here is
// what needs a resolver of its own, or the inside of the process.

func TestMain(m *testing.M) {
	// One goroutine watches for hang-ups for as long as the process runs.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/breakwater-dev/breakwater/internal/agent/sock.(*epollSet).run"))
}

// start runs an agent for which every name is this machine, unless it has a Lookup.
func start(t *testing.T, options agent.Options, dependencies ...agentconfig.Dependency) (a *agent.Agent, stop func()) {
	t.Helper()
	options.AdminListen, options.ProxyListen = "127.0.0.1:0", "127.0.0.1:0"
	if options.Lookup == nil {
		options.Lookup = func(context.Context, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
		}
	}
	a, err := agent.New(options, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	a.Apply(agentconfig.NewDocument(agentconfig.Policy{Name: "checkout", Dependencies: dependencies}))
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { a.Run(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return a, stop
}

func pay(port uint16) agentconfig.Dependency {
	const minute = time.Minute
	return agentconfig.Dependency{
		Name:   "pay",
		Target: agentconfig.Target{Host: "pay.ns.svc.cluster.local", Port: port, Aliases: []string{"pay", "pay.ns", "pay.ns.svc"}},
		Breaker: agentconfig.Breaker{Breaker: rule.Breaker{
			FailureRatePercent: 50, MinimumCalls: 4, Window: minute, OpenDuration: minute, HalfOpenProbes: 1, SuccessThreshold: 1,
		}},
		Bulkhead: rule.Bulkhead{MaxConcurrent: 10},
		Rules: agentconfig.Rules{
			Timeouts: rule.Timeouts{Connect: minute, Response: minute, Total: minute, Idle: minute},
			Retry:    agentconfig.Retry{Retry: rule.Retry{MaxAttempts: 3, Multiplier: 1}},
		},
	}
}

func portOf(addr net.Addr) uint16 { return netip.MustParseAddrPort(addr.String()).Port() }

// echoHost answers with the status given and the request's Host.
func echoHost(t *testing.T, status int) uint16 {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, r.Host)
	}))
	t.Cleanup(server.Close)
	return portOf(server.Listener.Addr())
}

func dial(t *testing.T, address string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

// get returns the agent's error if it gave one, and else the body.
func get(t *testing.T, address, target, host string) string {
	t.Helper()
	conn := dial(t, address)
	defer conn.Close()
	fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: %s\r\n\r\n", target, host)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	if cause := response.Header.Get("Breakwater-Error"); cause != "" {
		return cause
	}
	return string(body)
}

// istio#18904
func TestAServicesNamesShareOneBreakerAndKeepTheirHost(t *testing.T) {
	port := echoHost(t, http.StatusInternalServerError)
	a, _ := start(t, agent.Options{}, pay(port))
	call := func(name string) (got, host string) {
		host = fmt.Sprint(name, ":", port)
		return get(t, a.ProxyAddr(), "http://"+host+"/", host), host
	}
	for _, name := range []string{"pay", "PAY", "pay.ns", "pay.ns.svc.cluster.local."} {
		if got, host := call(name); got != host {
			t.Errorf("%s arrived as %s", host, got)
		}
	}
	if got, _ := call("pay.ns.svc"); got != "circuit-open" {
		t.Errorf("after four failures under four names: got %s", got)
	}
	if got, host := call("pay.other"); got != host {
		t.Errorf("another namespace's Service: got %s", got)
	}
}

func TestACallerThatHalfClosesGetsAllOfAnAnswerWithNoLength(t *testing.T) {
	const answer = "HTTP/1.0 200 OK\r\n\r\nall of it"
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = io.Copy(io.Discard, conn) // up to the half-close
			fmt.Fprint(conn, answer)
			conn.Close()
		}
	}()
	a, _ := start(t, agent.Options{}, pay(portOf(listener.Addr())))
	conn := dial(t, a.ProxyAddr())
	fmt.Fprintf(conn, "GET http://pay:%d/ HTTP/1.0\r\n\r\n", portOf(listener.Addr()))
	_ = conn.(*net.TCPConn).CloseWrite()
	if got, err := io.ReadAll(conn); string(got) != answer || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func freePort(t *testing.T) (port uint16, release func()) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return portOf(listener.Addr()), func() { listener.Close() }
}

func TestADroppedLocalPortOutlivesARestart(t *testing.T) {
	dependency, options := pay(echoHost(t, http.StatusOK)), agent.Options{StateDir: t.TempDir()}
	port, release := freePort(t)
	release()
	dependency.LocalPort = port
	_, stop := start(t, options, dependency)
	stop()

	start(t, options)
	if got := get(t, fmt.Sprint("127.0.0.1:", port), "/", "still"); got != "still" {
		t.Errorf("got %s", got)
	}
}

func TestTheAgentCallsItselfOnlyWhereThatCannotLoop(t *testing.T) {
	port, release := freePort(t)
	release()
	local := fmt.Sprint("127.0.0.1:", port)
	dependency := pay(echoHost(t, http.StatusOK))
	dependency.LocalPort = port
	a, _ := start(t, agent.Options{}, dependency)
	if got := get(t, a.ProxyAddr(), "http://"+local+"/", local); got != local {
		t.Errorf("a localPort by way of the proxy: got %s", got)
	}

	dependency.Target.Port = port
	a.Apply(agentconfig.NewDocument(agentconfig.Policy{Name: "checkout", Dependencies: []agentconfig.Dependency{dependency}}))
	if got := get(t, local, "/", local); got != "connect-failed" {
		t.Errorf("a localPort that is its own target: got %s", got)
	}
}

func TestALocalPortThatCannotBeHadIsReported(t *testing.T) {
	port, release := freePort(t)
	defer release()
	dependency := pay(80)
	dependency.LocalPort = port
	problem := func(a *agent.Agent) string { return a.State().Policies[0].Dependencies[0].Problem }

	reserved, _ := start(t, agent.Options{ReservedPorts: []uint16{port}}, dependency)
	taken, _ := start(t, agent.Options{}, dependency)
	if !strings.Contains(problem(reserved), "a container of the pod declares it") || !strings.Contains(problem(taken), "address already in use") {
		t.Fatalf("the problems are %q and %q", problem(reserved), problem(taken))
	}
	for release(); problem(taken) != ""; {
		<-taken.Changed() // the port is opened once it is free
	}
}

func TestTheAgentLinksNoKubernetesPackage(t *testing.T) {
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "../../cmd/breakwater-agent").Output()
	if err != nil || !strings.Contains(string(packages), "internal/agent/h2") {
		t.Fatalf("go list: %v", err)
	}
	for name := range strings.Lines(string(packages)) {
		if strings.Contains(name, "k8s.io") {
			t.Errorf("it links %s", name)
		}
	}
}

func TestALocalPortSendsNoPlainHTTPToPort443(t *testing.T) {
	nowhere := agent.Options{Lookup: func(context.Context, string) ([]netip.Addr, error) { return nil, errors.New("no such name") }}
	dep := pay(443)
	dep.LocalPort = uint16(rig.FreePort(t))
	a, _ := start(t, nowhere)
	asTCP := dep
	asTCP.TCP = true
	for name, policies := range map[string][]agentconfig.Policy{
		"enforced": {{Name: "checkout", Dependencies: []agentconfig.Dependency{dep}}},
		"observed": {{Name: "checkout", Dependencies: []agentconfig.Dependency{dep}, Observe: true}},
		"TCP":      {{Name: "checkout", Dependencies: []agentconfig.Dependency{asTCP}}},
		"dropped":  nil,
	} {
		a.Apply(agentconfig.NewDocument(agentconfig.Policy{Name: "checkout", Dependencies: []agentconfig.Dependency{dep}}))
		a.Apply(agentconfig.NewDocument(policies...))
		for _, protocol := range []rig.Protocol{rig.HTTP1, rig.H2C} {
			answer := rig.NewCaller(t, rig.Port(dep.LocalPort), protocol).Get("/", "Authorization: Bearer secret")
			if answer.Status != http.StatusBadRequest || !strings.Contains(answer.Body, "add tls: {}") {
				t.Errorf("%s, %s: %s", name, protocol, answer)
			}
		}
	}
}
