package breaker

import (
	"cmp"
	"fmt"
	"time"

	"github.com/breakwater-dev/breakwater/internal/operation"
	"github.com/breakwater-dev/breakwater/internal/window"
)

const (
	// reopenFactor times ConsecutiveFailures open a breaker that has seen a success since
	// it tripped. So where even a few calls in a hundred succeed, all are let through.
	reopenFactor = 5

	// A breaker closes after calmFor with no rejection, or after idleAfter with no call.
	calmFor   = 3 * time.Second
	idleAfter = time.Minute
)

// verdict is what a call shows to one breaker.
type verdict uint8

const (
	neutral verdict = iota
	success
	failure
	// hang is a failure that held its caller.
	hang
)

// adaptive is the breaker of one address or operation, or of a whole dependency.
//
// Rejecting a call helps only if it would have held a thread or fed an overload, and
// harms if it would have succeeded. So the breaker opens only when nothing succeeds,
// and the first success ends that. While it is half-open it rejects nothing, unless
// calls hung: then it limits how many may wait at once.
//
// Calls are numbered as they are admitted. One that fails after a later one has
// succeeded was unlucky, and not stuck in a queue, so it counts towards the failure
// rate alone.
type adaptive struct {
	group     *group
	address   string
	operation *operation.Operation
	current   Status // without its Key

	// These are the numbers of the newest calls that did so.
	admitted, ended, succeeded uint64
	lastCall, lastSuccess      time.Time
	latency

	recent    window.Window
	run       run
	tolerance tolerance
	// recovering says that there has been a success since the breaker tripped.
	recovering bool
	// Outcomes up to number earlier belong to the time before the breaker last went half-open.
	earlier uint64

	probes        probes
	limit         limit
	lastRejection time.Time
}

func (b *adaptive) status() Status {
	status := b.current
	status.Address = b.address
	if b.operation != nil {
		status.Operation, status.Label = b.operation.Name(), b.operation.Label()
	}
	return status
}

func (b *adaptive) idle(now time.Time) bool { return now.Sub(b.lastCall) >= idleAfter }

func (b *adaptive) judgesAnswers() bool { return b.operation != nil || b == &b.group.dependency }

// restricts reports whether the breaker admits only some calls.
func (b *adaptive) restricts() bool { return b.current.State == Open || b.limit.places > 0 }

// waiting counts the calls under way that no later one has overtaken.
func (b *adaptive) waiting() int { return int(b.admitted - b.ended) }

// arrive notes a call, and returns wait.
func (b *adaptive) arrive(now time.Time, lane lane) time.Duration {
	if b.run.failures > 0 && b.current.State == Closed && b.waiting() == 0 && b.idle(now) {
		b.run = run{} // it says nothing of the present
	}
	b.lastCall = now
	b.probes.arrivals++
	wait := b.wait(now, lane)
	if wait > 0 {
		b.lastRejection = now
	}
	return wait
}

// wait returns how long until a call could be admitted, or at most zero if it can be now.
func (b *adaptive) wait(now time.Time, lane lane) time.Duration {
	switch {
	case b.current.State == Open:
		return b.probes.wait(now, lane, &b.run, b.waiting())
	case b.limit.places > 0 && b.waiting() >= b.limit.places:
		return b.limit.wait(now)
	}
	return 0
}

func (b *adaptive) admit(now time.Time, lane lane) ticket {
	t := b.nextTicket()
	if b.current.State == Open {
		b.probes.lanes[lane] = probe{number: t.number, sent: now}
	}
	b.limit.lastAdmission = now
	return t
}

func (b *adaptive) nextTicket() ticket {
	b.admitted++
	return ticket{breaker: b, number: b.admitted}
}

func (b *adaptive) record(now time.Time, number uint64, v verdict, p *Permit, r *Report) {
	waiting := b.waiting()
	if v == neutral && r.Unsent && number == b.admitted && number > b.ended {
		b.admitted-- // another rule turned it away, so it has overtaken nothing
	} else {
		b.ended = max(b.ended, number)
	}
	b.probes.ended(now, number, v)
	if v == neutral {
		return
	}
	config := &b.group.set.config
	slow := b.operation != nil && b.group.set.slow(r)
	if slow && b.restricts() {
		v = hang // slow calls opened the breaker, or would have
	}
	var recent window.Counts
	if number > b.earlier {
		recent = b.recent.Add(now, config.Window, counted(v != success, slow))
	}

	wasOpen := b.current.State == Open
	switch {
	case v == success:
		b.recordSuccess(now, number, p, r)
	case number > b.succeeded:
		b.extendRun(now, number, v, waiting, p, r)
	case v == hang && (number > b.earlier || b.queued(b.last, r.Silence)):
		// It is no news that a call from before a recovery has hung, unless the calls that
		// overtake it are slow too: a queue would have kept their order.
		b.tolerate(1)
	}
	if !wasOpen {
		b.trip(now, recent, waiting, p, r)
	}
}

