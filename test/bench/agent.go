//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/breakwater-dev/breakwater/test/podnet"
	"github.com/breakwater-dev/breakwater/test/rig"
)

// A crowded policy has the most that one may. The dependency that is called
// comes last, and has the most routes, of which the last matches.
const (
	crowdDependencies = 100
	crowdRoutes       = 256
	calledRoutes      = 64
)

// bystanders returns the addresses of the dependencies that nobody calls.
func (st *stage) bystanders() (hosts []string) {
	if st.crowded {
		network := map[bool]string{true: "10.96.1.", false: "127.0.1."}[st.entry == captured]
		for i := 1; i < crowdDependencies; i++ {
			hosts = append(hosts, fmt.Sprint(network, i))
		}
	}
	return hosts
}

// routes returns the path prefixes of the called dependency's routes.
func (s shape) routes() []string {
	switch {
	case s.crowded:
		return append(otherRoutes(calledRoutes-1), routePrefix)
	case s.everyRule:
		return append(otherRoutes(1), routePrefix)
	}
	return nil
}

func otherRoutes(n int) (prefixes []string) {
	for i := range n {
		prefixes = append(prefixes, fmt.Sprint("/shop.Other", i))
	}
	return prefixes
}

func routeRules(prefixes []string) (rules []string) {
	for i, prefix := range prefixes {
		if i == 0 {
			rules = append(rules, "routes:")
		}
		rules = append(rules, fmt.Sprintf("- {name: route-%d, match: {pathPrefix: %s}, timeouts: {response: 9s}}", i, prefix))
	}
	return rules
}

func (st *stage) rules() []string {
	rules := routeRules(st.routes())
	add := func(wanted bool, lines ...string) {
		if wanted {
			rules = append(rules, lines...)
		}
	}
	add(st.protocol == tcp, "protocol: TCP")
	add(st.tls, fmt.Sprintf("tls: {serverName: %s, caSecret: %s}", originName, caSecret))
	add(st.reject, "circuitBreaker: {openDuration: 1h}")
	add(st.shared, "connections: Shared")
	add(st.cache, "fallback: {cache: {}}")
	add(st.everyRule,
		"timeouts: {connect: 1s, response: 5s, total: 15s, idle: 1m}",
		"retry: {maxAttempts: 3, idempotencyHeader: Idempotency-Key, budget: {percent: 20, minPerSecond: 10}}",
		"circuitBreaker: {failureRatePercent: 50, consecutiveFailures: 5, slowCallDuration: 4s}",
		"bulkhead: {maxConcurrent: 256, queue: {size: 20, timeout: 5s}}",
		fmt.Sprintf("fallback: {failover: {host: 127.0.0.1, port: %s}, static: {status: 503, body: unavailable}}", st.spare))
	return rules
}

func (st *stage) policy(local rig.Port) rig.Policy {
	policy := rig.Policy{SecretsDir: st.dir}
	hosts, routesLeft := st.bystanders(), crowdRoutes-calledRoutes
	for i, host := range hosts {
		routes := routesLeft / (len(hosts) - i)
		routesLeft -= routes
		policy.Dependencies = append(policy.Dependencies,
			rig.Dependency{Name: fmt.Sprint("other-", i), Host: host, Port: st.port, Rules: routeRules(otherRoutes(routes))})
	}
	policy.Dependencies = append(policy.Dependencies, rig.Dependency{Host: st.host, Port: st.port, LocalPort: local, Rules: st.rules()})
	return policy
}

func (st *stage) document(ctx context.Context, local rig.Port) ([]byte, error) {
	if st.allServices {
		return st.renderAllServices()
	}
	return st.policy(local).Render(ctx)
}

// launch is an agent that is ready to be started.
type launch struct {
	cmd   *exec.Cmd
	addr  string
	admin rig.Admin
}

// prepareAgent does what is done for a pod before its agent starts. prefix is
// "supervise", or nothing for a worker alone.
func (st *stage) prepareAgent(ctx context.Context, binary string, prefix ...string) (launch, error) {
	var local, viaProxy, admin rig.Port
	if err := rig.ReservePorts(&local, &viaProxy, &admin); err != nil {
		return launch{}, err
	}
	document, err := st.document(ctx, local)
	if err != nil {
		return launch{}, err
	}
	file := st.path(admin.String() + ".json")
	l := launch{
		cmd:   st.command(ctx, binary, slices.Concat(prefix, rig.RunArgs(viaProxy, rig.Admin(admin)), []string{"--config", file})...),
		addr:  map[entry]string{localPort: local.Addr(), proxyPort: viaProxy.Addr(), captured: st.authority()}[st.entry],
		admin: rig.Admin(admin),
	}
	if st.entry == captured {
		// It exits 0 even when it fails, which checkEnforced then finds.
		err = podnet.Capture(binary, l.cmd)
	}
	return l, errors.Join(err, os.WriteFile(file, document, 0o600))
}

// serveAgent returns within about a millisecond of the first call being answered.
func (st *stage) serveAgent(ctx context.Context, l launch) (*proxy, error) {
	p, err := st.serve(ctx, l.cmd, l.addr, func() (err error) {
		for range 1000 {
			if err = l.admin.Ready(); err == nil {
				break
			}
			time.Sleep(time.Millisecond)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	p.admin = l.admin
	return p, st.checkEnforced(p, 1)
}

// checkEnforced makes sure that an agent did not look cheap by being bypassed,
// by relaying connections blindly, or by answering from a fallback.
func (st *stage) checkEnforced(p *proxy, calls int) error {
	if p.admin == 0 {
		return nil
	}
	labels := `outcome="success"`
	if st.reject {
		labels = `outcome="rejected"`
	}
	if routes := st.routes(); len(routes) > 0 {
		labels += fmt.Sprintf(`,route="route-%d"`, len(routes)-1)
	}
	if st.protocol == grpcStream || st.protocol == tcp && st.reuse == keepAlive {
		calls = 1 // it counts streams and connections, not what they carry
	}
	return rig.Poll(context.Background(), func() error {
		counted, err := p.admin.Metric("breakwater_calls_total{" + labels + "}")
		if err == nil && int(counted) < calls {
			err = fmt.Errorf("%d calls were answered, but the agent counted %.0f with %s\n%.2000s", calls, counted, labels, p.Output())
		}
		return err
	})
}
