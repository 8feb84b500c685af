package agent_test

import (
	"bufio"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

// backend is a pod, or the ClusterIP. It answers with its name.
type backend struct {
	*httptest.Server
	calls atomic.Int32
	// fault, if set, answers in its place.
	fault atomic.Pointer[http.HandlerFunc]
}

func newBackend(t *testing.T, name string, secure bool) *backend {
	b := &backend{}
	b.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		b.calls.Add(1)
		if fault := b.fault.Load(); fault != nil {
			(*fault)(w, r)
			return
		}
		fmt.Fprint(w, name)
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
	}))
	if secure {
		b.StartTLS()
	} else {
		b.Config.Protocols = &http.Protocols{}
		b.Config.Protocols.SetHTTP1(true)
		b.Config.Protocols.SetUnencryptedHTTP2(true)
		b.Start()
	}
	t.Cleanup(b.Close)
	return b
}

func (b *backend) misbehave(fault http.HandlerFunc) { b.fault.Store(&fault) }

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code); fmt.Fprint(w, code) }
}

// balanced is an agent, a Service of pods, and a localPort that leads there.
type balanced struct {
	*agent.Agent
	t         *testing.T
	spec      agentconfig.Dependency
	clusterIP *backend
	pods      []*backend
}

func startBalanced(t *testing.T, pods int, secure bool, change func(*balanced)) *balanced {
	b := &balanced{t: t, clusterIP: newBackend(t, "ClusterIP", secure)}
	for i := range pods {
		b.pods = append(b.pods, newBackend(t, fmt.Sprint("pod", i), secure))
	}
	port, release := freePort(t)
	release()
	b.spec = pay(portOf(b.clusterIP.Listener.Addr()))
	b.spec.Balanced, b.spec.LocalPort, b.spec.Breaker.MinimumCalls = true, port, 20
	b.spec.Rules.Retry.Methods, b.spec.Rules.Retry.StatusCodes = []string{"GET"}, []int{503}
	b.spec.Rules.Retry.Budget = rule.Budget{Percent: 100, MinPerSecond: 100}
	if change != nil {
		change(b)
	}
	b.Agent, _ = start(t, agent.Options{}, b.spec)
	b.list(b.pods...)
	return b
}

func (b *balanced) list(pods ...*backend) {
	var ready []netip.AddrPort
	for _, pod := range pods {
		ready = append(ready, netip.MustParseAddrPort(pod.Listener.Addr().String()))
	}
	b.Guide(agentconfig.Guidance{Subject: b.spec.Subject("checkout"), Endpoints: &agentconfig.Endpoints{Ready: ready}})
}

func (b *balanced) reapply(observe bool) {
	b.Apply(agentconfig.NewDocument(agentconfig.Policy{Name: "checkout", Observe: observe, Dependencies: []agentconfig.Dependency{b.spec}}))
}

func (b *balanced) address() string { return fmt.Sprint("127.0.0.1:", b.spec.LocalPort) }

// answers makes calls, and counts them by their body or the agent's error.
func (b *balanced) answers(calls int) map[string]int {
	counts := map[string]int{}
	for range calls {
		counts[get(b.t, b.address(), "/", "pay")]++
	}
	return counts
}

func (b *balanced) state() agentconfig.DependencyState { return b.State().Policies[0].Dependencies[0] }

func (b *balanced) wantOnly(when string, names ...string) {
	b.t.Helper()
	counts := b.answers(60)
	for _, name := range names {
		if counts[name] == 0 || len(counts) != len(names) {
			b.t.Fatalf("%s: the answers are %v, want only %v", when, counts, names)
		}
	}
}