func (b *adaptive) recordSuccess(now time.Time, number uint64, p *Permit, r *Report) {
	if b.current.State == Open && number < b.run.first {
		return // it was sent before the trouble began
	}
	overtaken := number < b.succeeded
	b.succeeded = max(b.succeeded, number)
	switch b.current.State {
	case Closed:
		b.learn(now.Sub(b.lastSuccess), r.Silence)
		b.tolerate(b.run.hangs)
	case Open:
		places := 0
		if b.needsLimit(&p.Subject) {
			places = b.limit.start(b.probes.demand(now), &b.latency, &b.run, r.Silence)
		}
		b.halfOpen(now, "a probe succeeded", places)
		b.recent.Add(now, b.group.set.config.Window, counted(false, false))
	case HalfOpen:
		if b.limit.places == 0 {
			b.tolerate(b.run.hangs)
		}
		if !overtaken {
			b.limit.adjust(b.usual, r.Silence, now.Sub(b.lastRejection) <= r.Silence)
		}
	}
	b.last, b.lastSuccess = r.Silence, now
	b.tolerance.fade()
	if b.limit.places > 0 && b.limit.futile(now, r.Silence) {
		b.tolerate(maxTolerance)
	}
	b.recovering = b.current.State != Closed
	if b.run.failures > 0 {
		b.run = run{}
	}
}

// needsLimit reports whether calls are to be limited after the probe has succeeded. If
// that was unlike the calls that hung, those may hang still, and would fill a limit and
// keep out the calls that work.
func (b *adaptive) needsLimit(probe *Subject) bool {
	if !b.run.unanswered || !b.judgesAnswers() || b.tolerance.extra() > 0 {
		return false
	}
	return b.run.overload || b.operation != nil && !b.run.isNew(probe)
}

// tolerate notes hangs that successes have surrounded. Limiting such calls would only
// lose those that succeed.
func (b *adaptive) tolerate(hangs int) {
	if hangs == 0 {
		return
	}
	b.tolerance.add(hangs)
	if b.tolerance.established() {
		b.limit.places = 0
	}
}

func (b *adaptive) extendRun(now time.Time, number uint64, v verdict, waiting int, p *Permit, r *Report) {
	run := &b.run
	if run.failures == 0 {
		run.first, run.began = number, now
	}
	run.failures++
	run.hasFallback = p.HasFallback
	run.addVariant(&p.Subject)
	if v == hang {
		run.hangs++
		run.unanswered = run.unanswered || r.Err != nil
		run.patience, run.stuck = max(run.patience, r.Silence), max(run.stuck, waiting)
		b.limit.halve()
		b.tolerance.outlasted(run.hangs)
		run.overload = b.queued(b.last, run.patience)
	}
}

// trip takes the breaker a step towards Open, if its counts call for that.
func (b *adaptive) trip(now time.Time, recent window.Counts, waiting int, p *Permit, r *Report) {
	config, run, tolerated := &b.group.set.config, &b.run, b.tolerance.extra()
	if b == &b.group.dependency {
		if run.hangs >= hangingOperations+tolerated {
			b.open(now, fmt.Sprintf("%d operations hang", run.hangs), r)
		}
		return
	}
	slow := tooManySlow(config, recent)
	switch {
	case run.hangs >= hangsToOpen+tolerated:
		b.open(now, fmt.Sprintf("%d calls in a row hung", run.hangs), r)
	case run.failures-min(run.hangs, tolerated) >= b.failuresToOpen() && b.worthRejecting(now.Sub(run.began)):
		b.open(now, inARow(run.failures), r)
	case slow != "":
		b.extendRun(now, b.admitted+1, hang, waiting, p, r)
		b.open(now, slow, r)
	case b.current.State == Closed:
		if reason := tooManyFailed(config, recent); reason != "" {
			b.lastRejection = now
			b.move(now, Status{State: HalfOpen, Reason: withCause(reason, r)})
		}
	}
}

// failuresToOpen returns how many in a row open the breaker.
func (b *adaptive) failuresToOpen() int {
	config := &b.group.set.config
	if config.ConsecutiveAlways {
		return config.ConsecutiveFailures
	}
	// A run as long as MinimumCalls is also a failure rate of 100%.
	failures := min(cmp.Or(config.ConsecutiveFailures, config.MinimumCalls), config.MinimumCalls)
	if b.recovering {
		return reopenFactor * failures
	}
	return failures
}

func (b *adaptive) open(now time.Time, reason string, last *Report) {
	b.limit.places = 0
	b.probes = probes{since: now}
	b.probes.lanes[tried].sent = now
	b.move(now, Status{State: Open, Reason: withCause(reason, last), Unreachable: !b.judgesAnswers() && last.Unreachable})
}

// halfOpen ends the open state. places, unless zero, limits the calls that may wait.
func (b *adaptive) halfOpen(now time.Time, reason string, places int) {
	b.recent, b.earlier, b.ended = window.Window{}, b.admitted, b.admitted
	b.limit.places, b.lastRejection = places, now
	b.move(now, Status{State: HalfOpen, Reason: reason})
}

// review closes the breaker if its trouble is over.
func (b *adaptive) review(now time.Time) {
	config := &b.group.set.config
	switch {
	case b.idle(now):
		b.close(now, fmt.Sprintf("no calls for %s", idleAfter))
	case b.current.State != HalfOpen:
	case b.limit.places > 0 && b.queued(b.last, b.limit.patience) && now.Sub(b.lastRejection) < idleAfter:
		// Other callers' limits may be all that keeps the queue this short.
	case now.Sub(b.lastRejection) >= calmFor:
		if recent := b.recent.Add(now, config.Window, window.Counts{}); !overFailureRate(config, recent) {
			b.close(now, "calls succeed again")
		}
	}
}

func (b *adaptive) close(now time.Time, reason string) {
	b.run, b.recovering, b.limit = run{}, false, limit{}
	b.move(now, Status{Reason: reason})
}

func (b *adaptive) move(now time.Time, to Status) {
	to.Since = now
	b.current = to
	b.group.moved(b)
}
