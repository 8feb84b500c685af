package agent_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/breakwater-dev/breakwater/internal/agent"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/test/rig"
)

// lookupTenant gives gone.tenants.test an address on which nothing listens.
func lookupTenant(_ context.Context, host string) ([]netip.Addr, error) {
	switch host {
	case "gone.tenants.test":
		return []netip.Addr{netip.MustParseAddr("127.0.0.2")}, nil
	case "unknown.tenants.test":
		return nil, &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
	}
	return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
}

// tunnelling returns a caller that asks a proxy for a tunnel to each host.
func tunnelling(t *testing.T, proxy string, protocol rig.Protocol) *rig.Caller {
	c := rig.NewCaller(t, 0, protocol)
	c.Transport.DialContext = func(_ context.Context, _, target string) (net.Conn, error) {
		conn, err := net.Dial("tcp", proxy)
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", target)
		response, err := http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: http.MethodConnect}) //nolint:bodyclose // Its body is the tunnel.
		if err != nil || response.StatusCode != http.StatusOK {
			conn.Close()
			return nil, fmt.Errorf("CONNECT: %v, %w", response, err)
		}
		return conn, nil
	}
	return c
}

// envoy#20207
func TestADeadHostOfAWildcardSparesTheOthers(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		up := rig.Serve(t, func(w http.ResponseWriter, r *http.Request) {
			if strings.HasPrefix(r.Host, "broken.") {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})
		policy := rig.Policy{Dependencies: []rig.Dependency{{Host: "*.tenants.test", Port: up.Port, Rules: []string{"retry: {initialDelay: 1ms}"}}}}
		rendered, err := policy.Render(t.Context())
		rig.Check(t, err)
		doc, err := agentconfig.Decode(bytes.NewReader(rendered))
		rig.Check(t, err)

		for _, dead := range []string{"gone", "unknown", "broken"} {
			a, _ := start(t, agent.Options{Lookup: lookupTenant}, doc.Policies[0].Dependencies...)
			c := tunnelling(t, a.ProxyAddr(), protocol)
			t.Cleanup(c.Transport.CloseIdleConnections)
			get := func(tenant string) *rig.Answer {
				req := c.Request("GET", "/orders", nil)
				req.Host = fmt.Sprintf("%s.tenants.test:%s", tenant, up.Port)
				req.URL.Host = req.Host
				return c.Do(req)
			}
			for range 5 {
				get(dead)
			}
			get("live").WantStatus(200)

			for range 50 {
				get(dead)
			}
			if tripped := a.State().Policies[0].Dependencies[0].Breakers; len(tripped) != 1 || tripped[0].Breaker != agentconfig.BreakerOpen {
				t.Errorf("after 50 calls to the %s host, the breakers are %+v", dead, tripped)
			}
			for range 30 {
				get("live").WantStatus(200)
				get(dead)
			}
		}
	})
}
