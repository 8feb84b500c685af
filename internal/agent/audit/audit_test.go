package audit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// These tests cover what takes minutes or a rare race. test/network has real sockets.

const (
	agentUID, appUID = 61500, 1000
	pay              = "10.96.0.5:80"
)

var (
	podAddress   = netip.MustParseAddr("10.244.0.2")
	changedByNAT = netip.AddrPortFrom(podAddress, 1024)
	payService   = agentconfig.Target{Host: "pay.shop", Port: 80, Addresses: []netip.Addr{netip.MustParseAddr("10.96.0.5")}}
	payName      = agentconfig.Target{Host: "pay.test", Port: 80, Resolve: agentconfig.ResolveOwn}
	anyName      = agentconfig.Target{Host: "*.test", Port: 80, Resolve: agentconfig.ResolveShared}
)

// pod runs an Auditor over a table that the test writes.
type pod struct {
	*Auditor
	t *testing.T

	mu      sync.Mutex
	rows    []socket
	cookies uint64
	own     map[uint32]bool
	dns     []netip.Addr
	failure error
	reads   int
	changes int
}

// inPod runs a test in virtual time. An empty capture is Proxy mode.
func inPod(t *testing.T, capture agentconfig.CaptureStatus, test func(*pod)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		p := &pod{t: t, own: map[uint32]bool{}}
		answer := func() (addrs []netip.Addr) {
			p.change(func() { addrs = p.dns })
			return addrs
		}
		options := Options{
			Capture: func() agentconfig.CaptureState { return agentconfig.CaptureState{Status: capture} },
			Lookup:  func(context.Context, string) ([]netip.Addr, error) { return answer(), nil },
			Changed: func() { p.change(func() { p.changes++ }) },
			Log:     slog.New(slog.DiscardHandler),
		}
		if capture != "" {
			options.Resolved = func(to netip.AddrPort) []*agentconfig.Target {
				if slices.Contains(answer(), to.Addr()) {
					return []*agentconfig.Target{&payName}
				}
				return nil
			}
		}
		p.Auditor = New(options)
		p.scanner.uid = agentUID
		p.scanner.readTable = p.readTable
		p.scanner.ownInodes = func() (map[uint32]bool, error) { return p.own, nil }
		go p.Run(t.Context())
		test(p)
	})
}

func (p *pod) change(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

func (p *pod) readTable(visit func(socket), states ...tcpState) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reads++
	for _, row := range p.rows {
		if slices.Contains(states, row.state) {
			visit(row)
		}
	}
	return p.failure
}

func (p *pod) add(row socket) socket {
	p.change(func() {
		p.cookies++
		row.cookie = p.cookies
		p.rows = append(p.rows, row)
	})
	return row
}

func (p *pod) connect(to string) socket {
	return p.add(socket{local: netip.AddrPortFrom(podAddress, 40000), remote: netip.MustParseAddrPort(to), state: established, uid: appUID, inode: 1})
}

func (p *pod) closeAll() { p.change(func() { p.rows = nil }) }

func (p *pod) resolveTo(addrs ...netip.Addr) { p.change(func() { p.dns = addrs }) }

func (p *pod) name(target agentconfig.Target) {
	p.SetPolicies([]agentconfig.Merged{{Policy: agentconfig.Policy{Dependencies: []agentconfig.Dependency{{Name: "pay", Target: target}}}}})
}

// expect checks the report, in one line, after a time.
func (p *pod) expect(after time.Duration, want string) {
	p.t.Helper()
	time.Sleep(after)
	synctest.Wait()
	report := p.Report()
	words := []string{report.Problem}
	for _, to := range report.Unprotected {
		words = append(words, to.String())
	}
	for _, calls := range report.Direct {
		words = append(words, calls.Dependency+":"+string(calls.Cause))
	}
	if got := strings.TrimSpace(strings.Join(words, " ")); got != want {
		p.t.Fatalf("got %q, want %q", got, want)
	}
}

func (p *pod) expectChanges(want int) {
	p.t.Helper()
	p.change(func() {
		if p.changes != want {
			p.t.Errorf("the report changed %d times, want %d", p.changes, want)
		}
	})
}

func TestOccasionalUseIsListedSteadilyAndThenForgotten(t *testing.T) {
	inPod(t, "", func(p *pod) {
		for range 5 {
			p.connect(pay)
			p.expect(15*time.Second, pay)
			p.closeAll()
			p.expect(20*time.Minute, pay)
		}
		p.expectChanges(1)
		p.expect(11*time.Minute, "")
	})
}

func TestNamingAnOpenConnectionsTargetLeavesNoMomentWithoutAFinding(t *testing.T) {
	inPod(t, agentconfig.CaptureActive, func(p *pod) {
		p.connect(pay)
		p.expect(15*time.Second, pay)
		p.name(payService)
		p.expect(0, "pay:OpenedEarlier")
		p.closeAll()
		p.expect(15*time.Second, "")
		p.expectChanges(3)
	})
}

func TestClientThatIgnoresTheProxyOutlastsItsPauses(t *testing.T) {
	inPod(t, "", func(p *pod) {
		p.name(payService)
		for range 5 {
			p.connect(pay)
			p.expect(15*time.Second, "pay:IgnoresProxy")
			p.closeAll()
			p.expect(4*time.Minute, "pay:IgnoresProxy")
		}
		p.expectChanges(1)
		p.expect(2*time.Minute, "")
	})
}

