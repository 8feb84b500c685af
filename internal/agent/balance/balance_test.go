package balance

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakwater-dev/breakwater/internal/outcome"
)

var (
	success = outcome.Result{Outcome: outcome.Success}
	failure = outcome.Result{Outcome: outcome.Failure}
)

// pods returns addresses whose ports count from zero, and name them in tests.
func pods(n int) []netip.AddrPort {
	all := make([]netip.AddrPort, n)
	for i := range all {
		all[i] = netip.AddrPortFrom(netip.MustParseAddr("10.0.0.1"), uint16(i))
	}
	return all
}

func number(v Visit) int { return int(v.pod.address.Port()) }

type service struct {
	*Pool
	ejections []Ejection
	random    *rand.Rand
}

func withService(t *testing.T, n int, test func(*testing.T, *service)) {
	synctest.Test(t, func(t *testing.T) {
		s := &service{random: rand.New(rand.NewPCG(1, 2))}
		s.Pool = NewPool(func(e Ejection) { s.ejections = append(s.ejections, e) })
		s.Update(pods(n))
		test(t, s)
	})
}

type behaviour func(pod int) (outcome.Result, time.Duration)

func healthy(int) (outcome.Result, time.Duration) { return success, time.Millisecond }

func but(bad func(pod int) bool, result outcome.Result, wait time.Duration) behaviour {
	return func(pod int) (outcome.Result, time.Duration) {
		if bad(pod) {
			return result, wait
		}
		return healthy(pod)
	}
}

func first(pod int) bool { return pod == 0 }

// call makes calls one after another, and counts them by pod.
func (s *service) call(n int, answer behaviour) map[int]int {
	counts := map[int]int{}
	for range n {
		visit := s.Pick(new(Tried))
		counts[number(visit)]++
		result, wait := answer(number(visit))
		time.Sleep(wait)
		visit.Judge(result)
		visit.Leave()
	}
	return counts
}

func TestLoadDecides(t *testing.T) {
	withService(t, 5, func(t *testing.T, s *service) {
		loads := make([]int, 5)
		for range 1000 {
			loads[number(s.Pick(new(Tried)))]++
		}
		if slices.Max(loads)-slices.Min(loads) > 15 {
			t.Errorf("calls that stay are spread as %v", loads)
		}
	})
}

func TestEachAttemptOfACallGetsAnotherPod(t *testing.T) {
	for n := 1; n <= 5; n++ {
		withService(t, n, func(t *testing.T, s *service) {
			for range 100 {
				var tried Tried
				var order []int
				for range 2 * n {
					visit := s.Pick(&tried)
					order = append(order, number(visit))
					visit.Leave()
				}
				if len(slices.Compact(slices.Sorted(slices.Values(order[:n])))) != n || !slices.Equal(order[:n], order[n:]) {
					t.Fatalf("a call went to pods %v of %d", order, n)
				}
			}
		})
	}
}

func TestABadPodIsEjectedAfterThreeAttempts(t *testing.T) {
	for name, c := range map[string]struct {
		answer behaviour
		cause  Cause
	}{
		"failing":           {but(first, failure, 0), Failing},
		"slow":              {but(first, success, 200*time.Millisecond), Slow},
		"outrun by a hedge": {but(first, outcome.Abandoned(nil), 50*time.Millisecond), Slow},
	} {
		t.Run(name, func(t *testing.T) {
			withService(t, 5, func(t *testing.T, s *service) {
				s.call(100, healthy)
				counts := s.call(2000, c.answer)
				if want := []Ejection{{pods(1)[0], c.cause, minEjection}}; counts[0] != 3 || !slices.Equal(s.ejections, want) {
					t.Errorf("the pod got %d calls, and the ejections are %v", counts[0], s.ejections)
				}
			})
		})
	}
}

func TestAPodThatFailsSometimesIsEjected(t *testing.T) {
	withService(t, 5, func(t *testing.T, s *service) {
		counts := s.call(5000, but(func(pod int) bool { return pod == 0 && s.random.IntN(4) == 0 }, failure, time.Millisecond))
		if len(s.ejections) != 1 || counts[0] > 100 {
			t.Errorf("the pod got %d calls, and the ejections are %v", counts[0], s.ejections)
		}
	})
}

func TestPodsThatAreAlikeAreKept(t *testing.T) {
	for name, c := range map[string]struct {
		oneIn  int
		result outcome.Result
		wait   time.Duration
	}{
		"all fail":                 {1, failure, time.Millisecond},
		"a tenth fails":            {10, failure, time.Millisecond},
		"half fails":               {2, failure, time.Millisecond},
		"all are slow":             {1, success, time.Second},
		"a fifth is long polls":    {5, success, 30 * time.Second},
		"callers give up":          {2, outcome.Abandoned(nil), time.Millisecond},
		"a few ms are no slowness": {3, success, 15 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			withService(t, 5, func(t *testing.T, s *service) {
				answer := but(func(int) bool { return s.random.IntN(c.oneIn) == 0 }, c.result, c.wait)
				s.call(memory, answer)
				s.ejections = nil
				// Picks are not seeded, so chance has room for a few.
				if s.call(10_000, answer); len(s.ejections) > 6 {
					t.Errorf("the ejections are %v", s.ejections)
				}
			})
		})
	}
}

