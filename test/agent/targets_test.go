package agent_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/test/rig"
)

func withPorts(ports []rig.Port, rules ...string) rig.Policy {
	return rig.Policy{Dependencies: []rig.Dependency{{Port: ports[0], MorePorts: ports[1:], Rules: rules}}}
}

// setPorts keeps the rest of the policy.
func setPorts(a *rig.Agent, ports ...rig.Port) {
	policy := a.Policy()
	policy.Dependencies[0].Port, policy.Dependencies[0].MorePorts = ports[0], ports[1:]
	a.Reload(policy)
}

func TestADeadPortSparesTheOthers(t *testing.T) {
	t.Parallel()
	dead, up := rig.FreePort(t), rig.Serve(t, healthy)
	a := rig.Start(t, withPorts([]rig.Port{dead, up.Port}, noRetry))
	toDead, toLive := a.ProxyCaller(dead), a.ProxyCaller(up.Port)
	for range 50 {
		toDead.Get("/")
	}
	a.AwaitMetricAtLeast(rejected, 1)
	for range 20 {
		toLive.Get("/").WantStatus(200)
	}
	rig.Equal(t, "the address that is cut off", a.Dependency().Breakers[0].Address, dead.Addr())

	rig.ServeOn(t, dead, nil, healthy)
	rig.Eventually(t, func() error {
		if answer := toDead.Get("/"); answer.Status != http.StatusOK {
			return errors.New(answer.String())
		}
		return nil
	})
}

func TestAddingOrReorderingPortsResetsNothing(t *testing.T) {
	t.Parallel()
	first, second := rig.Serve(t, unavailable).Port, rig.Serve(t, healthy).Port
	a := rig.Start(t, withPorts([]rig.Port{first}, noRetry, hairTrigger))
	a.ProxyCaller(first).Get("/").WantStatus(503)
	for _, ports := range [][]rig.Port{{first, second}, {second, first}, {first}} {
		setPorts(a, ports...)
		a.ProxyCaller(first).Get("/").WantFailure(rig.CircuitOpen, rig.NotSent)
		a.AwaitMetric(failures, 1)
	}
	setPorts(a, second) // which is another target
	a.ProxyCaller(second).Get("/").WantStatus(200)
}

func TestEachPortHasItsOwnCachedAnswersAndFailover(t *testing.T) {
	t.Parallel()
	one, two := serveChangeable(t, reply(200, "one")), serveChangeable(t, reply(200, "two"))
	a := rig.Start(t, withPorts([]rig.Port{one.Port, two.Port}, noRetry, noBreaker, "fallback: {cache: {}}"))
	a.ProxyCaller(one.Port).Get("/").WantBody("one")
	a.ProxyCaller(two.Port).Get("/").WantBody("two")
	one.become(unavailable)
	two.become(unavailable)
	a.ProxyCaller(one.Port).Get("/").WantBody("one").WantHeader(degraded, "cache")

	// Nothing listens on 127.0.0.2, and the failover has only the second port.
	dead := rig.FreePort(t)
	policy := withPorts([]rig.Port{dead, rig.Serve(t, healthy).Port}, noRetry, noBreaker, "fallback: {failover: {host: 127.0.0.1}}")
	policy.Dependencies[0].Host = "127.0.0.2"
	a.Reload(policy)
	c := a.ProxyCaller(policy.Dependencies[0].MorePorts[0])
	request := c.Request(http.MethodGet, "/", nil)
	request.URL.Host, request.Host = "127.0.0.2:"+request.URL.Port(), ""
	c.Do(request).WantStatus(200).WantHeader(degraded, "failover")
}

func TestAQueuedWriteGoesToThePortThatItWasMeantFor(t *testing.T) {
	t.Parallel()
	atFirst, atSecond, broker := newLedger(), newLedger(), rig.StartBroker(t)
	first, second := rig.Serve(t, atFirst.then(healthy)), rig.Serve(t, atSecond.then(inTurn(reply(400, ""), healthy)))
	policy := withPorts([]rig.Port{first.Port}, queueRule(broker))
	policy.Override = heldOpen
	a := startQueueing(t, policy)

	// As the released version stores a write.
	_, err := openBroker(t, broker).PublishMsg(t.Context(), &nats.Msg{
		Subject: pendingSubject,
		Header: nats.Header{
			"Breakwater-Version": {"1"}, "Breakwater-Id": {"OLD"}, "Breakwater-Route": {"charge"},
			"Breakwater-Target": {first.Port.Addr()}, "Breakwater-Protocol": {"http/1.1"},
		},
		Data: []byte("POST /first HTTP/1.1\r\nHost: pay\r\nContent-Length: 0\r\n\r\n"),
	})
	rig.Check(t, err)
	setPorts(a, first.Port, second.Port)
	wantQueued(a.ProxyCaller(second.Port).Post("/second"))
	setPorts(a, rig.FreePort(t), second.Port, first.Port)
	release(a)
	rig.Equal(t, "the path at the first port", atFirst.next(t).URL.Path, "/first")
	rig.Equal(t, "the path at the second port", atSecond.next(t).URL.Path, "/second")

	awaitQueue(t, a, 0, 1)
	runQueue(t, a, "redrive", rig.PolicyName, rig.DependencyName, "--all")
	rig.Equal(t, "the path of the redriven write", atSecond.next(t).URL.Path, "/second")
	first.WantCalls(1)
}

func TestARangeTakesWhatNoNarrowerTargetDoes(t *testing.T) {
	t.Parallel()
	port := rig.Serve(t, unavailable).Port
	policy := rig.Policy{Dependencies: []rig.Dependency{{Host: "127.0.0.0/8", Port: port, Rules: []string{"retry: {maxAttempts: 2}"}}}}
	a := rig.Start(t, policy)
	a.ProxyCaller(port).Get("/").WantHeader(attempts, "2")

	policy.Dependencies = append(policy.Dependencies, rig.Dependency{Name: "one", Port: port, Rules: []string{"retry: {maxAttempts: 4, initialDelay: 1ms}"}})
	a.Reload(policy)
	a.ProxyCaller(port).Get("/").WantHeader(attempts, "4")
}

func TestADiscoveredDependencyIsUnseenUntilItHasTraffic(t *testing.T) {
	t.Parallel()
	used, unused := rig.Serve(t, unavailable).Port, rig.FreePort(t)
	policy := rig.Policy{
		Dependencies: []rig.Dependency{{Name: "unused", Port: unused}, {Port: used, Rules: []string{noRetry, hairTrigger}}},
		Amend:        func(p *agentconfig.Policy) { p.Dependencies, p.Discovered = nil, p.Dependencies },
	}
	a := rig.Start(t, policy)
	rig.Equal(t, "dependencies in the state", len(a.State().Policies[0].Dependencies), 0)

	c := a.ProxyCaller(used)
	c.Get("/").WantStatus(503)
	a.SetRules(noRetry) // of the other one
	c.Get("/").WantFailure(rig.CircuitOpen, rig.NotSent)
	rig.Equal(t, "dependencies in the state", len(a.State().Policies[0].Dependencies), 1)
	metrics := rig.NewCaller(t, rig.Port(a.Admin), rig.HTTP1).Get("/metrics").Body
	if !strings.Contains(metrics, rig.DependencyName) || strings.Contains(metrics, `"unused"`) {
		t.Errorf("the metrics are\n%s", metrics)
	}

	policy.Dependencies = policy.Dependencies[:1]
	a.Reload(policy)
	c.Get("/").WantStatus(503).WantBody("unavailable")
	rig.Equal(t, "dependencies in the state", len(a.State().Policies[0].Dependencies), 0)
}