func TestDestinationBelongsToTheNarrowestNamedDependency(t *testing.T) {
	inRange := agentconfig.Dependency{Name: "range", Target: agentconfig.Target{Host: "10.96.0.0/24", Range: netip.MustParsePrefix("10.96.0.0/24"), Port: 81, MorePorts: []uint16{80}}}
	service := agentconfig.Dependency{Name: "service", Target: payService}
	wildcard := agentconfig.Dependency{Name: "wildcard", Target: anyName}
	secure := agentconfig.Dependency{Name: "secure", Target: payService, TLS: &agentconfig.TLS{}}
	type list = []agentconfig.Dependency
	for _, test := range []struct {
		named, discovered list
		want              string
	}{
		{list{inRange, service}, nil, "service:IgnoresProxy"},
		{list{inRange}, list{service}, "range:IgnoresProxy"},
		{list{wildcard}, list{service}, "service:IgnoresProxy"},
		{list{wildcard}, nil, pay},
		{list{secure}, nil, "secure:IgnoresLocalPort"},
	} {
		inPod(t, "", func(p *pod) {
			p.SetPolicies([]agentconfig.Merged{{Policy: agentconfig.Policy{Dependencies: test.named, Discovered: test.discovered}}})
			p.connect(pay)
			p.expect(15*time.Second, test.want)
		})
	}
}

func TestConnectionKeepsItsNameAfterDNSHasMovedOn(t *testing.T) {
	for capture, want := range map[agentconfig.CaptureStatus]string{agentconfig.CaptureActive: "", "": "pay:IgnoresProxy"} {
		inPod(t, capture, func(p *pod) {
			p.resolveTo(payService.Addresses...)
			p.name(payName)
			row := p.connect(pay)
			if capture != "" {
				defer p.Diverted(row.local, row.remote)()
			}
			p.expect(15*time.Second, want)
			p.resolveTo()
			p.expect(time.Hour, want)
		})
	}
}

func TestWildcardClearsWhatWasRelayedBeforeIt(t *testing.T) {
	inPod(t, "", func(p *pod) {
		relay := func() { p.Dialled(netip.AddrPortFrom(podAddress, 40000), netip.MustParseAddrPort(pay), true) }
		relay()
		p.expect(15*time.Second, pay)
		p.name(anyName)
		p.expect(15*time.Second, "")
		relay() // so the wildcard does not cover its name
		p.expect(time.Minute, pay)
	})
}

func TestDivertedConnectionsAreNeverTakenForDirectOnes(t *testing.T) {
	t.Run("when each has the source port of the last", func(t *testing.T) {
		inPod(t, agentconfig.CaptureActive, func(p *pod) {
			p.name(payService)
			for range 300 {
				time.Sleep(time.Millisecond)
				closed := p.Diverted(changedByNAT, p.connect(pay).remote)
				p.expect(300*time.Millisecond, "")
				p.closeAll()
				closed()
			}
		})
	})
	t.Run("when the agent does not hold its end", func(t *testing.T) {
		inPod(t, agentconfig.CaptureActive, func(p *pod) {
			p.name(payService)
			p.add(socket{local: netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), agentconfig.CapturePort), remote: p.connect(pay).local, state: finWait1})
			p.expect(time.Minute, "")
		})
	})
}

func TestHalfClosedDiversionHidesNoDirectConnection(t *testing.T) {
	inPod(t, agentconfig.CaptureActive, func(p *pod) {
		p.name(payService)
		row := p.add(socket{local: netip.AddrPortFrom(podAddress, 40002), remote: p.connect(pay).remote, state: finWait2, uid: appUID, inode: 2})
		defer p.Diverted(row.local, row.remote)()
		p.expect(15*time.Second, "pay:OpenedEarlier")
	})
}

func TestAgentsOwnSocketsAreNotTheApps(t *testing.T) {
	local, to := netip.AddrPortFrom(podAddress, 40000), netip.MustParseAddrPort(pay)
	t.Run("that its dialer did not make, also once closed", func(t *testing.T) {
		inPod(t, "", func(p *pod) {
			p.own[7] = true
			p.add(socket{local: local, remote: to, state: established, uid: agentUID, inode: 7})
			p.expect(time.Minute, "")
			p.closeAll()
			p.add(socket{local: local, remote: to, state: timeWait})
			p.expect(time.Minute, "")
		})
	})
	t.Run("whose dial it gave up", func(t *testing.T) {
		inPod(t, "", func(p *pod) {
			p.Dialled(netip.AddrPort{}, to, false)
			p.add(socket{local: local, remote: to, state: timeWait})
			p.expect(15*time.Second, "")
		})
	})
}

func TestCallsToTheInternetLeaveRoomForTheCluster(t *testing.T) {
	inPod(t, "", func(p *pod) {
		for i := range 1000 {
			p.closeAll()
			p.connect(fmt.Sprintf("[2001:db8::%d]:443", i))
			time.Sleep(time.Second)
		}
		p.expectChanges(maxPublic)
		p.connect(pay)
		time.Sleep(15 * time.Second)
		if got := p.Report().Unprotected; len(got) != maxPublic+1 || got[0].String() != pay {
			t.Errorf("got %v", got)
		}
	})
}

func TestUnreadableTableIsReportedAndEndsNoFinding(t *testing.T) {
	inPod(t, "", func(p *pod) {
		p.connect(pay)
		p.expect(15*time.Second, pay)
		p.change(func() { p.failure = errors.New("not supported") })
		p.expect(15*time.Second, "cannot read the socket table: not supported "+pay)
		p.change(func() { p.failure = nil })
		p.expect(15*time.Second, pay)
	})
}

func TestEditOfRulesAloneCausesNoScan(t *testing.T) {
	inPod(t, "", func(p *pod) {
		p.name(payService)
		p.expect(2*time.Second, "")
		before := p.reads
		p.name(payService)
		p.expect(2*time.Second, "")
		if p.reads != before {
			t.Errorf("the table was read %d more times", p.reads-before)
		}
	})
}