func TestOnePauseIsNotSlowness(t *testing.T) {
	withService(t, 2, func(t *testing.T, s *service) {
		s.call(100, healthy)
		var paused []Visit
		for range 40 {
			if visit := s.Pick(new(Tried)); number(visit) == 0 {
				paused = append(paused, visit)
			}
		}
		time.Sleep(time.Second)
		for _, visit := range paused {
			visit.Judge(success)
		}
		if len(paused) < 10 || len(s.ejections) > 0 {
			t.Errorf("a pause in %d calls led to %v", len(paused), s.ejections)
		}
	})
}

func TestAPodThatFailsAtOnceWinsNoCallsByBeingIdle(t *testing.T) {
	withService(t, 2, func(t *testing.T, s *service) {
		s.active[0].failing, s.active[1].load = true, 100
		idle := int(s.active[0].address.Port())
		if counts := s.call(1000, but(func(int) bool { return true }, outcome.Result{}, 0)); counts[idle] > 600 {
			t.Errorf("it got %d calls of 1000", counts[idle])
		}
	})
}

func TestAtMostHalfAreEjected(t *testing.T) {
	withService(t, 5, func(t *testing.T, s *service) {
		want := func(active, ejected int) {
			t.Helper()
			if a, e := s.Size(); a != active || e != ejected {
				t.Fatalf("%d are active and %d ejected, want %d and %d", a, e, active, ejected)
			}
		}
		s.call(3000, but(func(pod int) bool { return pod < 3 }, failure, time.Millisecond))
		want(3, 2)
		s.Update(pods(6))
		want(4, 2)
		s.Update([]netip.AddrPort{s.ejections[0].Pod, s.ejections[1].Pod})
		want(1, 1)
		s.Update(nil)
		want(0, 0)
		if visit := s.Pick(new(Tried)); visit.Active() {
			t.Error("an empty pool gave a pod")
		}
	})
}

func TestEjectionsGrowAndAreForgiven(t *testing.T) {
	withService(t, 5, func(t *testing.T, s *service) {
		s.call(100, healthy)
		s.call(500, but(first, failure, 0))
		for _, want := range []int{20, 40, 80, 160, 300, 300} {
			time.Sleep(s.ejections[len(s.ejections)-1].For)
			counts := s.call(500, but(first, failure, 0))
			if last := s.ejections[len(s.ejections)-1]; counts[0] != 1 || last.For != time.Duration(want)*time.Second {
				t.Fatalf("on its return the pod got %d calls, and was ejected for %v, want 1 and %d s", counts[0], last.For, want)
			}
		}
		time.Sleep(2*maxEjection + time.Second)
		if counts := s.call(1000, healthy); counts[0] < 100 {
			t.Fatalf("the mended pod got %d calls of 1000", counts[0])
		}
		if counts := s.call(500, but(first, failure, 0)); counts[0] != 3 || s.ejections[len(s.ejections)-1].For != minEjection {
			t.Errorf("later it got %d calls, and the ejections are %v", counts[0], s.ejections)
		}
	})
}

func TestPodsThatCannotBeReachedGetOneAttemptASecond(t *testing.T) {
	withService(t, 5, func(t *testing.T, s *service) {
		onPods := func(result outcome.Result) (attempts int) {
			for range 1000 {
				time.Sleep(10 * time.Millisecond)
				if visit := s.Pick(new(Tried)); visit.Active() {
					attempts++
					visit.Judge(result)
					visit.Leave()
				}
			}
			return attempts
		}
		gone := outcome.DialFailed(nil)
		if s.call(1000, but(first, gone, 0)); onPods(failure) != 1000 {
			t.Error("one dead pod, or pods that answer badly, passed for a stale list")
		}
		if attempts := onPods(gone); attempts < 10 || attempts > 35 {
			t.Errorf("pods that are gone got %d attempts in 10 s", attempts)
		}
		if attempts := onPods(success); attempts < 900 {
			t.Errorf("pods that are back got %d attempts of 1000", attempts)
		}
	})
}

func TestACallerGetsOneFamily(t *testing.T) {
	v4, v6 := netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("fd00::1")
	for _, c := range []struct {
		host string
		own  []netip.Addr
		want netip.Addr
	}{
		{"10.96.0.1", []netip.Addr{v4, v6}, v4},
		{"fd00:96::1", []netip.Addr{v4, v6}, v6},
		{"pay", []netip.Addr{v4, v6}, v6},
		{"3pay.shop", []netip.Addr{v4}, v4},
		{"pay", nil, v6},
	} {
		b := New(nil)
		b.Update([]netip.AddrPort{netip.AddrPortFrom(v4, 80), netip.AddrPortFrom(v6, 80)},
			[]netip.Addr{netip.MustParseAddr("fd00:96::1"), netip.MustParseAddr("10.96.0.1")}, c.own)
		visit := b.Pool(c.host).Pick(new(Tried))
		host, _ := visit.Address()
		if active, _ := b.Size(); host != c.want.String() || active != 1 {
			t.Errorf("a call to %s from %v went to %s, one of %d", c.host, c.own, host, active)
		}
	}
}

func attempt(p *Pool) {
	var tried Tried
	visit := p.Pick(&tried)
	visit.Judge(success)
	visit.Leave()
}

func TestAnAttemptAllocatesNothing(t *testing.T) {
	p := NewPool(func(Ejection) {})
	p.Update(pods(5))
	if allocations := testing.AllocsPerRun(100, func() { attempt(p) }); allocations > 0 {
		t.Errorf("an attempt makes %v allocations", allocations)
	}
}

func BenchmarkAttempt(b *testing.B) {
	p := NewPool(func(Ejection) {})
	p.Update(pods(1000))
	for b.Loop() {
		attempt(p)
	}
}
