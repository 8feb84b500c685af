//go:build e2e && linux

package capture

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

const pay4, pay6 = "10.96.0.5:80", "[fd00:96::5]:80"

var (
	payAddresses = []netip.AddrPort{netip.MustParseAddrPort(pay4), netip.MustParseAddrPort(pay6)}
	payments     = Destinations{Addresses: payAddresses, Canaries: payAddresses}
	anyHTTPS     = Destinations{Ports: []uint16{443}}
	quiet        = slog.New(slog.DiscardHandler)
	podRules     = Rules{AgentUID: agentUID, ExemptUIDs: []uint32{meshUID}, APIServer: []netip.AddrPort{netip.MustParseAddrPort("10.96.0.1:443")}}
)

func captured(dst string) string { return "captured " + dst }

func greetCaptured(conn *net.TCPConn, dst netip.AddrPort) { greet(conn, captured(dst.String())) }

func install(t testing.TB, rules Rules) {
	t.Helper()
	if err := Install(rules); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { nft(t, "flush ruleset") })
}

// startAgent serves until stop or the end of the test, and waits for a verdict.
func startAgent(t testing.TB, destinations Destinations) (c *NFTables, stop func()) {
	t.Helper()
	c, err := Listen(InitContainer, quiet, func() {})
	if err != nil {
		t.Fatal(err)
	}
	c.Divert(destinations)
	ctx, cancel := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { c.Serve(ctx, greetCaptured) })
	stop = func() { cancel(); serving.Wait() }
	t.Cleanup(stop)
	eventually(t, "a verdict", func() bool { return c.State().Status != agentconfig.CaptureStarting })
	return c, stop
}

// runAgentProcess is an agent for tests to kill. It greets with its count of lapses.
func runAgentProcess() error {
	c, err := Listen(InitContainer, quiet, func() {})
	if err != nil {
		return err
	}
	c.Divert(payments)
	c.Serve(context.Background(), func(conn *net.TCPConn, _ netip.AddrPort) { greet(conn, fmt.Sprint("lapses ", c.Lapses())) })
	return nil
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting for", what)
		}
	}
}

func greeting(conn net.Conn, err error) string {
	if errors.Is(err, syscall.ECONNREFUSED) {
		return "refused"
	} else if err != nil {
		return err.Error()
	}
	defer conn.Close()
	line, err := bufio.NewReader(conn).ReadString('\n')
	if err != nil {
		return err.Error()
	}
	return strings.TrimSpace(line)
}

func call(uid int, dst string) string { return greeting(dialAs(uid, net.Dialer{}, dst)) }

func expect(t *testing.T, uid int, dst, want string) {
	t.Helper()
	if got := call(uid, dst); got != want {
		t.Errorf("UID %d to %s: got %q, want %q", uid, dst, got, want)
	}
}

func TestOnlyLeasedDestinationsAreDiverted(t *testing.T) {
	install(t, podRules)
	expect(t, appUID, pay4, direct)
	c, _ := startAgent(t, payments)
	if got := c.State(); got.Status != agentconfig.CaptureActive {
		t.Fatalf("state is %+v", got)
	}
	for _, dst := range []string{pay4, pay6} {
		expect(t, appUID, dst, captured(dst))
		expect(t, agentUID, dst, direct)
		expect(t, meshUID, dst, direct)
	}
	for _, dst := range []string{"10.96.0.5:443", "10.96.0.6:80", "[fd00:96::5]:443", "[fd00:96::6]:80"} {
		expect(t, appUID, dst, direct)
	}

	time.Sleep(leaseTime + renewEvery)
	expect(t, appUID, pay4, captured(pay4))
	c.Divert(Destinations{})
	expect(t, appUID, pay4, direct)
	expect(t, appUID, pay6, direct)
	c.Divert(payments)
	expect(t, appUID, pay6, captured(pay6))
}

