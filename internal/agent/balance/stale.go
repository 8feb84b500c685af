package balance

import (
	"time"

	"github.com/breakwater-dev/breakwater/internal/outcome"
)

const (
	// After maxMisses attempts in a row, on changing pods, could not connect, the
	// pods get one attempt every recheckEvery until one answers.
	maxMisses    = 4
	recheckEvery = time.Second
)

// staleness notices a list whose pods are gone, as in a rollout while the stream
// is silent. The node may still know the way to those that have replaced them.
type staleness struct {
	misses  int
	last    *pod // that was missed
	recheck time.Time
}

// observe takes an attempt on one of so many pods.
func (s *staleness) observe(on *pod, pods int, result outcome.Result, now time.Time) {
	switch {
	case result.Err == nil:
		*s = staleness{}
	case result.Unreachable && (on != s.last || pods == 1):
		if s.misses, s.last = s.misses+1, on; s.misses == maxMisses {
			s.recheck = now.Add(recheckEvery)
		}
	}
}

// admit reports whether an attempt may go to a pod.
func (s *staleness) admit(now time.Time) bool {
	if s.misses < maxMisses {
		return true
	}
	due := !now.Before(s.recheck)
	if due {
		s.recheck = now.Add(recheckEvery)
	}
	return due
}
