package breaker

import (
	"cmp"
	"fmt"
	"time"

	"github.com/breakwater-dev/breakwater/internal/operation"
	"github.com/breakwater-dev/breakwater/internal/outcome"
	"github.com/breakwater-dev/breakwater/internal/window"
)

// Classic is the textbook breaker. It judges all calls together, stays open for a
// fixed time, and closes after some probes have succeeded. Its methods are for use
// within Set.Control.
type Classic struct {
	set     *Set
	current Status
	// generation changes with each transition, so that late outcomes are told apart.
	generation uint64

	recent window.Window
	// failures and successes are those in a row.
	failures, successes int
	recoveries          uint64
	failedProbes        int // since the breaker was last closed

	// probes counts those under way. A call that may be a stream counts under its
	// operation and any other under nil, so that quiet streams cannot take every place.
	probes    map[*operation.Operation]int
	lastProbe time.Time

	openUntil time.Time
	timer     *time.Timer
	// onProbing is nil unless the breaker is supervised.
	onProbing func()
}

func newClassic(s *Set) *Classic {
	return &Classic{set: s, current: s.forced, probes: map[*operation.Operation]int{}}
}

// Control calls f with the set locked, and with its Classic breaker, or nil if it has
// none just now. An override or another strategy ends a breaker for good.
func (s *Set) Control(f func(*Classic)) {
	s.mu.Lock()
	defer s.unlock()
	classic, _ := s.breakers.(*Classic)
	f(classic)
}

// Status returns the present position.
func (b *Classic) Status() Status { return b.current }

// Supervise leaves it to the caller to end the open state, with Move. onProbing is
// called, with no lock held, when Probing changes. Nil gives the breaker its own timer back.
func (b *Classic) Supervise(onProbing func()) {
	b.onProbing = onProbing
	b.reconfigure()
}

// Probing reports whether a probe is under way.
func (b *Classic) Probing() bool { return len(b.probes) > 0 }

// Recoveries counts the times that SuccessThreshold calls in a row have succeeded.
func (b *Classic) Recoveries() uint64 { return b.recoveries }

// Move makes a transition.
func (b *Classic) Move(to Status) {
	to.Since = time.Now()
	b.current = to
	b.recent, b.failures, b.successes = window.Window{}, 0, 0
	b.writeOffProbes()
	if to.State == Closed {
		b.failedProbes = 0
	}
	b.reconfigure()
	b.set.moved(to)
}

func (b *Classic) writeOffProbes() {
	b.generation++
	if b.Probing() {
		clear(b.probes)
		b.set.notify(b.onProbing)
	}
}

// reconfigure arranges for the open state to end. A timer does it, and not the next
// call, so that the status is true when there is no traffic.
func (b *Classic) reconfigure() {
	if b.timer != nil {
		b.timer.Stop()
		b.timer = nil
	}
	openFor := b.set.config.OpenFor(b.failedProbes)
	b.openUntil = b.current.Since.Add(openFor)
	if b.current.State != Open || b.onProbing != nil {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(time.Until(b.openUntil), b.set.locked(func() {
		if b.timer == timer {
			b.Move(Status{State: HalfOpen, Reason: fmt.Sprintf("open for %s", openFor)})
		}
	}))
	b.timer = timer
}

func (b *Classic) allow(now time.Time, p *Permit) *outcome.Error {
	switch b.current.State {
	case Open:
		return rejection(b.current.Reason, b.openUntil.Sub(now))
	case HalfOpen:
		if b.probes[probeKind(p)] >= b.set.config.HalfOpenProbes {
			if now.Sub(b.lastProbe) < b.set.config.OpenDuration {
				return rejection("waiting for probes", 0)
			}
			b.writeOffProbes() // they may never end
		}
		if !b.Probing() {
			b.set.notify(b.onProbing)
		}
		b.probes[probeKind(p)]++
		b.lastProbe, p.probe = now, true
	case Closed:
	}
	p.generation = b.generation
	return nil
}

func probeKind(p *Permit) *operation.Operation {
	if p.Lasting {
		return p.Operation
	}
	return nil
}

func (b *Classic) record(now time.Time, p *Permit, report Report) {
	if p.generation != b.generation {
		return
	}
	r := &report
	slow := b.set.slow(r)
	if slow && r.Is(outcome.Cancelled) {
		r.Outcome = outcome.Failure // the caller had reason to give up
	}
	if p.probe {
		b.probed(p, r, slow)
	} else if r.Outcome != outcome.Neutral {
		b.count(now, r, slow)
	}
}

func (b *Classic) count(now time.Time, r *Report, slow bool) {
	config, failed := &b.set.config, r.Outcome == outcome.Failure
	if failed {
		b.failures, b.successes = b.failures+1, 0
	} else {
		b.succeeded()
	}
	recent := b.recent.Add(now, config.Window, counted(failed, slow))
	runCounts := config.ConsecutiveFailures > 0 && (config.ConsecutiveAlways || recent.Calls < config.MinimumCalls)
	if runCounts && b.failures >= config.ConsecutiveFailures {
		b.open(inARow(b.failures), r)
	} else if reason := cmp.Or(tooManyFailed(config, recent), tooManySlow(config, recent)); reason != "" {
		b.open(reason, r)
	}
}

// succeeded reports whether there have now been SuccessThreshold successes in a row.
func (b *Classic) succeeded() bool {
	b.failures, b.successes = 0, b.successes+1
	enough := b.successes >= b.set.config.SuccessThreshold
	if enough {
		b.recoveries++
	}
	return enough
}

func (b *Classic) probed(p *Permit, r *Report, slow bool) {
	kind := probeKind(p)
	b.probes[kind]--
	if b.probes[kind] == 0 {
		delete(b.probes, kind)
	}
	if !b.Probing() {
		b.set.notify(b.onProbing)
	}
	switch {
	case r.Outcome == outcome.Neutral:
	case r.Outcome == outcome.Failure:
		b.failedProbes++
		b.open("a probe failed", r)
	case slow:
		b.failedProbes++
		b.open(fmt.Sprintf("a probe took longer than %s", b.set.config.SlowCallDuration), r)
	case b.succeeded():
		b.Move(Status{State: Closed, Reason: fmt.Sprintf("%d probes succeeded", b.successes)})
	}
}

func (b *Classic) open(reason string, last *Report) {
	b.Move(Status{State: Open, Reason: withCause(reason, last), Unreachable: last.Unreachable})
}

// timedOut does nothing, since a Classic breaker counts a call after its retries.
func (*Classic) timedOut(time.Time, *Permit, Report) {}

func (b *Classic) restricts(p *Permit) bool { return p.generation != b.generation }

func (b *Classic) unreachable(string) bool { return b.current.Unreachable }

func (b *Classic) reachable(time.Time, string) {
	if b.current.Unreachable {
		b.Move(Status{State: HalfOpen, Reason: reachableAgain})
	}
}

func (b *Classic) status(time.Time) Status { return b.current }
func (*Classic) tripped() []Status         { return nil }

func (b *Classic) nextAdmission(time.Time, *operation.Operation, string) (State, time.Duration) {
	return b.current.State, b.set.config.OpenDuration
}

func (b *Classic) stop(reason string) {
	if b.current.State != Closed {
		b.Move(Status{Reason: reason})
	}
}