func TestLeasesThatAreRenewedInBatchesAllLast(t *testing.T) {
	install(t, podRules)
	var many Destinations
	for _, dst := range []string{pay4, pay6} {
		addr := netip.MustParseAddrPort(dst).Addr()
		for port := range uint16(2*batchSize + 3) {
			many.Addresses = append(many.Addresses, netip.AddrPortFrom(addr, 1000+port))
		}
	}
	c, _ := startAgent(t, many)
	time.Sleep(leaseTime + renewEvery)
	for _, dst := range many.Addresses {
		expect(t, appUID, dst.String(), captured(dst.String()))
	}
	if got := c.State(); got.Status != agentconfig.CaptureActive {
		t.Errorf("state is %+v", got)
	}
}

func TestWildcardTakesAWholePortButForTheExemptions(t *testing.T) {
	install(t, podRules)
	startAgent(t, anyHTTPS)
	for _, dst := range []string{"10.96.7.7:443", "[fd00:96::6]:443"} {
		expect(t, appUID, dst, captured(dst))
		expect(t, meshUID, dst, direct)
	}
	expect(t, appUID, "10.96.7.7:80", direct)
	expect(t, appUID, "10.96.0.1:443", direct)
	expect(t, appUID, "10.244.0.2:443", "the pod itself")
	expect(t, appUID, "127.0.0.1:443", "refused")

	ambient := net.Dialer{Control: func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_MARK, ambientMark) })
	}}
	if got := greeting(dialAs(appUID, ambient, "10.96.7.7:443")); got != direct {
		t.Errorf("an ambient mesh's connection got %q", got)
	}
}

// Nothing is sent to these addresses: the test reads the rules as nft prints them.
func TestRulesPassCredentialAddressesBeforeAnyLookup(t *testing.T) {
	install(t, podRules)
	beforeLookups, _, _ := strings.Cut(nft(t, "list chain inet breakwater capture"), "@")
	for _, prefix := range agentconfig.NeverCaptured() {
		text := prefix.String()
		if prefix.IsSingleIP() {
			text = prefix.Addr().String()
		}
		if !strings.Contains(beforeLookups, "daddr "+text+" return") {
			t.Errorf("%s is not exempt in:\n%s", text, beforeLookups)
		}
	}
}

func TestOnlyTheAgentMayLease(t *testing.T) {
	install(t, Rules{AgentUID: agentUID + 1})
	s, err := openSockets()
	if err != nil {
		t.Fatal(err)
	}
	defer s.close()
	if err := s.send(hold, service[0]); !errors.Is(err, errNotLeased) {
		t.Errorf("send returned %v", err)
	}
	expect(t, appUID, pay4, direct)
}

func TestConnectionsKeepTheirPathWhenLeasesChange(t *testing.T) {
	install(t, podRules)
	open := func(want string) net.Conn {
		conn, err := dialAs(appUID, net.Dialer{}, pay4)
		if err != nil {
			t.Fatal(err)
		}
		if line, _ := bufio.NewReader(conn).ReadString('\n'); line != want+"\n" {
			t.Fatalf("got %q, want %q", line, want)
		}
		return conn
	}
	echoes := func(conn net.Conn) {
		t.Helper()
		_, err := fmt.Fprintln(conn, "ping")
		if got := greeting(conn, err); got != "ping" {
			t.Errorf("the connection broke: %s", got)
		}
	}
	before := open(direct)
	c, _ := startAgent(t, payments)
	during := open(captured(pay4))
	echoes(before)
	c.Divert(Destinations{})
	echoes(during)
}

func TestRefusalFailsTheAppsConnectUntilAllowed(t *testing.T) {
	install(t, podRules)
	c, _ := startAgent(t, payments)
	for _, dst := range []string{pay4, pay6} {
		first, second := c.Refuse(netip.MustParseAddrPort(dst)), c.Refuse(netip.MustParseAddrPort(dst))
		expect(t, appUID, dst, "refused")
		expect(t, agentUID, dst, direct)
		first()
		first()
		expect(t, appUID, dst, "refused")
		second()
		expect(t, appUID, dst, captured(dst))
	}
}

func TestDirectConnectionToTheListenerIsNotHandled(t *testing.T) {
	install(t, podRules)
	startAgent(t, anyHTTPS)
	for _, dst := range []string{"127.0.0.1:14300", "[::1]:14300", "127.0.0.1:14303"} {
		expect(t, appUID, dst, "EOF")
	}
}

