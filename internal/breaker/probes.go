package breaker

import "time"

const (
	// The pause between probes is 1/probeShare of the time since the failures began,
	// within these bounds. A recovery is found at most that much late.
	probeShare                   = 20
	minProbePause, maxProbePause = 100 * time.Millisecond, 30 * time.Second
	// Probes that hang may hold one thread, and one more for every stuckPerProbe calls
	// that the app had waiting before the breaker opened.
	stuckPerProbe = 4
)

// lane is one of an open breaker's two series of probes. Calls that are unlike those
// that failed have their own, or the failing ones would crowd them out.
type lane uint8

const (
	tried lane = iota
	untried
)

// probes paces the calls that an open breaker admits.
type probes struct {
	lanes [2]probe
	// arrivals counts the calls, admitted or not, since the breaker opened at since.
	arrivals int
	since    time.Time
}

// probe is the last one of a lane. Its number is zero once it has ended.
type probe struct {
	number uint64
	sent   time.Time
}

// wait returns how long until the lane's next probe.
//
// A probe that hangs does not hold the next back for all of its time, since the
// dependency may recover meanwhile.
func (p *probes) wait(now time.Time, lane lane, failed *run) time.Duration {
	last := p.lanes[lane]
	if last.sent.IsZero() {
		return 0
	}
	pause := max(last.sent.Sub(failed.began)/probeShare, minProbePause)
	if last.number != 0 {
		pause = max(pause, failed.patience/time.Duration(1+failed.stuck/stuckPerProbe))
	}
	return last.sent.Add(min(pause, maxProbePause)).Sub(now)
}

func (p *probes) ended(number uint64) {
	for i := range p.lanes {
		if p.lanes[i].number == number {
			p.lanes[i].number = 0
		}
	}
}

// demand returns the calls a second that the app has wanted to make.
func (p *probes) demand(now time.Time) float64 {
	return float64(p.arrivals) / max(now.Sub(p.since), minProbePause).Seconds()
}
