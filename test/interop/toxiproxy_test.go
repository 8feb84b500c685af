package interop

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/test/rig"
)

// network is a Toxiproxy between the agent and an upstream.
type network struct {
	*toxiproxy.Proxy
	t    *testing.T
	port rig.Port
}

func newNetwork(t *testing.T, upstream rig.Port) network {
	t.Helper()
	port := rig.FreePort(t)
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	n := network{Proxy: toxiproxy.NewProxy(server, "network", port.Addr(), upstream.Addr()), t: t, port: port}
	rig.Check(t, n.Start())
	t.Cleanup(n.Stop)
	return n
}

// Toxiproxy's names for the two directions.
const (
	requests  = "upstream"
	responses = "downstream"
)

func (n network) poison(direction, toxic, attributes string) {
	n.t.Helper()
	_, err := n.Toxics.AddToxicJson(strings.NewReader(fmt.Sprintf(`{"type": %q, "stream": %q, "attributes": %s}`, toxic, direction, attributes)))
	rig.Check(n.t, err)
}

func (n network) heal() { n.Toxics.ResetToxics(n.t.Context()) }

// eachFaultyNetwork runs test for each protocol, with rig.Bulk as the upstream.
func eachFaultyNetwork(t *testing.T, rules []string, test func(t *testing.T, n network, a *rig.Agent, c *rig.Caller)) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		n := newNetwork(t, rig.Serve(t, rig.Bulk).Port)
		a := rig.Protect(t, n.port, rules...)
		test(t, n, a, a.Caller(protocol))
	})
}

// wantEveryNewConnectionBroken wants a GET to fail three times on the server's
// first bytes. In HTTP/2 those are its settings, which precede any request.
func wantEveryNewConnectionBroken(c *rig.Caller) {
	answer := c.Get("/").WantHeader("Breakwater-Attempts", "3")
	if c.Transport.Protocols.HTTP1() {
		answer.WantFailure(rig.UpstreamReset, rig.MaybeSent)
	} else {
		answer.WantFailure(rig.ConnectFailed, rig.NotSent)
	}
}

func TestLatencyIsBorneUpToTheResponseTimeout(t *testing.T) {
	rules := []string{"timeouts: {response: 2s}", "retry: {maxAttempts: 2}"}
	eachFaultyNetwork(t, rules, func(_ *testing.T, n network, _ *rig.Agent, c *rig.Caller) {
		n.poison(responses, "latency", `{"latency": 200}`)
		c.Get("/").WantStatus(200).WantHeader("Breakwater-Attempts", "").WantTook(200*time.Millisecond, rig.Patience)

		n.heal()
		n.poison(responses, "latency", `{"latency": 3000}`)
		c.Get("/").WantHeader("Breakwater-Error", rig.Timeout.Name).WantHeader("Breakwater-Attempts", "2").WantTook(4*time.Second, rig.Patience)
	})
}

func TestResetsAreRetriedForReadsAndThenOpenTheBreaker(t *testing.T) {
	rules := []string{"circuitBreaker: {consecutiveFailures: 2, openDuration: 3s}"}
	eachFaultyNetwork(t, rules, func(_ *testing.T, n network, a *rig.Agent, c *rig.Caller) {
		c.Get("/").WantStatus(200)
		n.poison(responses, "reset_peer", `{"timeout": 50}`)
		if c.Transport.Protocols.HTTP1() {
			c.Transport.CloseIdleConnections() // a used one would be closed with the server's
		}
		c.Post("/").WantFailure(rig.UpstreamReset, rig.MaybeSent).WantHeader("Breakwater-Retry-Skipped", "not-idempotent")
		wantEveryNewConnectionBroken(c)
		c.Get("/").WantFailure(rig.CircuitOpen, rig.NotSent)

		n.heal()
		a.AwaitBreaker(agentconfig.BreakerHalfOpen)
		for range 3 {
			c.Get("/").WantStatus(200)
		}
		a.AwaitBreaker(agentconfig.BreakerClosed)
	})
}

func TestConnectionThatGoesSilentTimesOutAndIsReplaced(t *testing.T) {
	eachFaultyNetwork(t, []string{"timeouts: {response: 1s}"}, func(_ *testing.T, n network, a *rig.Agent, c *rig.Caller) {
		c.Get("/").WantStatus(200)
		n.poison(responses, "timeout", `{"timeout": 0}`)
		c.Post("/").WantFailure(rig.Timeout, rig.MaybeSent).WantTook(time.Second, rig.Patience)
		a.AwaitMetric(`breakwater_timeouts_total{timeout="response"}`, 1)

		n.heal()
		c.Get("/").WantStatus(200)
	})
}

func TestSlicedTrafficArrivesWhole(t *testing.T) {
	eachFaultyNetwork(t, nil, func(t *testing.T, n network, _ *rig.Agent, c *rig.Caller) {
		const size = 5000
		for _, direction := range []string{requests, responses} {
			n.poison(direction, "slicer", `{"average_size": 7, "size_variation": 5, "delay": 50}`)
		}
		payload, err := io.ReadAll(rig.Payload(size))
		rig.Check(t, err)
		c.Get(fmt.Sprint("/?size=", size)).WantStatus(200).WantBody(string(payload)).WantHeader("Breakwater-Attempts", "")
		c.Do(c.Request("POST", "/", rig.Payload(size))).WantBody(rig.Digest(rig.Payload(size)))
	})
}

func TestDataLimitBreaksOffABodyAndFailsAHead(t *testing.T) {
	eachFaultyNetwork(t, nil, func(_ *testing.T, n network, a *rig.Agent, c *rig.Caller) {
		n.poison(responses, "limit_data", `{"bytes": 500000}`)
		c.Get(fmt.Sprint("/?size=", rig.MiB)).WantAborted().WantHeader("Breakwater-Attempts", "")

		n.heal()
		n.poison(responses, "limit_data", `{"bytes": 20}`)
		wantEveryNewConnectionBroken(c)
		a.AwaitMetric(`breakwater_calls_total{outcome="failure"}`, 2)
	})
}