func TestShutdownUnderLoadFailsNoConnection(t *testing.T) {
	install(t, podRules)
	for range 5 {
		_, stop := startAgent(t, payments)
		var callers, calling sync.WaitGroup
		for _, dst := range []string{pay4, pay4, pay6, pay6} {
			calling.Add(1)
			callers.Go(func() {
				expect(t, appUID, dst, captured(dst))
				calling.Done()
				got := captured(dst)
				for got == captured(dst) {
					got = call(appUID, dst)
				}
				if got != direct {
					t.Errorf("a call during shutdown got %q", got)
				}
			})
		}
		calling.Wait()
		stop()
		callers.Wait()
	}
}

func TestConnectionsGoDirectWithinThreeSecondsOfAFreezeOrAKill(t *testing.T) {
	install(t, podRules)
	runtime.LockOSThread() // the child dies with the thread that starts it
	agent := again("agent")
	if err := agent.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = agent.Process.Kill(), agent.Wait() }()
	eventually(t, "capture", func() bool { return call(appUID, pay4) == "lapses 0" })

	signal := func(s os.Signal) {
		if err := agent.Process.Signal(s); err != nil {
			t.Fatal(err)
		}
	}
	signal(unix.SIGSTOP)
	time.Sleep(3 * time.Second)
	expect(t, appUID, pay4, direct)
	signal(unix.SIGCONT)
	eventually(t, "capture to resume", func() bool { return call(appUID, pay4) == "lapses 1" })

	signal(unix.SIGKILL)
	time.Sleep(3 * time.Second)
	expect(t, appUID, pay4, direct)
	expect(t, appUID, pay6, direct)
}

func TestMissingRulesAreReportedUntilInstalled(t *testing.T) {
	c, _ := startAgent(t, payments)
	if got := c.State(); got.Status != agentconfig.CaptureFailed || !strings.Contains(got.Message, "no capture rules") {
		t.Errorf("state is %+v", got)
	}
	expect(t, appUID, pay4, direct)
	install(t, podRules)
	eventually(t, "capture", func() bool { return c.State().Status == agentconfig.CaptureActive })
	expect(t, appUID, pay4, captured(pay4))
}

func TestCanaryNoticesAddressesRewrittenBeforeNetfilter(t *testing.T) {
	install(t, podRules)
	// To conntrack and the capture rules this looks like a socket load balancer.
	nft(t, `table ip balancer {
		chain out { type filter hook output priority -400; ip daddr 10.96.0.5 ip daddr set 10.96.0.99; }
		chain in { type filter hook input priority 400; ip saddr 10.96.0.99 ip saddr set 10.96.0.5; }
	}`)
	c, _ := startAgent(t, payments)
	if got := c.State(); got.Status != agentconfig.CaptureBypassed || !strings.Contains(got.Message, pay4) {
		t.Errorf("state is %+v", got)
	}
	expect(t, appUID, pay4, direct)
}

func TestCanariesAndLeasesNeverLeaveThePod(t *testing.T) {
	install(t, podRules)
	nft(t, `table inet watch {
		chain out { type filter hook postrouting priority 0; oifname "eth0" tcp flags syn counter; oifname "eth0" meta l4proto udp counter; }
	}`)
	_, stop := startAgent(t, Destinations{Addresses: payAddresses, Canaries: payAddresses, Ports: anyHTTPS.Ports})
	stop()
	if counters := nft(t, "list table inet watch"); strings.Count(counters, "packets 0 ") != 2 {
		t.Errorf("something left the pod:\n%s", counters)
	}
}

func TestInstallReplacesItsOwnTableAndNoOther(t *testing.T) {
	nft(t, "table inet mesh {}")
	install(t, podRules)
	once := nft(t, "list ruleset")
	crowded := podRules
	for uid := range uint32(40) {
		crowded.ExemptUIDs = append(crowded.ExemptUIDs, 2000+uid)
	}
	install(t, crowded)
	install(t, podRules)
	if again := nft(t, "list ruleset"); again != once || !strings.Contains(again, "table inet mesh") {
		t.Errorf("first:\n%s\nthen:\n%s", once, again)
	}
}

