// Package outbox runs one dependency's queue in an agent. It stays connected to
// the broker, stores writes, and hands those that are due to the dependency.
package outbox

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/breakwater-dev/breakwater/internal/agent/metrics"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/queue"
)

// Recipient is the dependency that an Outbox delivers to.
type Recipient interface {
	// Capacity returns how many deliveries it would take at once just now, and
	// whether it takes none because its rules are not enforced.
	Capacity() (deliveries int, suspended bool)
	// PerSecond returns how many it would take in a second, which may be infinite.
	PerSecond() float64
	// Deliver makes one attempt.
	Deliver(ctx context.Context, write *queue.Write, turn Turn) Verdict
}

// Turn is an agent's chance to deliver a write.
type Turn struct {
	// Repeated says that there may have been others.
	Repeated bool
	// MakeLast sees to it that the write gets no other turn, even if this agent dies. A write
	// that must not be repeated is sent only after it has returned nil.
	MakeLast func() error
}

// Verdict is how a delivery went.
type Verdict struct {
	Outcome Outcome
	// Reason holds nothing of the request but the names of headers.
	Reason string
	// RetryAfter, if positive, is the delay that the dependency asked for.
	RetryAfter time.Duration
}

// Outcome is what became of a pending write.
type Outcome string

// The outcomes. The last three make it a dead letter.
const (
	Delivered Outcome = "delivered"
	// Postponed follows a failure that may pass, and Rejected the agent's own refusal to try.
	Postponed  Outcome = "postponed"
	Rejected   Outcome = "rejected"
	Refused    Outcome = "refused"
	Expired    Outcome = "expired"
	Unreadable Outcome = "unreadable"
)

// Surroundings are what an Outbox has from its agent.
type Surroundings struct {
	// Lifetime ends all work, and Draining the start of deliveries.
	Lifetime, Draining context.Context
	// Busy counts deliveries under way, which a shutdown waits for.
	Busy     *atomic.Int64
	Log      *slog.Logger
	Counters *metrics.Queue
	// Changed is called when Problem may have changed. It must not block.
	Changed func()
	// Client is the agent's name at the broker.
	Client string
}

// Outbox is safe for concurrent use.
type Outbox struct {
	Surroundings
	recipient Recipient
	store     atomic.Pointer[agentconfig.QueueStore]
	pace      *rate.Limiter
	logLimit  *rate.Limiter // for what happens per message
	// credentialLogLimit is separate, so that an outage's other lines do not crowd these out.
	credentialLogLimit *rate.Limiter

	started sync.Once
	running context.Context
	stop    context.CancelFunc
	// survey asks for a look at the streams. freed follows the end of a delivery,
	// and faulted the start of a storage fault.
	survey, freed, faulted chan struct{}
	deliveries             sync.WaitGroup
	underWay               atomic.Int32
	// tried is closed once the first attempt to connect has ended.
	tried chan struct{}

	mu sync.Mutex // guards the rest
	// queue is nil unless the broker is connected and its streams are in order.
	queue *queue.Queue
	// outage says why it is nil. trouble is anything else that the last survey found.
	outage, trouble string
	// full says that the pending stream refused the last write for its size limit.
	full bool
	// fault is nil unless the broker fails to store. confirmed is when it last stored.
	fault     *storageFault
	confirmed time.Time
	// unburied is why the last dead letter could not be stored, or nil.
	unburied error
}

// New returns an outbox that does nothing until Start.
func New(around Surroundings, store agentconfig.QueueStore, recipient Recipient) *Outbox {
	o := &Outbox{
		Surroundings: around, recipient: recipient,
		pace: rate.NewLimiter(rate.Limit(store.PerSecond), 1), logLimit: rate.NewLimiter(1, 10),
		credentialLogLimit: rate.NewLimiter(rate.Every(10*time.Second), 3),
		survey:             make(chan struct{}, 1), freed: make(chan struct{}, 1), faulted: make(chan struct{}, 1), tried: make(chan struct{}),
	}
	o.store.Store(&store)
	o.running, o.stop = context.WithCancel(around.Lifetime)
	return o
}

// Start connects in the background, unless it was called before.
func (o *Outbox) Start() { o.started.Do(func() { go o.run() }) }

// Configure changes the limits, and reports whether it could: another broker
// needs another Outbox.
func (o *Outbox) Configure(store agentconfig.QueueStore) bool {
	if store.Broker != o.store.Load().Broker {
		return false
	}
	o.store.Store(&store)
	signal(o.survey)
	return true
}

// Stop returns at once. Deliveries under way finish, and what waits stays in the broker.
func (o *Outbox) Stop() {
	o.stop()
	o.Counters.Forget()
}

// Problem gives the cause and cure of what does not work, or is empty.
func (o *Outbox) Problem() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.problem()
}

func (o *Outbox) problem() string {
	switch {
	case o.outage != "":
		return "fallback.queue cannot store: " + o.outage + "; check the broker, and the queue's url and Secrets"
	case o.fault != nil:
		return "fallback.queue cannot store: " + o.fault.problem()
	case o.full:
		return "fallback.queue is full: mend the dependency, or raise maxSize and the broker's storage"
	case errors.Is(o.unburied, queue.ErrFull):
		return "fallback.queue has no room for dead letters, so they stay pending: redrive or discard some, or raise maxSize"
	case o.unburied != nil:
		return "fallback.queue cannot store dead letters, so they stay pending: " + steady(o.unburied) + "; check the broker's disk and its log"
	case o.trouble != "":
		return "fallback.queue: " + o.trouble
	}
	return ""
}

// update changes the guarded fields, and reports what comes of that.
func (o *Outbox) update(change func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	before := o.problem()
	change()
	if o.queue != nil && o.fault == nil && !o.full {
		o.Counters.Available.Set(1)
	} else {
		o.Counters.Available.Set(0)
	}
	if after := o.problem(); after != before && o.running.Err() == nil {
		if o.logLimit.Allow() {
			o.Log.Warn("the queue's state changed", "problem", cmp.Or(after, "none"))
		}
		o.Changed()
	}
}

func (o *Outbox) connected() *queue.Queue {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.queue
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// pause reports whether it lasted, which it does unless ctx ends.
func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}
