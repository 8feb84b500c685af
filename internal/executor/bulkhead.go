package executor

import (
	"container/list"
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/breakwater-dev/breakwater/internal/outcome"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

// BulkheadUsage is a Bulkhead's load at one moment.
type BulkheadUsage struct {
	InUse, Queued, Limit int
	// Peak is the most calls that have held or awaited a place at once, with
	// those that went ahead without one in Observe mode.
	Peak int
}

// Bulkhead bounds concurrent calls, so that one slow dependency cannot take all
// of its caller's threads. The zero value admits none.
type Bulkhead struct {
	adapts atomic.Bool

	mu     sync.Mutex // guards the rest
	config rule.Bulkhead
	// adaptive holds the limit, which is MaxConcurrent unless it adapts.
	adaptive adaptiveLimit
	inUse    int
	// excess counts the observed calls that run without a place.
	excess, peak int
	// queue holds a chan struct{} for each waiter, oldest first. It is empty
	// whenever a place is free, so nobody overtakes.
	queue list.List
}

// Reconfigure changes the limits. Calls that run or wait keep their places.
func (b *Bulkhead) Reconfigure(config rule.Bulkhead) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case config.MinConcurrent == 0:
		b.adaptive = adaptiveLimit{limit: config.MaxConcurrent}
	case b.adaptive.limit == b.config.MaxConcurrent: // it was not lowered
		b.adaptive.limit = config.MaxConcurrent
	}
	b.adaptive.limit = min(max(b.adaptive.limit, config.MinConcurrent), config.MaxConcurrent)
	b.config = config
	b.adapts.Store(config.MinConcurrent > 0)
	b.admitWaiters()
}

// joinRound returns the round in which a call that begins is measured, or nil.
func (b *Bulkhead) joinRound(now time.Time) *round {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.config.MinConcurrent == 0 {
		return nil
	}
	defer b.admitWaiters()
	return b.adaptive.join(now, b.inUse, &b.config)
}

func (b *Bulkhead) leaveRound(r *round, result outcome.Result, waited time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.adaptive.leave(r, result, waited)
}

// Usage returns the present load.
func (b *Bulkhead) Usage() BulkheadUsage {
	b.mu.Lock()
	defer b.mu.Unlock()
	return BulkheadUsage{InUse: b.inUse, Queued: b.queue.Len(), Limit: b.adaptive.limit, Peak: b.peak}
}

// Acquire takes a place, which Release must give back. It looks at ctx and
// deadline only if it has to wait.
func (b *Bulkhead) Acquire(ctx context.Context, deadline Deadline) *outcome.Error {
	_, err := b.acquire(ctx, deadline)
	return err
}

// tryAcquire is Acquire if a place is free.
func (b *Bulkhead) tryAcquire() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.takeFree()
}

func (b *Bulkhead) takeFree() bool {
	free := b.inUse < b.adaptive.limit
	if free {
		b.inUse++
		b.notePeak()
	}
	return free
}

func (b *Bulkhead) acquire(ctx context.Context, deadline Deadline) (queued bool, err *outcome.Error) {
	b.mu.Lock()
	if b.config.MinConcurrent > 0 {
		b.adaptive.unclog(time.Now(), b.inUse, &b.config)
		b.admitWaiters()
	}
	switch {
	case b.takeFree():
		b.mu.Unlock()
		return false, nil
	case b.queue.Len() >= b.config.QueueSize:
		defer b.mu.Unlock()
		return false, b.full()
	}
	admitted := make(chan struct{})
	waiter := b.queue.PushBack(admitted)
	b.notePeak()
	deadline = deadline.Sooner(after(time.Now(), b.config.QueueTimeout, outcome.LimitQueueTimeout))
	b.mu.Unlock()

	select {
	case <-admitted:
		return true, nil
	case <-ctx.Done():
		err = outcome.Abandoned(ctx.Err()).Err
	case <-deadline.Timer():
		if err = deadline.Expired().Err; deadline.Limit == outcome.LimitQueueTimeout {
			err.Cause = outcome.BulkheadFull
		}
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	select {
	case <-admitted: // too late: pass the place on
		b.inUse--
		b.admitWaiters()
	default:
		b.queue.Remove(waiter)
	}
	return true, err
}

// observe is Acquire for a call that must not wait: one that would have been
// queued takes a place above the limit. One that gets an error ends with endExcess.
func (b *Bulkhead) observe() *outcome.Error {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer b.notePeak()
	if b.inUse >= b.adaptive.limit+b.config.QueueSize {
		b.excess++
		return b.full()
	}
	b.inUse++
	return nil
}

func (b *Bulkhead) endExcess() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.excess--
}

func (b *Bulkhead) notePeak() { b.peak = max(b.peak, b.inUse+b.queue.Len()+b.excess) }

// Release gives back a place.
func (b *Bulkhead) Release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.inUse--
	b.admitWaiters()
}

func (b *Bulkhead) admitWaiters() {
	for b.queue.Len() > 0 && b.inUse < b.adaptive.limit {
		b.inUse++
		admitted, _ := b.queue.Remove(b.queue.Front()).(chan struct{})
		close(admitted)
	}
}

func (b *Bulkhead) full() *outcome.Error {
	limit, value := outcome.LimitConcurrent, b.adaptive.limit
	switch {
	case b.config.QueueSize > 0:
		limit, value = outcome.LimitQueueSize, b.config.QueueSize
	case value < b.config.MaxConcurrent:
		limit = outcome.LimitAdaptive
	}
	return &outcome.Error{Cause: outcome.BulkheadFull, Limit: limit, Value: strconv.Itoa(value)}
}
