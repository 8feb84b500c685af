// Package breaker holds the circuit breakers. A [Set] is all those that one
// configuration gives a dependency or a route: a single [Classic] breaker, or an
// adaptive one for each operation and address.
package breaker

import (
	"fmt"
	"sync"
	"time"

	"github.com/breakwater-dev/breakwater/internal/operation"
	"github.com/breakwater-dev/breakwater/internal/outcome"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

// Subject is what breakers know of a call.
type Subject struct {
	// Operation is nil for a connection, which only its address judges.
	Operation *operation.Operation
	// Address is the host or address that is dialled.
	Address string
	// Target tells requests of one operation apart, as a path and query do. It is
	// never kept or shown.
	Target string
	// Lasting says that the call may rightly wait for any length of time, as a watch
	// does, so that a caller who ends it is no sign of a hang.
	Lasting bool
	// HasFallback says that a rejected call may still be answered, so that it gains by
	// not waiting for a dependency that hangs.
	HasFallback bool
}

// Report is how a call went.
type Report struct {
	outcome.Result
	// Waited is the wait for the dependency, from admission to answer. Silence is the
	// last attempt's part of that.
	Waited, Silence time.Duration
}

// strategy is the state of a Set's breakers. The Set's mutex guards it.
type strategy interface {
	// allow fills the permit in, or says why the call is rejected.
	allow(now time.Time, p *Permit) *outcome.Error
	record(now time.Time, p *Permit, r Report)
	// timedOut hears of an attempt that timed out, while its call goes on.
	timedOut(now time.Time, p *Permit, r Report)
	// restricts reports whether the permit's breakers now hold calls back.
	restricts(p *Permit) bool
	unreachable(address string) bool
	// reachable takes "" for every address.
	reachable(now time.Time, address string)
	reconfigure()
	// status is that of all calls together, and tripped that of each breaker that
	// judges only some and is not closed.
	status(now time.Time) Status
	tripped() []Status
	// nextAdmission returns how soon the breakers of such calls could admit one.
	nextAdmission(now time.Time, op *operation.Operation, address string) (State, time.Duration)
	// stop closes every breaker, and ends the timers.
	stop(reason string)
}

// Listener hears of a Set's changes. Its functions may be nil. They are called with
// no lock held, so calls may overlap.
type Listener struct {
	// Moved follows each transition of a breaker.
	Moved func(Status)
	// Changed follows anything that may have changed Status or Tripped.
	Changed func()
}

// Set is safe for concurrent use. It runs no goroutine.
type Set struct {
	listener Listener

	mu     sync.Mutex // guards the rest
	config rule.Breaker
	// breakers is nil while they are disabled or held open. The status is then forced.
	breakers strategy
	forced   Status
	holdEnd  *time.Timer
	// lost has the time at which each lost connection was counted.
	lost map[string]time.Time
	// afterUnlock holds the calls to make once mu is released.
	afterUnlock []func()
}

// NewSet returns closed breakers. config must be valid.
func NewSet(config rule.Breaker, listener Listener) *Set {
	s := &Set{listener: listener}
	s.Reconfigure(config)
	return s
}

// Reconfigure changes the rules. It keeps positions and counts, unless the strategy changes.
func (s *Set) Reconfigure(config rule.Breaker) {
	s.mu.Lock()
	defer s.unlock()
	s.apply(config)
}

func (s *Set) apply(config rule.Breaker) {
	now := time.Now()
	held, wasHeld := now.Before(config.HeldOpenUntil), s.forced.State == Open
	_, wasAdaptive := s.breakers.(*group)
	adaptive := config.Strategy == rule.Adaptive
	s.config = config
	if s.holdEnd != nil {
		s.holdEnd.Stop()
	}

	switch {
	case s.breakers == nil:
	case held:
		s.dropBreakers("an override took over")
	case config.Disabled:
		s.dropBreakers("the breaker is switched off")
	case adaptive != wasAdaptive:
		s.dropBreakers("the strategy changed")
	}
	switch {
	case held && !wasHeld:
		s.forced = Status{State: Open, Reason: "held open by an override", Since: now}
		s.moved(s.forced)
	case wasHeld && !held:
		s.forced = Status{Reason: "the override ended", Since: now}
		s.moved(s.forced)
	}
	switch {
	case held:
		s.holdEnd = time.AfterFunc(config.HeldOpenUntil.Sub(now), s.locked(func() { s.apply(s.config) }))
	case config.Disabled:
	case s.breakers != nil:
		s.breakers.reconfigure()
	case adaptive:
		s.breakers = newGroup(s)
	default:
		s.breakers = newClassic(s)
	}
}

func (s *Set) dropBreakers(reason string) {
	s.breakers.stop(reason)
	s.forced, s.breakers = s.breakers.status(time.Now()), nil
}

// Stop ends the timers of a set that gets no more calls.
func (s *Set) Stop() { s.Reconfigure(rule.Breaker{Disabled: true}) }

// Status returns the position of all calls together. Adaptive breakers are Open if
// all that is called fails, and HalfOpen if only some breaker is not closed.
func (s *Set) Status() Status {
	s.mu.Lock()
	defer s.unlock()
	if s.breakers == nil {
		return s.forced
	}
	return s.breakers.status(time.Now())
}

// Tripped returns the breakers of single operations and addresses that are not
// closed, in no order.
func (s *Set) Tripped() []Status {
	s.mu.Lock()
	defer s.unlock()
	if s.breakers == nil {
		return nil
	}
	return s.breakers.tripped()
}

// Admitting returns how a call of the operation to the address would fare now: it would be
// rejected (Open), be one of a few (HalfOpen), or pass freely (Closed).
func (s *Set) Admitting(op *operation.Operation, address string) State {
	s.mu.Lock()
	defer s.unlock()
	if s.breakers == nil {
		return s.forced.State
	}
	state, wait := s.breakers.nextAdmission(time.Now(), op, address)
	if state == Open && wait <= 0 {
		return HalfOpen
	}
	return state
}

// Unreachable reports whether dial errors have opened a breaker that calls to the address pass.
func (s *Set) Unreachable(address string) bool {
	s.mu.Lock()
	defer s.unlock()
	return s.breakers != nil && s.breakers.unreachable(address)
}

// Reachable says that a dial has succeeded, so that breakers which dial errors
// opened let calls through at once. With no address, that is all such breakers.
func (s *Set) Reachable(addresses ...string) {
	s.mu.Lock()
	defer s.unlock()
	if s.breakers == nil {
		return
	}
	if len(addresses) == 0 {
		addresses = []string{""}
	}
	for _, address := range addresses {
		s.breakers.reachable(time.Now(), address)
	}
}

// A Permit allows one call. Report its result with Done. The zero Permit reports to
// no breaker.
type Permit struct {
	Subject
	set      *Set
	breakers strategy
	began    time.Time
	probe    bool

	// generation is that of a Classic breaker when it gave the permit.
	generation uint64
	// tickets are those of adaptive breakers.
	tickets [levels]ticket
	// hung says that they have already counted the call as a hang.
	hung bool
}

// Allow admits the call that the permit's Subject describes, or says why not.
func (s *Set) Allow(now time.Time, p *Permit) *outcome.Error {
	s.mu.Lock()
	defer s.unlock()
	*p = Permit{Subject: p.Subject}
	if s.breakers == nil {
		if s.forced.State == Open {
			return rejection(s.forced.Reason, s.config.HeldOpenUntil.Sub(now))
		}
		return nil
	}
	if err := s.breakers.allow(now, p); err != nil {
		return err
	}
	p.set, p.breakers, p.began = s, s.breakers, now
	return nil
}

// Probe reports whether the call tests a breaker that is not closed. Such a call
// makes one attempt.
func (p *Permit) Probe() bool { return p.probe }

// Restricted reports whether the breakers have begun to hold calls back since they
// gave the permit, so that the call should make no further attempt.
func (p *Permit) Restricted() bool {
	s := p.set
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.unlock()
	if s.breakers != p.breakers {
		return s.forced.State == Open
	}
	return s.breakers.restricts(p)
}

// TimedOut reports an attempt that timed out, of a call that goes on to retry.
func (p *Permit) TimedOut(now time.Time, r Report) {
	if s := p.set; s != nil {
		s.mu.Lock()
		defer s.unlock()
		if s.breakers == p.breakers {
			s.breakers.timedOut(now, p, r)
		}
	}
}

// JudgedByHead reports whether a probe counts as soon as its answer begins, since a
// long body would keep the breaker from recovering. sized says that the body's
// length is known.
func (p *Permit) JudgedByHead(sized bool) bool {
	_, classic := p.breakers.(*Classic)
	return p.probe && (!classic || !sized)
}

// Done reports how the call went. Only the first report counts.
func (p *Permit) Done(now time.Time, r Report) {
	s := p.set
	if s == nil {
		return
	}
	p.set = nil
	s.mu.Lock()
	defer s.unlock()
	if r.Connection != "" && !s.countLoss(now, r.Connection, p.began) {
		r.Result = outcome.Result{}
	}
	if s.breakers == p.breakers {
		s.breakers.record(now, p, r)
	}
}

// countLoss reports whether a call is the first to fail with its connection.
func (s *Set) countLoss(now time.Time, connection string, began time.Time) bool {
	// Calls on one connection fail together, so only the last few losses matter.
	const remembered = 64
	if at, counted := s.lost[connection]; counted && !began.After(at) {
		return false
	}
	if s.lost == nil || len(s.lost) >= remembered {
		s.lost = map[string]time.Time{}
	}
	s.lost[connection] = now
	return true
}

// slow reports whether a call took longer than the rules allow, if they have a limit.
func (s *Set) slow(r *Report) bool {
	return s.config.SlowCallDuration > 0 && r.Waited > s.config.SlowCallDuration
}

// moved tells the listener of a transition, once the lock is released.
func (s *Set) moved(status Status) {
	if moved := s.listener.Moved; moved != nil {
		s.afterUnlock = append(s.afterUnlock, func() { moved(status) })
	}
	s.notify(s.listener.Changed)
}

// notify calls f, unless it is nil, once the lock is released.
func (s *Set) notify(f func()) {
	if f != nil {
		s.afterUnlock = append(s.afterUnlock, f)
	}
}

// locked returns a function that calls f with the lock held, for a timer.
func (s *Set) locked(f func()) func() {
	return func() {
		s.mu.Lock()
		defer s.unlock()
		f()
	}
}

func (s *Set) unlock() {
	calls := s.afterUnlock
	s.afterUnlock = nil
	s.mu.Unlock()
	for _, call := range calls {
		call()
	}
}

func rejection(reason string, wait time.Duration) *outcome.Error {
	return &outcome.Error{Cause: outcome.CircuitOpen, Limit: outcome.LimitBreaker, Value: reason, RetryAfter: max(wait, 0)}
}

// withCause adds to a reason why the last call had no answer, if it had none.
func withCause(reason string, last *Report) string {
	if last.Err == nil {
		return reason
	}
	return fmt.Sprintf("%s (last: %s)", reason, last.Err.Cause)
}
