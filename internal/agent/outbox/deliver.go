package outbox

import (
	"context"
	"errors"
	"time"

	"golang.org/x/time/rate"

	"github.com/breakwater-dev/breakwater/internal/queue"
)

const (
	// A write's delay after a failure doubles from the one to the other.
	minDelay, maxDelay = time.Second, time.Minute
	// maxRetryAfter bounds what a dependency may ask for.
	maxRetryAfter = time.Hour
	// rest is the pause while the recipient takes nothing. It costs the broker nothing.
	rest = 200 * time.Millisecond
)

// claim starts deliveries until ctx ends or the agent drains. It asks for a
// message only when it could deliver one, so an open breaker leaves all of them
// to other agents.
func (o *Outbox) claim(ctx context.Context, q *queue.Queue, consumer *queue.Consumer) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(o.Draining, cancel)()
	for o.awaitCapacity(ctx) {
		claim, err := consumer.Next(ctx)
		if err != nil && pause(ctx, jittered(maxRedial)) {
			_, _ = q.Consumer(ctx) // it may have been deleted; a survey reports worse
		}
		if claim == nil {
			continue
		}
		if claim.IsProbe() {
			_ = claim.Done(ctx) // or it comes again when the claim lapses
			continue
		}
		o.Busy.Add(1)
		// The breaker may have opened during the wait for a message.
		if o.pace.Wait(ctx) != nil || !o.hasCapacity() {
			claim.Postpone(0)
			o.Busy.Add(-1)
			continue
		}
		o.underWay.Add(1)
		o.deliveries.Go(func() {
			defer signal(o.freed)
			defer o.underWay.Add(-1)
			defer o.Busy.Add(-1)
			o.takeTurn(q, claim)
		})
	}
}

func (o *Outbox) hasCapacity() bool {
	capacity, _ := o.recipient.Capacity()
	return int(o.underWay.Load()) < capacity
}

// turnIsNear reports whether the pace allows a delivery within a second, so that
// no claim lapses while it waits for one.
func (o *Outbox) turnIsNear() bool {
	perSecond := min(float64(o.store.Load().PerSecond), o.recipient.PerSecond())
	o.pace.SetLimit(rate.Limit(perSecond))
	return o.pace.Tokens()+perSecond >= 1
}

func (o *Outbox) awaitCapacity(ctx context.Context) bool {
	for ctx.Err() == nil && (!o.hasCapacity() || !o.turnIsNear()) {
		select {
		case <-o.freed:
		case <-time.After(rest):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// reasonLastTurn is that of a write which is a dead letter while it has its last turn.
const reasonLastTurn = string(Refused) + ": its Service's owner forbids repeating it, and one delivery began and was not seen to succeed"

var errTurnTaken = errors.New("it has had its last turn")

// takeTurn delivers a write. One that gets no other turn becomes a dead letter first, which a
// success removes. So it is neither repeated nor lost if the agent dies on the way.
func (o *Outbox) takeTurn(q *queue.Queue, claim *queue.Claim) {
	var buried uint64
	makeLast := func() error {
		sequence, err := q.Bury(o.Lifetime, &claim.Message, reasonLastTurn)
		if err == nil && sequence == 0 {
			err = errTurnTaken
		}
		if err == nil {
			buried = sequence
		}
		return err
	}
	verdict := o.deliver(claim, Turn{Repeated: claim.Turn > 1, MakeLast: makeLast})
	if buried == 0 {
		o.settle(q, claim, verdict)
		return
	}
	if verdict.Outcome == Delivered {
		o.keepTrying(func(q *queue.Queue) error { return q.RemoveBuried(o.Lifetime, &claim.Message, buried) })
	} else {
		verdict.Outcome = Refused
	}
	o.count(&claim.Message, verdict)
	signal(o.survey)
}

// deliver keeps the claim for as long as the dependency takes.
func (o *Outbox) deliver(claim *queue.Claim, turn Turn) Verdict {
	if verdict, expired := o.expired(&claim.Message); expired {
		return verdict
	}
	write, err := claim.Decode()
	switch {
	case errors.Is(err, queue.ErrNewerVersion): // during a rollout, another agent can read it
		return Verdict{Outcome: Postponed, Reason: err.Error()}
	case err != nil:
		return Verdict{Outcome: Unreadable, Reason: err.Error()}
	}
	ctx, cancel := context.WithCancel(o.Lifetime)
	defer cancel()
	go func() {
		for pause(ctx, queue.ClaimLasts/4) {
			claim.Extend()
		}
	}()
	return o.recipient.Deliver(ctx, write, turn)
}

func (o *Outbox) settle(q *queue.Queue, claim *queue.Claim, verdict Verdict) {
	switch verdict.Outcome {
	case Delivered:
		o.finish(claim)
		o.count(&claim.Message, verdict)
	case Postponed:
		claim.Postpone(delay(claim.Turn, verdict.RetryAfter))
		o.count(&claim.Message, verdict)
	case Rejected:
		claim.Postpone(minDelay)
		o.count(&claim.Message, verdict)
		pause(o.Draining, minDelay) // this place stays empty, which leaves room for the app's calls
	case Refused, Expired, Unreadable:
		if !o.bury(q, &claim.Message, verdict) {
			claim.Postpone(maxDelay)
		}
	}
}

// delay returns how long a write waits after its turn has failed.
func delay(turn uint64, asked time.Duration) time.Duration {
	return max(jittered(min(minDelay<<min(turn-1, 10), maxDelay)), min(asked, maxRetryAfter))
}

// finish removes a write that was delivered. If its connection has gone it tries
// the next, for as long as that could spare the dependency a repeat.
func (o *Outbox) finish(claim *queue.Claim) {
	if claim.Done(o.Lifetime) != nil {
		o.keepTrying(func(q *queue.Queue) error { return q.Remove(o.Lifetime, queue.Pending, &claim.Message) })
	}
}

// keepTrying repeats an operation on the current connection until it succeeds, for as long as a claim lasts.
func (o *Outbox) keepTrying(operation func(*queue.Queue) error) {
	for began := time.Now(); time.Since(began) < queue.ClaimLasts; {
		if q := o.connected(); q != nil && operation(q) == nil || !pause(o.running, rest) {
			return
		}
	}
}

func (o *Outbox) count(m *queue.Message, verdict Verdict) {
	o.Counters.Deliveries.WithLabelValues(string(verdict.Outcome)).Inc()
	switch {
	case verdict.Outcome == Delivered || verdict.Outcome == Rejected || !o.logLimit.Allow():
	case verdict.Outcome == Postponed:
		o.Log.Info("postponed a stored write", "id", m.ID(), "cause", verdict.Reason)
	default:
		o.Log.Warn("a stored write is now a dead letter", "id", m.ID(), "outcome", verdict.Outcome, "cause", verdict.Reason)
	}
}
