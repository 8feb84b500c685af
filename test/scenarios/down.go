package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

)

// down has a dependency that answers 503, so that what reaches it can be counted.
// It is healthy first, which fills the retry budget and delays the trip, and stays
// down for long enough to be probed once.
var down = scenario{
	name: "down", title: "Dependency down, 500 calls/s",
	target: "under 1.25 times the load in any 10 s, only probes after the trip, p99 under 5 ms once open",
	run: func(ctx context.Context, s *stage) (row, error) {
		seen, err := compare(3, func(by way) (outage, error) { return playOutage(ctx, s, by) },
			direct, viaHAProxy("option httpchk", "default-server check inter 30s observe layer7 error-limit 5 on-error mark-down"), viaAgent())
		agent := seen[2]
		met := agent.load < 1.25 && agent.trip > 0 && agent.afterTrip <= 3 && agent.p99 < 5*time.Millisecond
		return row{seen[0].String(), seen[1].String(), agent.String(), met}, err
	},
}

type outage struct {
	// load is the most that reached the dependency in 10 s, over what was offered.
	load float64
	// trip is how long it took until a call was turned away, or zero.
	trip      time.Duration
	afterTrip int
	p99       time.Duration
}

func (o outage) String() string {
	if o.trip == 0 {
		return fmt.Sprintf("%.2f times, throughout", o.load)
	}
	return fmt.Sprintf("%.2f times; trips after %v, then %d reach it; p99 %v", o.load, o.trip, o.afterTrip, o.p99)
}

func playOutage(ctx context.Context, s *stage, by way) (o outage, err error) {
	const (
		perSecond        = 500
		healthy, failing = 10 * time.Second, 40 * time.Second
		// inFlight is how long an attempt that was admitted before the trip may take to arrive.
		inFlight = 20 * time.Millisecond
	)
	var mu sync.Mutex
	var arrivals []time.Time
	var fails time.Time
	port, err := s.reach(ctx, by, func(w http.ResponseWriter, _ *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		arrivals = append(arrivals, time.Now())
		if w.Header().Set("Reached", "yes"); !fails.IsZero() && time.Now().After(fails) {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	if err != nil {
		return o, err
	}
	mu.Lock()
	fails = time.Now().Add(healthy)
	mu.Unlock()
	calls := offer(ctx, perSecond, healthy+failing, s.get(port))

	mu.Lock()
	defer mu.Unlock()
	o.load = float64(busiest(arrivals, 10*time.Second)) / (10 * perSecond)
	turnedAway := calls.where(func(c outcome) bool { return c.status != 0 && c.header.Get("Reached") == "" })
	if len(turnedAway) > 0 {
		trip := turnedAway[0].began.Add(turnedAway[0].took)
		before, _ := slices.BinarySearchFunc(arrivals, trip.Add(inFlight), time.Time.Compare)
		o.trip, o.afterTrip = trip.Sub(fails).Round(time.Millisecond), len(arrivals)-before
		o.p99 = calls.where(func(c outcome) bool { return c.began.After(trip) }).p99()
	}
	return o, nil
}

// busiest returns the most of the sorted times that any span of that length holds.
func busiest(times []time.Time, span time.Duration) (most int) {
	first := 0
	for last, t := range times {
		for t.Sub(times[first]) >= span {
			first++
		}
		most = max(most, last-first+1)
	}
	return most
}
