package outbox

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/breakwater-dev/breakwater/internal/queue"
)

const (
	// The pause before connecting again doubles from the one to the other.
	minRedial, maxRedial = 50 * time.Millisecond, 2 * time.Second
	// surveyEvery is the mean time between looks at the streams. A look that is
	// asked for comes no sooner than surveyRest after the last.
	surveyEvery, surveyRest = 5 * time.Second, 100 * time.Millisecond
	// expireFor bounds one survey's burying, so that its other work stays fresh.
	expireFor = time.Second
)

func jittered(d time.Duration) time.Duration { return d/2 + rand.N(d) }

// run connects again and again, each time with the credentials as they are then.
func (o *Outbox) run() {
	tried := sync.OnceFunc(func() { close(o.tried) })
	for redial := minRedial; ; redial = min(2*redial, maxRedial) {
		began := time.Now()
		q, err := queue.Connect(o.store.Load().Broker, queue.Access{Client: o.Client, ReadFile: os.ReadFile})
		if err == nil {
			err = o.attend(q, tried)
			if time.Since(began) > surveyEvery {
				redial = minRedial
			}
		}
		o.update(func() { o.queue, o.outage = nil, steady(err) })
		tried()
		if q != nil {
			q.Close()
		}
		if !pause(o.running, jittered(redial)) {
			return
		}
	}
}

// steady words an error without the local end of a socket, as in "from->to",
// which differs on each attempt and would make the policy's status change as often.
func steady(err error) string {
	words := strings.Fields(err.Error())
	for i, word := range words {
		if _, remote, found := strings.Cut(word, "->"); found {
			words[i] = remote
		}
	}
	return strings.Join(words, " ")
}

// attend serves one connection, until that fails or the outbox stops.
func (o *Outbox) attend(q *queue.Queue, ready func()) error {
	pending, err := o.inspect(q)
	if err != nil {
		return err
	}
	consumer, err := q.Consumer(o.running)
	if err != nil {
		return err
	}
	o.update(func() {
		o.queue, o.outage = q, ""
		o.unburied = nil // it may have failed with the last connection
	})
	ready()

	ctx, cancel := context.WithCancel(o.running)
	var workers sync.WaitGroup
	workers.Go(func() { o.claim(ctx, q, consumer) })
	workers.Go(func() { o.probe(ctx, q) })
	failed := make(chan error, 1)
	workers.Go(func() { failed <- o.watch(ctx, q, pending) })
	select {
	case <-q.Closed():
		err = errors.New("the connection to the broker was lost")
	case err = <-failed:
	}
	cancel()
	workers.Wait()
	if o.running.Err() != nil {
		o.deliveries.Wait()
		o.farewell(q)
	}
	return err
}

// watch surveys the streams until that fails or ctx ends. It finds expired
// writes even while no agent claims any, as when the breaker stays open.
func (o *Outbox) watch(ctx context.Context, q *queue.Queue, pending queue.Usage) (err error) {
	for err == nil {
		maxAge := o.store.Load().MaxAge
		if pending.Messages > 0 && time.Since(pending.Oldest) > maxAge {
			o.expire(ctx, q)
		}
		if !pause(ctx, surveyRest) {
			return ctx.Err()
		}
		select {
		case <-time.After(jittered(min(surveyEvery, maxAge))):
		case <-o.survey:
		case <-ctx.Done():
			return ctx.Err()
		}
		pending, err = o.inspect(q)
	}
	return err
}

// inspect makes the streams if they are missing, and notes what they hold.
func (o *Outbox) inspect(q *queue.Queue) (pending queue.Usage, err error) {
	maxBytes, trouble := o.store.Load().MaxBytes, ""
	for _, stream := range []queue.Stream{queue.Dead, queue.Pending} {
		usage, err := q.Prepare(o.running, stream, maxBytes)
		if errors.Is(err, queue.ErrResize) {
			trouble = err.Error() + "; lower maxSize, or give the broker more storage"
		} else if err != nil {
			return usage, err
		}
		o.Counters.Messages.WithLabelValues(string(stream)).Set(float64(usage.Messages))
		pending = usage
	}
	if _, suspended := o.recipient.Capacity(); suspended && pending.Messages > 0 {
		trouble = "stored writes are not delivered in Observe mode or under a Bypass override; enforce the policy before they expire"
	}
	o.update(func() {
		o.trouble = trouble
		o.full = o.full && pending.Bytes > uint64(maxBytes)/2
		if pending.Messages == 0 {
			o.unburied = nil
		}
	})
	return pending, nil
}

func (o *Outbox) expired(m *queue.Message) (Verdict, bool) {
	maxAge := o.store.Load().MaxAge
	return Verdict{Outcome: Expired, Reason: fmt.Sprint("not delivered within ", maxAge)}, time.Since(m.Stored) > maxAge
}

func (o *Outbox) expire(ctx context.Context, q *queue.Queue) {
	began := time.Now()
	for m, err := range q.MessagesAndProbes(ctx, queue.Pending) {
		if err != nil {
			return // the next survey will say why
		}
		if verdict, expired := o.expired(m); !expired || !o.bury(q, m, verdict) || time.Since(began) > expireFor {
			return
		}
	}
}

// bury reports whether the message has become a dead letter. If not, it is still pending.
// A probe is deleted instead.
func (o *Outbox) bury(q *queue.Queue, m *queue.Message, verdict Verdict) bool {
	if m.IsProbe() {
		return q.Remove(o.Lifetime, queue.Pending, m) == nil
	}
	sequence, err := q.Bury(o.Lifetime, m, string(verdict.Outcome)+": "+verdict.Reason)
	if sequence != 0 {
		o.count(m, verdict)
	}
	o.update(func() { o.unburied = err })
	if err == nil {
		signal(o.survey)
	} else if o.logLimit.Allow() {
		o.Log.Error("cannot move a write to the dead letters, so it stays pending", "id", m.ID(), "error", err)
	}
	return err == nil
}

// farewell speaks of the writes that an edit to the policy leaves behind.
func (o *Outbox) farewell(q *queue.Queue) {
	if left, _ := q.Usage(o.Lifetime, queue.Pending); left.Messages > 0 { // at exit there is no answer
		o.Log.Warn("left a queue that is not empty; its writes wait for a policy that names the stream",
			"stream", o.store.Load().Broker.Stream, "pending", left.Messages)
	}
}
