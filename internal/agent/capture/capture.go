// Package capture diverts a pod's connections into the agent, and only while
// the agent is well. It knows addresses and ports: package destination works
// those out from targets and DNS.
//
// Install, which needs NET_ADMIN, loads an nftables table whose sets are empty.
// The unprivileged NFTables then leases set elements that expire unless it
// renews them, so new connections go direct soon after it dies or hangs.
package capture

import (
	"context"
	"net"
	"net/netip"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// Capturer is a way to divert the app's connections to the agent. Its methods
// are safe for concurrent use.
type Capturer interface {
	// Serve diverts and accepts until ctx ends. It then stops diverting, takes
	// in the connections already diverted and closes its listeners.
	Serve(ctx context.Context, handle Handler)
	// Divert replaces what is diverted. The caller must not change the slices later.
	Divert(Destinations)
	// Refuse makes the app's connections to dst fail at once, as they would without
	// capture, until every caller that asked for it has called its allow. The
	// agent's own connections still pass. Calling allow again does nothing.
	Refuse(dst netip.AddrPort) (allow func())
	// IPv6 reports whether IPv6 connections can be diverted in this pod.
	IPv6() bool
	// State says whether capture works.
	State() agentconfig.CaptureState
	// Lapses counts the times that the agent stalled and connections went direct.
	Lapses() uint64
}

// Handler owns conn and runs in a goroutine of its own. dst is the address that
// the app dialled.
type Handler func(conn *net.TCPConn, dst netip.AddrPort)

// Destinations are what a Capturer diverts. The lists may hold duplicates.
type Destinations struct {
	Addresses []netip.AddrPort
	// Ports are diverted at every address.
	Ports []uint16
	// Canaries are those of Addresses that are tested for a bypass, sorted.
	Canaries []netip.AddrPort
}
