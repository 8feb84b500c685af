package sweep

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

// traffic is one point of the sweep.
type traffic struct {
	seed uint64
	// perSecond calls come at random times, from all callers together. Each caller is
	// a pod with an executor of its own.
	perSecond float64
	callers   int
	// A healthy call takes from half to one and a half times latency.
	latency time.Duration
	// patience is the app's own timeout. With deadlines it tells the executor of it, as
	// gRPC does, and otherwise it just hangs up.
	patience  time.Duration
	deadlines bool
	// size, from 0 to 1, picks the fault's size or length from the range that its row has.
	size float64
}

func (t traffic) String() string {
	return fmt.Sprintf("%.0f calls a second of %v from %d callers who wait %v", t.perSecond, t.latency, t.callers, t.patience)
}

// perCaller returns each caller's calls a second.
func (t traffic) perCaller() float64 { return t.perSecond / float64(t.callers) }

// within returns the point of a range that size picks.
func (t traffic) within(least, most float64) float64 { return least + t.size*(most-least) }

// warmUp is how long all is well before the fault.
func (t traffic) warmUp() time.Duration {
	return min(max(seconds(40/t.perCaller()), 3*time.Second+3*t.latency), 5*time.Minute)
}

// sweep returns the typical case, the corners of the range, and so many random cases.
func sweep(row uint64, cases int) []traffic {
	const ms = time.Millisecond
	all := []traffic{
		{perSecond: 200, callers: 1, latency: 20 * ms, patience: 2 * time.Second, size: 0.25},
		{perSecond: 1, callers: 1, latency: 1 * ms, patience: 3 * time.Second, size: 1},
		{perSecond: 2000, callers: 1, latency: 2000 * ms, patience: 8 * time.Second, size: 0.5},
		{perSecond: 2000, callers: 100, latency: 1 * ms, patience: 2 * time.Second, size: 0, deadlines: true},
	}
	random := rand.New(rand.NewPCG(row, 1))
	spread := func(least, most float64) float64 { return least * math.Pow(most/least, random.Float64()) }
	for range cases {
		t := traffic{perSecond: spread(1, 2000), latency: seconds(spread(0.001, 2)).Round(ms), size: random.Float64(), deadlines: random.IntN(2) == 0}
		t.callers = int(spread(1, min(101, 4*t.perSecond)))
		t.patience = max(seconds(spread(1, 5)), 4*t.latency).Round(100 * ms)
		all = append(all, t)
	}
	for i := range all {
		all[i].seed = row<<32 | uint64(i+1)
	}
	return all
}

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }

// chance returns a number from 0 to 1 that depends on its arguments alone, so that a
// call meets the same luck with and without protection.
func chance(seed uint64, call, purpose int) float64 {
	return rand.New(rand.NewPCG(seed, uint64(call)<<8|uint64(purpose))).Float64()
}
