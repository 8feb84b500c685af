//go:build e2e && linux

package network

import (
	"flag"
	"fmt"
	"net"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"github.com/breakwater-dev/breakwater/test/podnet"
	"github.com/breakwater-dev/breakwater/test/rig"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "32") // the tests only wait
	podnet.Main(m)
}

var hosts atomic.Uint32

// host is a dependency with an address of its own.
type host struct {
	t        *testing.T
	addr     netip.AddrPort
	listener *net.TCPListener
}

func newHost(t *testing.T) *host {
	t.Helper()
	h := &host{t: t, addr: netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 96, 0, byte(hosts.Add(1))}), 5432)}
	h.appear()
	rig.Check(t, podnet.InWorld(func() (err error) {
		h.listener, err = net.ListenTCP("tcp", net.TCPAddrFromAddrPort(h.addr))
		return err
	}))
	t.Cleanup(func() { _ = h.listener.Close() })
	return h
}

func (h *host) appear() { h.address("replace") }

// vanish has the host's packets dropped without a word. Its connections keep their state.
func (h *host) vanish() { h.address("delete") }

func (h *host) address(verb string) {
	h.t.Helper()
	rig.Check(h.t, podnet.InWorld(func() error { return podnet.IP(fmt.Sprintf("address %s %s/32 dev lo", verb, h.addr.Addr())) }))
}

func (h *host) accept() *net.TCPConn {
	h.t.Helper()
	rig.Check(h.t, h.listener.SetDeadline(time.Now().Add(rig.Patience)))
	conn, err := h.listener.AcceptTCP()
	rig.Check(h.t, err)
	h.t.Cleanup(func() { _ = conn.Close() })
	rig.Check(h.t, conn.SetKeepAlive(false)) // the agent must do its own asking
	return conn
}
