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
	// fewThreads is the most that hanging calls may hold with no rejection; see harmless.
	fewThreads = 8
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

// wait returns how long until the lane's next probe. waiting calls are under way.
//
// A probe that hangs does not hold the next back for all of its time, since the
// dependency may recover meanwhile.
func (p *probes) wait(now time.Time, lane lane, failed *run, waiting int) time.Duration {
	last := p.lanes[lane]
	if last.sent.IsZero() {
		return 0
	}
	if p.harmless(now, failed, waiting) {
		return last.sent.Add(minProbePause).Sub(now)
	}
	pause := max(last.sent.Sub(failed.began)/probeShare, minProbePause)
	if last.number != 0 {
		pause = max(pause, failed.patience/time.Duration(1+failed.stuck/stuckPerProbe))
	}
	return last.sent.Add(min(pause, maxProbePause)).Sub(now)
}

// harmless reports whether one more hanging call would do no harm, so that there is
// nothing to gain by rejecting it. That is so if the app makes few calls, and has shown
// that it has the threads for all of them to hang.
func (p *probes) harmless(now time.Time, failed *run, waiting int) bool {
	if failed.overload || failed.hasFallback || failed.stuck < 2 || failed.stuck > fewThreads || waiting > failed.stuck {
		return false
	}
	// The first few calls say little of the demand.
	const chance, margin = 2, 1.25
	wanted := p.perSecond(now, p.arrivals-chance) * failed.patience.Seconds()
	return wanted <= margin*float64(failed.stuck)
}

func (p *probes) ended(now time.Time, number uint64, v verdict) {
	for i := range p.lanes {
		if p.lanes[i].number == number {
			p.lanes[i].number = 0
			if v == hang { // an app with one thread needs the pause after it
				p.lanes[i].sent = now
			}
		}
	}
}

// demand returns the calls a second that the app has wanted to make.
func (p *probes) demand(now time.Time) float64 { return p.perSecond(now, p.arrivals) }

func (p *probes) perSecond(now time.Time, calls int) float64 {
	return float64(calls) / max(now.Sub(p.since), minProbePause).Seconds()
}