func TestCallsGoToTheListedPodsAndElseWhereTheyWereSent(t *testing.T) {
	b := startBalanced(t, 3, false, nil)
	b.wantOnly("at first", "pod0", "pod1", "pod2")
	b.list(b.pods[1:]...)
	b.reapply(false)
	b.wantOnly("with a pod gone, and after an edit", "pod1", "pod2")
	b.reapply(true)
	b.wantOnly("observing", "ClusterIP")
	b.spec.Override = &agentconfig.Override{State: agentconfig.OverrideBypass, Until: time.Now().Add(time.Hour)}
	b.reapply(false)
	b.wantOnly("bypassed", "ClusterIP")
	b.spec.Override = nil
	b.reapply(false)
	b.list()
	b.wantOnly("with an empty list", "ClusterIP")
	b.list(b.pods[0])
	listed := b.state().Balancing
	b.Unguide()
	b.wantOnly("with no stream", "ClusterIP")
	if lost := b.state().Balancing; listed != agentconfig.BalancingEndpoints || lost != agentconfig.BalancingClusterIP {
		t.Errorf("the state said %s with a list, and %s without", listed, lost)
	}
	b.spec.Balanced = false
	b.reapply(false)
	b.list(b.pods...)
	b.wantOnly("when the policy does not ask", "ClusterIP")
}

func TestOneBadPodCostsAFewCallsAndLeavesTheBreakerClosed(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(*backend)
		lost  int
	}{
		"500 is not retried": {func(p *backend) { p.misbehave(status(500)) }, 3},
		"503 is":             {func(p *backend) { p.misbehave(status(503)) }, 0},
		"dead":               {func(p *backend) { p.Close() }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			b := startBalanced(t, 2, false, nil)
			c.spoil(b.pods[0])
			counts := b.answers(100)
			if counts["pod1"] != 100-c.lost || b.pods[0].calls.Load() > 3 || b.state().Breaker != agentconfig.BreakerClosed {
				t.Errorf("the answers are %v, the bad pod got %d calls, and the state is %+v", counts, b.pods[0].calls.Load(), b.state())
			}
		})
	}
}

func TestAListWhosePodsAreGoneGivesWayToTheClusterIP(t *testing.T) {
	b := startBalanced(t, 3, false, nil)
	for _, pod := range b.pods {
		pod.Close()
	}
	if counts := b.answers(50); counts["ClusterIP"] < 48 {
		t.Errorf("the answers are %v", counts)
	}
}

func TestPodsThatAllFailOpenTheBreaker(t *testing.T) {
	b := startBalanced(t, 5, false, nil)
	for _, pod := range b.pods {
		pod.misbehave(status(500))
	}
	if counts := b.answers(30); counts["500"] != 20 || counts["circuit-open"] != 10 {
		t.Errorf("the answers are %v", counts)
	}
}

func TestAGRPCStatusAfterAMessageCountsAgainstItsPod(t *testing.T) {
	b := startBalanced(t, 2, false, nil)
	b.pods[0].misbehave(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "message")
		w.(http.Flusher).Flush()
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", "13")
	})
	transport := &http.Transport{Protocols: &http.Protocols{}}
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()
	for range 100 {
		response, err := (&http.Client{Transport: transport}).Post("http://"+b.address()+"/pay.Pay/Charge", "application/grpc", strings.NewReader("x"))
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.Copy(io.Discard, response.Body)
		response.Body.Close()
	}
	if calls := b.pods[0].calls.Load(); calls != 3 {
		t.Errorf("the failing pod got %d calls on one connection, want 3", calls)
	}
}

