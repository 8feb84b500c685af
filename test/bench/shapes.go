//go:build linux

package main

import (
	"cmp"

	"github.com/breakwater-dev/breakwater/test/rig"
)

type protocol int

const (
	http1 protocol = iota
	tcp
	h2c
	grpcUnary
	grpcStream // long streams, on which a call is a message and its echo
)

func (p protocol) isHTTP2() bool { return p >= h2c }
func (p protocol) isGRPC() bool  { return p >= grpcUnary }

// reuse is what a caller does with its connection after a call.
type reuse int

const (
	keepAlive reuse = iota
	sayClose        // announces "Connection: close"
	reconnect       // closes without a word
)

// entry is how calls reach the agent.
type entry int

const (
	localPort entry = iota
	proxyPort
	captured
)

// shape is a kind of traffic, and the policy that it meets.
type shape struct {
	name     string
	protocol protocol
	// up and down are the bytes of a call's request and answer. gRPC echoes up.
	up, down int
	// headers is how many are added to the usual few, each way.
	headers int
	// conns is the number of connections, each with one call in flight. Zero
	// is usualInFlight calls, which HTTP/2 carries on four connections.
	conns int
	reuse reuse
	entry entry

	tls         bool // the proxy originates it
	crowded     bool // the policy has 100 dependencies and 256 routes
	allServices bool // the policy has 1,000 Services, and needs capture
	everyRule   bool // and not only the defaults
	shared      bool // the agent pools its connections, as HAProxy always does here
	cache       bool // HAProxy has nothing like it, and runs as usual
	reject      bool // the agent's breaker is open, and the others have a fixed 503

	// target is the most CPU time that the agent may take, as a multiple of HAProxy's.
	target float64
	// headline shapes also have a target against Traefik and Caddy.
	headline bool
}

const (
	usualInFlight = 32
	small         = rig.KiB
	medium        = 64 * rig.KiB
	large         = rig.MiB
	manyHeaders   = 40
)

// shapes each differ in one thing from the first of their group.
var shapes = []shape{
	{name: "http1", down: small, target: 1, headline: true},
	{name: "http1-empty", target: 1},
	{name: "http1-down-64k", down: medium, target: 1},
	{name: "http1-down-1m", down: large, target: 1},
	{name: "http1-up-1k", up: small, target: 1},
	{name: "http1-up-64k", up: medium, target: 1},
	{name: "http1-up-1m", up: large, target: 1},
	{name: "http1-headers", down: small, headers: manyHeaders, target: 1},
	{name: "http1-conns-1", down: small, conns: 1, target: 1},
	{name: "http1-conns-1000", down: small, conns: 1000, target: 1},
	{name: "http1-close", down: small, reuse: sayClose, target: 1.5},
	{name: "http1-reconnect", down: small, reuse: reconnect, target: 1.5},
	{name: "http1-reconnect-shared", down: small, reuse: reconnect, shared: true, target: 1.5},
	{name: "http1-tls", down: small, tls: true, target: 1.5},
	{name: "http1-proxy", down: small, entry: proxyPort, target: 1.5},
	{name: "http1-capture", down: small, entry: captured, target: 1.5},
	{name: "http1-routes", down: small, crowded: true, target: 1.5},
	{name: "http1-rules", down: small, everyRule: true, target: 1.5},
	{name: "http1-cache", down: small, cache: true, target: 1.5},
	{name: "http1-reject", reject: true, shared: true, target: 1.5}, // or its callers would be told to redial

	{name: "h2c", protocol: h2c, down: small, target: 1.1, headline: true},
	{name: "h2c-empty", protocol: h2c, target: 1.1},
	{name: "h2c-down-64k", protocol: h2c, down: medium, target: 1},
	{name: "h2c-down-1m", protocol: h2c, down: large, target: 1},
	{name: "h2c-up-1k", protocol: h2c, up: small, target: 1.1},
	{name: "h2c-up-64k", protocol: h2c, up: medium, target: 1},
	{name: "h2c-up-1m", protocol: h2c, up: large, target: 1},
	{name: "h2c-headers", protocol: h2c, down: small, headers: manyHeaders, target: 1.1},
	{name: "h2c-conns-1", protocol: h2c, down: small, conns: 1, target: 1.1},
	{name: "h2c-conns-1000", protocol: h2c, down: small, conns: 1000, target: 1.1},
	{name: "h2c-tls", protocol: h2c, down: small, tls: true, target: 1.5},
	{name: "h2c-reject", protocol: h2c, reject: true, target: 1.5},

	{name: "grpc", protocol: grpcUnary, up: small, target: 1.1, headline: true},
	{name: "grpc-stream", protocol: grpcStream, up: small, target: 1.1, headline: true},

	{name: "tcp", protocol: tcp, up: 64, down: small, target: 1},
	{name: "tcp-down-1m", protocol: tcp, up: 64, down: large, target: 1},
	{name: "tcp-up-1m", protocol: tcp, up: large, down: 64, target: 1},
	{name: "tcp-reconnect", protocol: tcp, up: 64, down: small, reuse: reconnect, target: 1.5},
}

// shapesAside mix several things. Nothing is tuned on them, so they show
// whether a gain is general.
var shapesAside = []shape{
	{name: "mixed-api", up: 3000, down: 12000, headers: 12, conns: 100, entry: captured, crowded: true, everyRule: true, target: 1.5},
	{name: "mixed-script", down: 5000, headers: 6, conns: 8, entry: captured, reuse: reconnect, target: 1.5},
	{name: "mixed-external", up: 300, down: 200_000, headers: 20, conns: 16, tls: true, target: 1.5},
	{name: "mixed-catalog", down: 20_000, headers: 10, conns: 64, entry: proxyPort, crowded: true, cache: true, target: 1.5},
	{name: "mixed-grpc", protocol: grpcUnary, up: 20_000, headers: 8, entry: captured, everyRule: true, target: 1.5},
	{name: "mixed-database", protocol: tcp, up: 200, down: 30_000, conns: 200, entry: captured, target: 1.5},
}

// spread returns the number of connections, and of calls in flight on each.
func (s shape) spread() (conns, streams int) {
	if s.conns == 0 && s.protocol.isHTTP2() {
		return 4, usualInFlight / 4
	}
	return cmp.Or(s.conns, usualInFlight), 1
}
