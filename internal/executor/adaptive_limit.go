package executor

import (
	"math"
	"time"

	"github.com/breakwater-dev/breakwater/internal/outcome"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

const (
	// A round takes in calls until it has roundCalls and roundLength has passed.
	// It is judged once nine tenths have ended, or after roundPatience.
	roundCalls    = 20
	roundLength   = 100 * time.Millisecond
	roundPatience = 15 * time.Second
	// latencySlack is added to every latency, so that the jitter of a very fast
	// dependency is not taken for a queue.
	latencySlack = 5 * time.Millisecond
	// tolerance is how many times the usual latency means that calls queue.
	tolerance = 2
	// forgetting is how long the usual latency takes to follow a slow rise.
	forgetting = time.Minute
	// futileCuts in a row that leave latency as it was show that the dependency
	// is slower by itself, and not for the load.
	futileCuts = 2
	// A full limit is clogged once no first attempt has begun or ended for
	// cloggedAfter, and for cloggedLatencies times the usual latency.
	cloggedAfter     = time.Second
	cloggedLatencies = 4
)

// adaptiveLimit finds how many calls a dependency can serve at once before they
// only queue there. It compares each round's latency with the usual one, cuts the
// limit while that is too high, and raises it otherwise. Latencies are kept as
// logarithms, so that a few slow calls move nothing. It is not safe for
// concurrent use.
type adaptiveLimit struct {
	limit int
	round *round // nil until a call joins
	// heard is when a first attempt last began or ended.
	heard time.Time
	// lasting places are held by calls, such as streams, that no cut would end.
	lasting int

	// usual is the latency with no queue, and rests on so many good rounds.
	usual  float64
	rounds int
	// warned says that the last round was too slow.
	warned bool

	// Of the cuts since the last good round: the limit before the first, the
	// latency before the last, and how many in a row did not lower it.
	uncut  int
	before float64
	futile int
	// overran says that calls have run out of time since the last good round.
	overran bool
}

// round is the calls that one decision rests on. They are chosen as they begin,
// since those that end first would be the quick ones.
type round struct {
	began, closed time.Time
	joined, ended int
	// peak is the most calls that were under way when one joined.
	peak int
	// Of the calls that say something of latency.
	calls, unanswered int
	sum, squares      float64
}

// join returns the round that a call belongs to, or nil. inUse calls are under way.
func (a *adaptiveLimit) join(now time.Time, inUse int, config *rule.Bulkhead) *round {
	a.heard, a.lasting = now, min(a.lasting, max(inUse-1, 0)) // an observed call may hold no place
	if r := a.round; r != nil && !r.closed.IsZero() {
		if r.ended*10 < r.joined*9 && now.Sub(r.closed) < roundPatience {
			return nil
		}
		if r.calls >= roundCalls/2 {
			a.decide(now, config)
		}
		a.round = nil
	}
	if a.round == nil {
		a.round = &round{began: now}
	}
	r := a.round
	if r.joined, r.peak = r.joined+1, max(r.peak, inUse); r.joined >= roundCalls && now.Sub(r.began) >= roundLength {
		r.closed = now
	}
	return r
}

// unclog makes room beside the inUse calls if only long ones hold the places. With
// no new call there would be no round, and so nothing to raise the limit again.
func (a *adaptiveLimit) unclog(now time.Time, inUse int, config *rule.Bulkhead) {
	patience := max(cloggedAfter.Seconds(), cloggedLatencies*math.Exp(a.usual))
	if inUse >= a.limit && a.limit < config.MaxConcurrent && now.Sub(a.heard).Seconds() > patience {
		a.limit, a.lasting = min(inUse+config.MinConcurrent, config.MaxConcurrent), inUse
		a.round, a.heard = nil, now
	}
}

// leave takes in how a call went, whose round may be nil. A failure is often quick,
// and says nothing of how long work takes; nor does a caller that gave up early.
func (a *adaptiveLimit) leave(r *round, result outcome.Result, waited time.Duration) {
	if a.heard = time.Now(); r == nil {
		return
	}
	r.ended++
	latency := math.Log((waited + latencySlack).Seconds())
	if result.Outcome != outcome.Success {
		late := result.Err != nil && (result.Err.Cause == outcome.Timeout || result.Err.Cause == outcome.Cancelled)
		if !late || a.rounds == 0 || latency < a.usual {
			return
		}
		r.unanswered++
	}
	r.calls, r.sum, r.squares = r.calls+1, r.sum+latency, r.squares+latency*latency
}

func (a *adaptiveLimit) decide(now time.Time, config *rule.Bulkhead) {
	r := a.round
	calls := float64(r.calls)
	mean := r.sum / calls
	// A mix of quick and slow requests moves the mean by chance: three standard errors.
	chance := 3 * math.Sqrt(max(0, r.squares/calls-mean*mean)/calls)
	if a.rounds == 0 || mean-chance <= a.usual+math.Log(tolerance) {
		a.settle(mean, chance, now.Sub(r.began))
		a.limit = min(a.limit+int(math.Sqrt(float64(a.limit))), config.MaxConcurrent)
		return
	}

	// Calls that ran out of time all took as long, however long the queue.
	measured := r.unanswered*10 < r.calls
	a.overran = a.overran || !measured
	if !a.warned { // one slow round is often a pause, at either end
		a.warned = true
		return
	}

	if a.uncut != 0 && measured && mean > a.before+math.Log(0.9) {
		a.futile++
	} else {
		a.futile = 0
	}
	used := min(a.limit, r.peak) - a.lasting
	if measured && (a.futile == futileCuts || used <= config.MinConcurrent) {
		// This latency is the new usual. If the cuts brought answers back in time, the
		// rest of the queue is other callers', and taking the cuts back would undo that.
		limit := min(max(a.limit, a.uncut), config.MaxConcurrent)
		if a.overran {
			limit = a.limit
		}
		*a = adaptiveLimit{limit: limit, heard: now, lasting: a.lasting, usual: mean, rounds: 1}
		return
	}
	// A cut is deep enough for its effect to show.
	share := min(max(tolerance*math.Exp(a.usual-mean), 0.5), 0.75)
	a.uncut, a.before = max(a.uncut, a.limit), mean
	a.limit = min(a.lasting+max(int(float64(used)*share), config.MinConcurrent), config.MaxConcurrent)
}

// settle learns from a round in which nothing queued for long. While the limit is
// what keeps it so, latency is not the usual one, unless it is lower.
func (a *adaptiveLimit) settle(mean, chance float64, length time.Duration) {
	const quickly = 0.2
	a.rounds++
	a.uncut, a.warned, a.overran = 0, false, false
	var weight float64
	switch first := 1 / float64(a.rounds); {
	case first >= quickly: // the first rounds count alike
		weight = first
	case mean+chance < a.usual:
		weight = quickly
	case a.round.peak < a.limit:
		weight = min(length.Seconds()/forgetting.Seconds(), quickly)
	}
	a.usual += (mean - a.usual) * weight
}
