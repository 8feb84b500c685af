package breaker

import "time"

const (
	// The usual latency follows a change over learnOver, so that a queue in an
	// overload does not pass for it. The first firstSamples calls count alike, and so do
	// all for firstRounds times their latency, since the first to end are the quick ones.
	learnOver    = 5 * time.Minute
	firstSamples = 20
	firstRounds  = 3
	// outlier times the usual latency is the most that one call counts as.
	outlier = 4

	// A caller who gives up has met a hang after outlier times the usual latency, or after
	// longHang if that is more than usual, but never before minHang. With no usual latency
	// it takes firstHang.
	longHang  = time.Second
	minHang   = 100 * time.Millisecond
	firstHang = 500 * time.Millisecond

	// quickAnswer is a latency that delays a recovery too little to matter.
	quickAnswer = 200 * time.Millisecond
)

// latency is how long a breaker's successful calls wait.
type latency struct {
	// usual is zero until there has been a success.
	usual, last time.Duration
	samples     int
	// learning is the time since the first success, until the first ones have been counted.
	learning time.Duration
	learnt   bool
}

// learn takes in a success that came gap after the one before.
func (l *latency) learn(gap, waited time.Duration) {
	waited = max(waited, time.Microsecond)
	if !l.learnt {
		if l.samples > 0 {
			l.learning += gap
		}
		l.samples++
		l.usual += (waited - l.usual) / time.Duration(l.samples)
		l.learnt = l.samples >= firstSamples && l.learning >= firstRounds*l.usual
		return
	}
	weight := min(float64(gap)/float64(learnOver), 1.0/firstSamples)
	l.usual += time.Duration(weight * float64(min(waited, outlier*l.usual)-l.usual))
}

// hangsAfter returns how long a caller must have waited for its giving up to be a hang.
func hangsAfter(usual time.Duration) time.Duration {
	if usual == 0 {
		return firstHang
	}
	return max(min(outlier*usual, max(usual, longHang)), minHang)
}

// worthRejecting reports whether quick failures have gone on for long enough to open
// a breaker. A recovery shows only when a probe is answered, and calls that would have
// succeeded are lost until then. That must be little beside the outage.
func (l *latency) worthRejecting(failingFor time.Duration) bool {
	if l.usual <= quickAnswer {
		return failingFor >= l.usual
	}
	return failingFor >= probeShare*l.usual
}

// queued reports whether a success that waited so long shows a queue that has grown
// towards the callers' patience. A sudden stop has no such warning.
func (l *latency) queued(waited, patience time.Duration) bool {
	return waited > max(2*l.usual, l.usual+(patience-l.usual)/4)
}
