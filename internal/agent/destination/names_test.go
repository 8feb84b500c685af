package destination

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/resolve"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

func TestOldAddressIsKeptForAWhileAfterANameMoves(t *testing.T) {
	for kind, remember := range map[agentconfig.Resolve]time.Duration{
		agentconfig.ResolveOwn:    rememberOwn,
		agentconfig.ResolveShared: rememberShared,
	} {
		synctest.Test(t, func(t *testing.T) {
			var current atomic.Value
			var changes atomic.Int32
			current.Store("192.0.2.1")
			n := newNames(resolve.New(func(context.Context, string) ([]netip.Addr, error) {
				return addrs(current.Load().(string)), nil
			}), func() { changes.Add(1) })
			defer n.stop()
			target := &agentconfig.Target{Host: "db", Port: 5432, Resolve: kind}
			after := func(d time.Duration, want ...string) {
				t.Helper()
				time.Sleep(d)
				synctest.Wait()
				if got := n.answers()[keyOf(target)].addrs; !slices.Equal(got, addrs(want...)) {
					t.Errorf("%s: addresses are %v, want %v", kind, got, want)
				}
			}

			n.follow([]*agentconfig.Target{target}, nil)
			after(0, "192.0.2.1")
			current.Store("192.0.2.2")
			after(resolve.FreshFor, "192.0.2.1", "192.0.2.2")
			n.follow([]*agentconfig.Target{target}, nil) // a reload forgets nothing
			after(remember-2*resolve.FreshFor, "192.0.2.1", "192.0.2.2")
			after(resolve.FreshFor, "192.0.2.2")
			n.follow(nil, nil)
			after(time.Minute)
			if changes.Load() != 3 {
				t.Errorf("%s: %d changes were announced, want 3", kind, changes.Load())
			}
		})
	}
}

func TestSlowNameHoldsUpNeitherTheOthersNorTheStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNames(resolve.New(func(_ context.Context, host string) ([]netip.Addr, error) {
			if host == "slow" {
				time.Sleep(10 * time.Second)
				return nil, errors.New("no answer")
			}
			return addrs("192.0.2.1"), nil
		}), func() {})
		defer n.stop()
		slow := &agentconfig.Target{Host: "slow", Resolve: agentconfig.ResolveShared}
		quick := &agentconfig.Target{Host: "quick", Resolve: agentconfig.ResolveShared}
		n.follow([]*agentconfig.Target{slow, quick, {Host: "*.example.com", Resolve: agentconfig.ResolveShared}, {Host: "fixed"}}, nil)

		start := time.Now()
		n.awaitFirstAnswers(t.Context(), time.Second)
		if got := n.answers(); time.Since(start) != time.Second || len(got) != 2 || len(got[keyOf(quick)].addrs) != 1 {
			t.Errorf("after %v the answers are %v", time.Since(start), got)
		}
		time.Sleep(10 * time.Second)
		if !n.answers()[keyOf(slow)].failed {
			t.Error("the failed lookup is not reported")
		}
	})
}

func TestRotatingAnswersAreBoundedToTheNewest(t *testing.T) {
	seen, now, addr := sightings{}, time.Now(), netip.MustParseAddr("10.0.0.0")
	var kept []netip.Addr
	for range 3 {
		var answer []netip.Addr
		for range maxAddressesPerName / 2 {
			addr = addr.Next()
			answer = append(answer, addr)
		}
		now = now.Add(time.Second)
		kept = seen.update(answer, now, time.Hour)
	}
	if len(kept) != maxAddressesPerName || kept[len(kept)-1] != addr {
		t.Errorf("kept %d addresses up to %v, want %d up to %v", len(kept), kept[len(kept)-1], maxAddressesPerName, addr)
	}
}

func TestDormantNamesShareAFewLookupsUntilTheyHaveTraffic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var current atomic.Value
		var lookups atomic.Int32
		current.Store("192.0.2.1")
		n := newNames(resolve.New(func(context.Context, string) ([]netip.Addr, error) {
			lookups.Add(1)
			return addrs(current.Load().(string)), nil
		}), func() {})
		defer n.stop()
		var dormant []*agentconfig.Target
		for i := range 200 {
			dormant = append(dormant, &agentconfig.Target{Host: fmt.Sprint("db-", i), Resolve: agentconfig.ResolveOwn})
		}
		after := func(d time.Duration, addr string) (having int) {
			time.Sleep(d)
			synctest.Wait()
			for _, got := range n.answers() {
				if slices.Contains(got.addrs, netip.MustParseAddr(addr)) {
					having++
				}
			}
			return having
		}

		n.follow(nil, dormant)
		if having := after(0, "192.0.2.1"); having != 200 {
			t.Errorf("%d names are known at the start", having)
		}
		current.Store("192.0.2.2")
		for range 100 { // new documents neither hurry the sweep nor starve it
			n.follow(nil, dormant)
			after(time.Second, "192.0.2.2")
		}
		if having := after(0, "192.0.2.2"); having != 200 || lookups.Load() != 400 {
			t.Errorf("%d names have moved after %d lookups", having, lookups.Load())
		}

		n.follow(dormant[:1], dormant[1:])
		current.Store("192.0.2.3")
		after(resolve.FreshFor, "192.0.2.3")
		if got := n.answers()[keyOf(dormant[0])].addrs; !slices.Contains(got, netip.MustParseAddr("192.0.2.3")) {
			t.Errorf("a name with traffic still has %v", got)
		}
	})
}
