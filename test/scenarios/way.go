package main

import (
	"context"
	"fmt"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// way puts something between callers and dependencies, and returns the port by
// which each is reached.
type way func(ctx context.Context, s *stage, over protocol, dependencies ...rig.Port) ([]rig.Port, error)

func direct(_ context.Context, _ *stage, _ protocol, dependencies ...rig.Port) ([]rig.Port, error) {
	return dependencies, nil
}

// viaAgent gives each dependency the rules, which are lines of YAML.
func viaAgent(rules ...string) way {
	return func(ctx context.Context, s *stage, _ protocol, dependencies ...rig.Port) ([]rig.Port, error) {
		var policy rig.Policy
		ports := make([]rig.Port, len(dependencies))
		for i, port := range dependencies {
			if err := rig.ReservePorts(&ports[i]); err != nil {
				return nil, err
			}
			policy.Dependencies = append(policy.Dependencies, rig.Dependency{Name: fmt.Sprint("d", i), Port: port, LocalPort: ports[i], Rules: rules})
		}
		_, err := s.runAgent(ctx, policy)
		return ports, err
	}
}

// haproxyDefaults are the nearest to the agent's.
const haproxyDefaults = `
global
  nbthread 1
  maxconn 4096
defaults
  mode http
  http-reuse always
  timeout connect 2s
  timeout server 10s
  timeout client 1m
  retries 2
  retry-on conn-failure empty-response response-timeout 502 503 504
`

// viaHAProxy gives each dependency a section with the settings, which are lines
// of HAProxy's configuration. Its server's options go in a default-server line.
func viaHAProxy(settings ...string) way {
	return func(ctx context.Context, s *stage, over protocol, dependencies ...rig.Port) ([]rig.Port, error) {
		config := []byte(haproxyDefaults)
		ports := make([]rig.Port, len(dependencies))
		for i, port := range dependencies {
			if err := rig.ReservePorts(&ports[i]); err != nil {
				return nil, err
			}
			config = fmt.Appendf(config, "listen d%d\n  bind %s %s\n  http-request disable-l7-retry unless METH_GET\n", i, ports[i].Addr(), over.haproxy)
			for _, line := range settings {
				config = fmt.Appendf(config, "  %s\n", line)
			}
			config = fmt.Appendf(config, "  server only %s %s\n", port.Addr(), over.haproxy)
		}
		_, err := s.start(ctx, config, ports[len(ports)-1].Accepts, "haproxy", "-db", "-f")
		return ports, err
	}
}
