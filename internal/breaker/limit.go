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
}

// start returns the places to begin with, after a probe that waited so long.
// demand is in calls a second.
func (l *limit) start(demand float64, seen *latency, failed *run, waited time.Duration) int {
	l.patience, l.fastest = failed.patience, waited
	// Calls that were answered just in time show a queue, and not a sudden stop.
	queued := max(seen.last, waited) > seen.usual+(l.patience-seen.usual)/2
	if queued {
		return 1 + int(demand*seen.usual.Seconds()/2)
	}
	return minPlaces + int(2*demand*max(seen.usual, waited).Seconds())
}

// adjust follows a success: it adds a place if that was prompt, and takes one away if
// it was only just in time.
func (l *limit) adjust(usual, waited time.Duration) {
	if l.places == 0 {
		return
	}
	l.fastest = min(l.fastest, waited)
	unqueued := max(usual, l.fastest)
	switch queued, room := waited-unqueued, l.patience-unqueued; {
	case queued <= room/4:
		l.places++
	case queued > room/2:
		l.places = max(l.places-1, 1)
	}
}

func (l *limit) halve() { l.places -= l.places / 2 }

// wait returns how long until a full limit admits a call all the same. The calls that
// fill it may be streams, which would never make room.
func (l *limit) wait(now time.Time) time.Duration { return l.lastAdmission.Add(l.patience).Sub(now) }
