package destination

import (
	"context"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/capture"
	"github.com/breakwater-dev/breakwater/internal/agent/resolve"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// recorder is a Capturer that works at once, and keeps what it was last given.
type recorder struct {
	capture.Capturer
	diverted atomic.Pointer[capture.Destinations]
}

func (r *recorder) Serve(ctx context.Context, _ capture.Handler) { <-ctx.Done() }
func (r *recorder) Divert(d capture.Destinations)                { r.diverted.Store(&d) }
func (r *recorder) IPv6() bool                                   { return true }
func (r *recorder) State() agentconfig.CaptureState {
	return agentconfig.CaptureState{Status: agentconfig.CaptureActive}
}

func TestTrackerDivertsWhatNamesResolveTo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var current atomic.Value
		current.Store("10.96.0.5")
		capturer := &recorder{}
		tracker := NewTracker(capturer, resolve.New(func(_ context.Context, host string) ([]netip.Addr, error) {
			time.Sleep(50 * time.Millisecond)
			if host != "db" {
				return nil, &net.DNSError{IsNotFound: true}
			}
			return addrs(current.Load().(string)), nil
		}), slog.New(slog.DiscardHandler), func() {})
		typo := agentconfig.Target{Host: "typo", Port: 80, Resolve: agentconfig.ResolveShared}
		tracker.SetTargets([]*agentconfig.Target{{Host: "db", Port: 80, Resolve: agentconfig.ResolveOwn}, &typo}, nil)
		go tracker.Serve(t.Context(), nil)
		after := func(d time.Duration, status agentconfig.CaptureStatus, want ...string) {
			t.Helper()
			time.Sleep(d)
			synctest.Wait()
			got := capturer.diverted.Load().Addresses
			if !slices.Equal(got, addrPorts(want...)) || tracker.State().Status != status {
				t.Errorf("%s with %v, want %s with %v", tracker.State().Status, got, status, want)
			}
		}

		after(0, agentconfig.CaptureStarting)
		after(60*time.Millisecond, agentconfig.CaptureActive, "10.96.0.5:80")
		if got := tracker.Problem(typo); !strings.Contains(got, "does not resolve") {
			t.Errorf("problem is %q", got)
		}
		current.Store("fd00:96::5")
		after(3*resolve.FreshFor, agentconfig.CaptureActive, "10.96.0.5:80", "[fd00:96::5]:80")
		if got := tracker.Resolved(netip.MustParseAddrPort("[fd00:96::5]:80")); len(got) != 1 || got[0].Host != "db" {
			t.Errorf("Resolved gave %v", got)
		}
	})
}
