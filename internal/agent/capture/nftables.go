package capture

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"sync"

	"github.com/breakwater-dev/breakwater/internal/agent/sock"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// NFTables is the Capturer that holds leases in the table that Install loads.
type NFTables struct {
	sockets *sockets
	ledger  *ledger
	checks  *checks

	mu     sync.Mutex // guards leases, and orders calls of Divert
	leases []lease
}

// Listen opens the capture ports on loopback. The caller must go on to Serve.
// changed is called, with no lock held, when State changes.
func Listen(installer Installer, log *slog.Logger, changed func()) (*NFTables, error) {
	sockets, err := openSockets()
	if err != nil {
		return nil, fmt.Errorf("transparent capture: %w", err)
	}
	c := &NFTables{sockets: sockets, ledger: newLedger(sockets.send)}
	c.checks = newChecks(installer, c.ledger, probe, log, changed)
	return c, nil
}

// Serve implements Capturer.
func (c *NFTables) Serve(ctx context.Context, handle Handler) {
	var accepting, checking sync.WaitGroup
	for _, listener := range c.sockets.capture {
		accepting.Go(func() { accept(listener, handle) })
	}
	for _, listener := range c.sockets.canary {
		accepting.Go(func() { accept(listener, answerProbe) })
	}

	// Accepting has begun, since the self-check needs an answer.
	c.checks.awaitRules(ctx)
	c.checks.renew()
	checking.Go(func() { c.checks.keepRenewing(ctx) })
	c.checks.keepSendingCanaries(ctx)
	checking.Wait()

	c.ledger.releaseAll()
	for _, listener := range c.sockets.capture {
		// Closing would reset what is still queued. The queue is first in,
		// first out, so it is empty once this last connection has its answer.
		_, _ = probe(listener.Addr().(*net.TCPAddr).AddrPort(), false)
	}
	c.sockets.close()
	accepting.Wait()
}

// accept logs no failure: if one lasts, the self-check fails, says so, and lets
// connections go direct.
func accept(listener *net.TCPListener, handle Handler) {
	sock.Accept(listener, func(conn *net.TCPConn) { dispatch(conn, handle) }, func(error) {})
}

// dispatch keeps from handle what was dialled on loopback: the self-check, and
// direct connections, which would loop if they were forwarded.
func dispatch(conn *net.TCPConn, handle Handler) {
	dst, err := originalDestination(conn)
	switch {
	case err != nil:
		conn.Close()
	case dst.Addr().IsLoopback():
		answerProbe(conn, dst)
	default:
		handle(conn, dst)
	}
}

// Divert implements Capturer. The leases change before it returns.
func (c *NFTables) Divert(destinations Destinations) {
	var leases []lease
	for _, dst := range destinations.Addresses {
		leases = append(leases, lease{divertAddress, dst})
	}
	for _, port := range destinations.Ports {
		leases = append(leases, lease{divertPort, netip.AddrPortFrom(netip.IPv4Unspecified(), port)})
		if c.IPv6() {
			leases = append(leases, lease{divertPort, netip.AddrPortFrom(netip.IPv6Unspecified(), port)})
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ledger.exchange(c.leases, leases)
	c.leases = leases
	c.checks.setCanaries(destinations.Canaries)
}

// IPv6 implements Capturer.
func (c *NFTables) IPv6() bool { return c.sockets.ipv6 }

// Refuse implements Capturer.
func (c *NFTables) Refuse(dst netip.AddrPort) (allow func()) {
	refusal := []lease{{kind: refuseAddress, dst: netip.AddrPortFrom(dst.Addr().Unmap(), dst.Port())}}
	c.ledger.exchange(nil, refusal)
	return sync.OnceFunc(func() { c.ledger.exchange(refusal, nil) })
}

// State implements Capturer.
func (c *NFTables) State() agentconfig.CaptureState { return c.checks.state() }

// Lapses implements Capturer.
func (c *NFTables) Lapses() uint64 { return c.ledger.lapses.Load() }
