//go:build e2e && linux

package network

import (
	"flag"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// The tests run in a network namespace that plays the pod. Its one link leads to a second
// namespace, with no route out, that holds the dependencies' hosts.
const inPodVariable = "NETWORK_TEST_IN_POD"

// The main thread must stay in the pod's namespace, which is known by its ID.
func init() { runtime.LockOSThread() }

func TestMain(m *testing.M) {
	var err error
	if os.Getenv(inPodVariable) == "" {
		pod := exec.Command(os.Args[0], os.Args[1:]...)
		pod.Env = append(os.Environ(), inPodVariable+"=1")
		pod.Stdout, pod.Stderr = os.Stdout, os.Stderr
		pod.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET, Pdeathsig: unix.SIGKILL}
		err = pod.Run()
	} else {
		err = buildNetwork()
		if err == nil {
			_ = flag.Set("test.parallel", "32") // the tests only wait
			os.Exit(m.Run())
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// world takes work for a thread in the second namespace.
var world = make(chan func())

func inWorld(work func() error) error {
	done := make(chan error)
	world <- func() { done <- work() }
	return <-done
}

func buildNetwork() error {
	go func() {
		runtime.LockOSThread()
		for work := range world {
			work()
		}
	}()
	err := inWorld(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return err
		}
		// The black hole keeps ICMP from telling of a lost host.
		return ip(fmt.Sprintf(`link set lo up
			link add world type veth peer name eth0 netns %d
			address add 10.244.0.1/24 dev world
			link set world up
			route add blackhole 10.96.0.0/24`, os.Getpid()))
	})
	if err != nil {
		return err
	}
	return ip(`link set lo up
		address add 10.244.0.2/24 dev eth0
		link set eth0 up
		route add 10.96.0.0/24 via 10.244.0.1`)
}

func ip(script string) error {
	cmd := exec.Command("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(script + "\n")
	out, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("ip: %w: %s", err, out)
	}
	return nil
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
	rig.Check(t, inWorld(func() (err error) {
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
	rig.Check(h.t, inWorld(func() error { return ip(fmt.Sprintf("address %s %s/32 dev lo", verb, h.addr.Addr())) }))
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
