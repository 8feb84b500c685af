package capture

import (
	"context"
	"log/slog"
	"net/netip"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

var service = diverting("10.96.0.5:80")

func diverting(dst string) []lease { return []lease{{divertAddress, netip.MustParseAddrPort(dst)}} }

// faults are what is wrong with a simulated pod.
type faults struct {
	selfCheck, send, canary error
	rewritesAddresses       bool
}

// simulation runs checks and a ledger against a model of the kernel's sets.
type simulation struct {
	*checks
	t *testing.T

	mu                sync.Mutex
	faults            faults
	expiry            map[lease]time.Time
	canaries, changes int
}

func simulate(t *testing.T, initial faults, test func(*simulation)) {
	synctest.Test(t, func(t *testing.T) {
		s := &simulation{t: t, faults: initial, expiry: map[lease]time.Time{}}
		s.checks = newChecks(InitContainer, newLedger(s.send), s.answer, slog.New(slog.DiscardHandler), func() { s.locked(func() { s.changes++ }) })
		s.ledger.exchange(nil, service)
		s.setCanaries([]netip.AddrPort{service[0].dst})
		if got := s.state().Status; got != agentconfig.CaptureStarting {
			t.Errorf("first state is %s", got)
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		s.renew()
		go s.keepRenewing(ctx)
		go s.keepSendingCanaries(ctx)
		synctest.Wait()
		test(s)
	})
}

func (s *simulation) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *simulation) send(v verb, leases ...lease) (err error) {
	s.locked(func() {
		for _, l := range leases {
			if err = s.faults.send; err == nil && v != release {
				s.expiry[l] = time.Now().Add(leaseTime)
			} else if err == nil {
				delete(s.expiry, l)
			}
		}
	})
	return err
}

func (s *simulation) answer(dst netip.AddrPort, canary bool) (netip.AddrPort, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !canary {
		return dst, s.faults.selfCheck
	}
	s.canaries++
	if s.faults.rewritesAddresses {
		dst = netip.MustParseAddrPort("10.244.0.9:8080")
	}
	return dst, s.faults.canary
}

// run lets time pass with the given faults.
func (s *simulation) run(f faults, d time.Duration) {
	s.locked(func() { s.faults = f })
	time.Sleep(d)
	synctest.Wait()
}

func (s *simulation) wantState(status agentconfig.CaptureStatus, message string) {
	s.t.Helper()
	if got := s.state(); got.Status != status || !strings.Contains(got.Message, message) {
		s.t.Errorf("state is %+v, want %s with %q", got, status, message)
	}
}

func (s *simulation) wantHeld(leases []lease, want bool) {
	s.t.Helper()
	var held bool
	s.locked(func() { held = time.Now().Before(s.expiry[leases[0]]) })
	if held != want {
		s.t.Errorf("%v held: %v, want %v", leases[0].dst, held, want)
	}
}

func (s *simulation) wantLapses(want uint64) {
	s.t.Helper()
	if got := s.ledger.lapses.Load(); got != want {
		s.t.Errorf("%d lapses, want %d", got, want)
	}
}

func TestOneMissedSelfCheckChangesNothing(t *testing.T) {
	simulate(t, faults{}, func(s *simulation) {
		s.run(faults{selfCheck: os.ErrDeadlineExceeded}, renewEvery)
		s.wantHeld(service, true)
		s.run(faults{}, time.Hour)
		s.wantHeld(service, true)
		s.wantLapses(0)
		if s.changes != 1 {
			s.t.Errorf("state changed %d times, want once", s.changes)
		}
	})
}

func TestSickAgentLosesItsLeasesAndTakesNoNewOnes(t *testing.T) {
	simulate(t, faults{}, func(s *simulation) {
		sick, added := faults{selfCheck: os.ErrDeadlineExceeded}, diverting("10.96.0.6:80")
		s.run(sick, renewEvery)
		s.ledger.exchange(nil, added)
		s.wantHeld(added, false)
		s.run(sick, 3*time.Second-renewEvery)
		s.wantHeld(service, false)
		s.run(sick, renewEvery)
		s.wantState(agentconfig.CaptureFailed, "no answer")

		s.run(sick, time.Hour)
		s.run(faults{}, renewEvery)
		s.wantHeld(service, true)
		s.wantHeld(added, true)
		s.wantState(agentconfig.CaptureActive, "")
		s.wantLapses(1)
	})
}

func TestFaultAtStartIsExplainedAtOnce(t *testing.T) {
	for message, f := range map[string]faults{
		"no capture rules":       {selfCheck: syscall.ECONNREFUSED},
		"too many open files":    {selfCheck: syscall.EMFILE},
		"did not accept a lease": {send: errNotLeased},
	} {
		simulate(t, f, func(s *simulation) {
			s.wantState(agentconfig.CaptureFailed, message)
			s.run(f, time.Hour)
			s.wantLapses(0)
			if f.selfCheck != nil && s.canaries > 0 {
				s.t.Error("a canary was sent with no rules to catch it")
			}
			s.run(faults{}, leaseTime)
			s.wantState(agentconfig.CaptureActive, "")
		})
	}
}

func TestCanaryFindsRewrittenAddressesAndTheCure(t *testing.T) {
	simulate(t, faults{rewritesAddresses: true}, func(s *simulation) {
		s.wantState(agentconfig.CaptureBypassed, "socketLB.hostNamespaceOnly")
		s.wantHeld(service, true)
		s.run(faults{}, canaryEvery)
		s.wantState(agentconfig.CaptureActive, "")
	})
}

func TestCanaryWithNoRouteProvesNothing(t *testing.T) {
	simulate(t, faults{canary: syscall.ENETUNREACH, rewritesAddresses: true}, func(s *simulation) {
		s.wantState(agentconfig.CaptureActive, "")
	})
}

func TestLeaseLastsUntilItsLastHolderGivesItUp(t *testing.T) {
	simulate(t, faults{}, func(s *simulation) {
		s.ledger.exchange(service, service)
		s.ledger.exchange(nil, service)
		s.ledger.exchange(service, nil)
		s.wantHeld(service, true)
		s.ledger.exchange(service, nil)
		s.wantHeld(service, false)
		s.run(faults{}, renewEvery)
		s.wantHeld(service, false)
	})
}
