package main

import (
	"fmt"
	"slices"
	"time"
)

// trip is how a breaker dealt with an outage.
type trip struct {
	// load is the most that reached the dependency in 10 s, over what was offered.
	load float64
	// after is how long it took until a call was turned away, or zero.
	after time.Duration
	// reached and p99 are of the time from then on.
	reached int
	p99     time.Duration
}

func (r record) trip() (t trip) {
	const (
		span = 10 * time.Second
		// inFlight is how long an attempt that was admitted before the trip may take to arrive.
		inFlight = 20 * time.Millisecond
	)
	measured := r.measured()
	offered := float64(len(measured)) * span.Seconds() / r.period.length.Seconds()
	t.load = float64(busiest(r.arrivals, span)) / offered
	turnedAway := measured.where(func(c *call) bool { return c.status != noAnswer && c.attempts == 0 })
	if len(turnedAway) == 0 {
		return t
	}
	t.after = turnedAway[0].began + turnedAway[0].took
	before, _ := slices.BinarySearch(r.arrivals, t.after+inFlight)
	t.reached = len(r.arrivals) - before
	t.p99 = measured.where(func(c *call) bool { return c.began > t.after }).p99(untilEnd)
	return t
}

func (t trip) String() string {
	if t.after == 0 {
		return fmt.Sprintf("%.2f times, throughout", t.load)
	}
	return fmt.Sprintf("%.2f times; trips after %v, then %d reach it; p99 %v", t.load, t.after.Round(time.Millisecond), t.reached, t.p99)
}

// busiest returns the most of the sorted times that any span of that length holds.
func busiest(times []time.Duration, span time.Duration) (most int) {
	first := 0
	for last, t := range times {
		for t-times[first] >= span {
			first++
		}
		most = max(most, last-first+1)
	}
	return most
}
