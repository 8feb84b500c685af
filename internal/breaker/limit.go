package breaker

import "time"

// minPlaces is the least that a limit starts with, unless there was an overload.
const minPlaces = 10

// limit bounds the calls that may wait at a half-open breaker which hangs opened. It
// keeps an overloaded server's queue short enough for its answers to be in time.
type limit struct {
	// places is zero if there is no limit.
	places int
	// patience is how long callers wait, and fastest the shortest wait since the limit began.
	patience, fastest time.Duration
	lastAdmission     time.Time
	// slowSince is when the first call succeeded under a limit, and helped says that any
	// has been prompt. They outlast a breaker that opens again.
	slowSince time.Time
	helped    bool
}

// start returns the places to begin with, after a probe that waited so long.
// demand is in calls a second.
func (l *limit) start(demand float64, seen *latency, failed *run, waited time.Duration) int {
	l.patience, l.fastest = failed.patience, waited
	if failed.overload || seen.queued(waited, l.patience) {
		return 1 + int(demand*seen.usual.Seconds()/2)
	}
	return minPlaces + int(2*demand*max(seen.usual, waited).Seconds())
}

// adjust follows a success: it takes a place away if that was only just in time. It adds
// one if it was prompt and the limit was full meanwhile: unused places would let the next
// queue grow unchecked.
func (l *limit) adjust(usual, waited time.Duration, wasFull bool) {
	if l.places == 0 {
		return
	}
	l.fastest = min(l.fastest, waited)
	unqueued := max(usual, l.fastest)
	switch queued, room := waited-unqueued, l.patience-unqueued; {
	case queued <= room/4 && wasFull:
		l.places++
	case queued > room/2:
		l.places = max(l.places-1, 1)
	}
}

// futile follows a success. It reports whether answers have stayed slow for long enough
// for any queue to have drained, so that the dependency is slow by itself.
func (l *limit) futile(now time.Time, waited time.Duration) bool {
	if l.slowSince.IsZero() {
		l.slowSince = now
	}
	l.helped = l.helped || waited < l.patience*2/5
	return !l.helped && now.Sub(l.slowSince) > 2*l.patience
}

func (l *limit) halve() { l.places -= l.places / 2 }

// wait returns how long until a full limit admits a call all the same. The calls that
// fill it may be streams, which would never make room.
func (l *limit) wait(now time.Time) time.Duration { return l.lastAdmission.Add(l.patience).Sub(now) }
