package balance

import (
	"math"
	"time"

	"github.com/breakwater-dev/breakwater/internal/outcome"
)

// Cause is why a pod is ejected.
type Cause string

// The causes.
const (
	Failing Cause = "failing"
	Slow    Cause = "slow"
)

// Each pod has a cumulative-sum test for each fault. An attempt adds the log of
// how much likelier its outcome is if the pod has a fault in badShare more of
// its attempts than its peers have, than if it is like them. So three faults in a
// row suffice beside healthy peers, eight beside peers that fail one in ten, and
// no number beside peers that always fail.
const (
	badShare = 0.25
	// leastRate is the lowest rate of faults that peers are taken to have.
	leastRate = 0.01
	// verdict is the sum at which a pod is ejected. Chance alone reaches it less
	// than once in e^verdict attempts.
	verdict = 9
	// probation is the sum that it comes back with. One fault beside healthy peers
	// ejects it again, and chance seldom does.
	probation = 6

	// An attempt is slow if it waits slowFactor times as long as is usual for the
	// pod's peers, and slowMargin longer.
	slowFactor = 4
	slowMargin = 20 * time.Millisecond

	// memory is the number of attempts over which the weight of one falls to 1/e.
	memory = 200
)

// sums add up attempts, each by its weight.
type sums struct {
	judged, failed float64
	// timed attempts succeeded, or were given up when they were already slow.
	timed, slow, logWait float64
}

func (s *sums) add(other sums, times float64) {
	s.judged += other.judged * times
	s.failed += other.failed * times
	s.timed += other.timed * times
	s.slow += other.slow * times
	s.logWait += other.logWait * times
}

func (s *sums) fade(attempts uint64) {
	s.add(*s, math.Expm1(-float64(attempts)/memory))
}

// record is what is known of one pod.
type record struct {
	// own is its part of the history's sums, as they stood at attempt asOf.
	own  sums
	asOf uint64

	failure, slowness suspicion
	// failing says that its last attempt failed.
	failing bool
	// slowUntil is when its last slow attempt ended.
	slowUntil time.Time
}

// suspicion is the sum of one test.
type suspicion float64

// observe reports whether a fault has brought the sum to the verdict.
func (s *suspicion) observe(fault bool, peersFaults, peersAttempts float64) bool {
	step := math.Log(1 - badShare)
	if fault {
		usual := min(max(peersFaults/max(peersAttempts, 1), leastRate), 1)
		step = math.Log(1 + badShare*(1-usual)/usual)
	}
	*s = min(max(*s+suspicion(step), 0), verdict)
	return fault && *s >= verdict
}

// history sums up the recent attempts on all active pods, so that a pod's peers
// are the whole less its own part, however many they are.
type history struct {
	all      sums
	attempts uint64
	// latest is the pod that was judged last, and before the last other one.
	latest, before *record
}

// peersOf brings r up to date, and returns the sums of all the others.
func (h *history) peersOf(r *record) sums {
	r.own.fade(h.attempts - r.asOf)
	r.asOf = h.attempts
	peers := h.all
	peers.add(r.own, -1)
	return peers
}

func (h *history) forget(r *record) {
	h.all, r.own = h.peersOf(r), sums{}
	if h.latest == r {
		h.latest, h.before = h.before, nil
	} else if h.before == r {
		h.before = nil
	}
}

// judge records an attempt, and returns the cause to eject its pod for, or "".
func (h *history) judge(r *record, result outcome.Outcome, began, answered time.Time) (cause Cause) {
	peers, waited := h.peersOf(r), max(answered.Sub(began), time.Microsecond)
	var attempt sums
	if result != outcome.Neutral {
		if h.latest != r {
			h.latest, h.before = r, h.latest
		}
		r.failing, attempt.judged = result == outcome.Failure, 1
		if r.failing {
			attempt.failed = 1
		}
		// When all pods begin to fail at once, the sums are slow to show it.
		if r.failure.observe(r.failing, peers.failed, peers.judged) && (h.before == nil || !h.before.failing) {
			cause = Failing
		}
	}

	slow := peers.slowerThanUsual(waited)
	if result == outcome.Success || result == outcome.Neutral && slow {
		attempt.timed, attempt.logWait = 1, math.Log(float64(waited))
		// One pause delays all the attempts that are under way, and counts once.
		repeat := slow && began.Before(r.slowUntil)
		if slow {
			attempt.slow = 1
		}
		if slow && !repeat {
			r.slowUntil = answered
		}
		if !repeat && r.slowness.observe(slow, peers.slow, peers.timed) {
			cause = Slow
		}
	}

	if attempt != (sums{}) {
		h.attempts++
		h.all.fade(1)
		h.all.add(attempt, 1)
		r.own.fade(1)
		r.own.add(attempt, 1)
		r.asOf = h.attempts
	}
	return cause
}

// slowerThanUsual compares with the geometric mean, which a few long waits hardly move.
func (s *sums) slowerThanUsual(waited time.Duration) bool {
	if waited < slowMargin || s.timed < 0.5 {
		return false
	}
	usual := time.Duration(math.Exp(s.logWait / s.timed))
	return waited > max(slowFactor*usual, usual+slowMargin)
}