func TestInstallInLoadsOneTableAndThenKeepsItsLeases(t *testing.T) {
	t.Cleanup(func() { nft(t, "flush ruleset") })
	pod := openNamespace(t, 0)
	var installers sync.WaitGroup
	var loads atomic.Int32
	for range 8 {
		installers.Go(func() {
			loaded, err := InstallIn(pod, podRules)
			if err != nil {
				t.Error(err)
			}
			if loaded {
				loads.Add(1)
			}
		})
	}
	installers.Wait()
	if loads.Load() != 1 {
		t.Errorf("%d installers loaded a table", loads.Load())
	}

	startAgent(t, payments)
	if loaded, err := InstallIn(pod, podRules); loaded || err != nil {
		t.Errorf("again: loaded %t, %v", loaded, err)
	}
	expect(t, appUID, pay4, captured(pay4))
}

func TestInstallInLeavesTheCallersNamespaceAlone(t *testing.T) {
	other := openNamespace(t, unix.CLONE_NEWNET)
	if _, err := InstallIn(other, podRules); err != nil {
		t.Fatal(err)
	}
	if installed, err := InstalledIn(other); !installed {
		t.Errorf("the other namespace has no table: %v", err)
	}
	if rules := nft(t, "list ruleset"); rules != "" {
		t.Errorf("this namespace has:\n%s", rules)
	}
}

// openNamespace opens the pod's network namespace, or with CLONE_NEWNET a new one.
func openNamespace(t *testing.T, flags int) (network *os.File) {
	t.Helper()
	err := onOwnThread(func() (err error) {
		if err = unix.Unshare(flags); err == nil {
			network, err = os.Open("/proc/thread-self/ns/net")
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { network.Close() })
	return network
}

func TestAgentWaitsForTheNodeInstallerButNotForever(t *testing.T) {
	start := func(t *testing.T) *NFTables {
		c, err := Listen(NodeInstaller, quiet, func() {})
		if err != nil {
			t.Fatal(err)
		}
		c.Divert(payments)
		var serving sync.WaitGroup
		serving.Go(func() { c.Serve(t.Context(), greetCaptured) })
		t.Cleanup(serving.Wait)
		return c
	}
	verdictOf := func(t *testing.T, c *NFTables) agentconfig.CaptureState {
		eventually(t, "a verdict", func() bool { return c.State().Status != agentconfig.CaptureStarting })
		return c.State()
	}
	t.Run("late", func(t *testing.T) {
		c := start(t)
		time.Sleep(200 * time.Millisecond)
		install(t, podRules)
		if got := verdictOf(t, c); got.Status != agentconfig.CaptureActive {
			t.Errorf("state is %+v", got)
		}
		expect(t, appUID, pay4, captured(pay4))
	})
	t.Run("absent", func(t *testing.T) {
		c := start(t)
		if got := verdictOf(t, c); got.Status != agentconfig.CaptureFailed || !strings.Contains(got.Message, "config/node") {
			t.Errorf("state is %+v", got)
		}
		expect(t, appUID, pay4, direct)
		install(t, podRules)
		eventually(t, "capture", func() bool { return call(appUID, pay4) == captured(pay4) })
	})
}

func TestInstallWithoutTheCapabilitySaysSo(t *testing.T) {
	err := onOwnThread(func() error {
		var none [2]unix.CapUserData
		return errors.Join(unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]), Install(podRules))
	})
	if err == nil || !strings.Contains(err.Error(), "NET_ADMIN") {
		t.Errorf("got %v", err)
	}
}

// BenchmarkRenewal is the whole cost of one tick of an idle agent.
func BenchmarkRenewal(b *testing.B) {
	for _, count := range []int{1, 20, 200} {
		b.Run(fmt.Sprint(count, " addresses"), func(b *testing.B) {
			var many Destinations
			for addr := netip.MustParseAddr("10.96.1.0"); len(many.Addresses) < count; addr = addr.Next() {
				many.Addresses = append(many.Addresses, netip.AddrPortFrom(addr, 80))
			}
			install(b, podRules)
			c, _ := startAgent(b, many)
			for b.Loop() {
				if _, err := probe(selfCheckAddress, false); errors.Join(err, c.ledger.renew()) != nil {
					b.Fatal("renewal failed:", err)
				}
			}
		})
	}
}