func TestAHedgeGoesToAnotherPod(t *testing.T) {
	b := startBalanced(t, 2, false, func(b *balanced) { b.spec.Rules.Hedge.Delay = 30 * time.Millisecond })
	b.pods[0].misbehave(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	if counts := b.answers(40); counts["pod1"] != 40 || b.pods[0].calls.Load() == 0 {
		t.Errorf("the answers are %v, after %d calls to the pod that hangs", counts, b.pods[0].calls.Load())
	}
}

// exchange sends a request on an open connection, and returns the answer's body.
func exchange(t *testing.T, conn net.Conn, fields string) string {
	t.Helper()
	fmt.Fprintf(conn, "GET / HTTP/1.1\r\nHost: pay\r\n%s\r\n", fields)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

func TestConnectionsGoToThePodThatHasFewest(t *testing.T) {
	b := startBalanced(t, 2, false, func(b *balanced) { b.spec.TCP = true })
	counts := map[string]int{}
	for i := 1; i <= 5; i++ {
		counts[exchange(t, dial(t, b.address()), "")]++
		counts[exchange(t, dial(t, b.address()), "")]++
		if counts["pod0"] != i || counts["pod1"] != i {
			t.Fatalf("the open connections are %v", counts)
		}
	}
}

func TestAnAuthenticatedConnectionStaysOneConnection(t *testing.T) {
	b := startBalanced(t, 3, false, nil)
	b.clusterIP.misbehave(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RemoteAddr) })
	conn := dial(t, b.address())
	first := exchange(t, conn, "Authorization: NTLM TlRMTVNTUAAB\r\n")
	for range 10 {
		if from := exchange(t, conn, ""); from != first || !strings.HasPrefix(from, "127.") {
			t.Fatalf("one request came from %s and another from %s", first, from)
		}
	}
}

func TestTLSToAPodKeepsTheServicesName(t *testing.T) {
	b := startBalanced(t, 1, true, func(b *balanced) {
		b.spec.TLS = &agentconfig.TLS{ServerName: "example.com", CAFile: filepath.Join(t.TempDir(), "ca.crt")}
		if err := os.WriteFile(b.spec.TLS.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: b.pods[0].Certificate().Raw}), 0o600); err != nil {
			t.Fatal(err)
		}
	})
	b.pods[0].misbehave(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.TLS.ServerName, " ", r.Host) })
	b.wantOnly("under TLS", fmt.Sprint("example.com example.com:", b.spec.Target.Port))
}

func TestTheFleetOpensABreakerOnlyAsFarAsThePolicyLetsIt(t *testing.T) {
	b := startBalanced(t, 0, false, func(b *balanced) { b.spec.Breaker.FleetQuorumPercent = 20 })
	open := func(subject agentconfig.Subject) {
		b.Guide(agentconfig.Guidance{Subject: subject, Fleet: &agentconfig.FleetOrder{Episode: 1}})
	}
	subject := b.spec.Subject("checkout")
	open(agentconfig.Subject{Policy: "checkout", Dependency: "pay", Target: "earlier:80"})
	b.wantOnly("after an order about another target", "ClusterIP")
	open(subject)
	b.wantOnly("in an open fleet", "circuit-open")

	b.reapply(true)
	b.wantOnly("observing", "ClusterIP")
	if state := b.state(); state.Breaker != agentconfig.BreakerOpen || !state.ByFleet || state.Fleet.Tripped {
		t.Errorf("observing, the state is %+v", state)
	}
	b.reapply(false)
	b.Unguide()
	b.wantOnly("with no stream", "ClusterIP")

	open(subject)
	b.spec.Breaker.FleetQuorumPercent = 0
	b.reapply(false)
	open(subject)
	b.wantOnly("once the scope is Pod", "ClusterIP")
}

func TestADiscoveredDependencysFirstCallObeysItsFleet(t *testing.T) {
	spec := pay(echoHost(t, http.StatusOK))
	spec.Breaker.FleetQuorumPercent = 50
	host := fmt.Sprint("pay:", spec.Target.Port)
	for want, streamEnds := range map[string]bool{"circuit-open": false, host: true} {
		a, _ := start(t, agent.Options{})
		a.Apply(agentconfig.NewDocument(agentconfig.Policy{Name: "checkout", Discovered: []agentconfig.Dependency{spec}}))
		a.Guide(agentconfig.Guidance{Subject: spec.Subject("checkout"), Fleet: &agentconfig.FleetOrder{Episode: 1}})
		if streamEnds {
			a.Unguide()
		}
		if got := get(t, a.ProxyAddr(), "http://"+host+"/", host); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
