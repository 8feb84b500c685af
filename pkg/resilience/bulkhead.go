package resilience

import (
	"context"
	"sync"

	"github.com/breakwater-dev/breakwater/internal/executor"
)

// BulkheadUsage is a bulkhead's load at one moment: InUse, Queued, Limit and Peak.
type BulkheadUsage = executor.BulkheadUsage

// Bulkhead bounds concurrent calls, so that one slow dependency cannot take all of its
// caller's threads. The zero value admits every call. Its limit adapts only in a Guard.
type Bulkhead struct {
	configured sync.Once
	places     executor.Bulkhead
}

func (b *Bulkhead) inner() *executor.Bulkhead {
	b.configured.Do(func() { b.places.Reconfigure(finalBulkhead(BulkheadConfig{})) })
	return &b.places
}

// Reconfigure changes the limits. Calls that run or wait keep their places. An invalid
// configuration changes nothing.
func (b *Bulkhead) Reconfigure(config BulkheadConfig) error {
	config = finalBulkhead(config)
	err := config.Validate()
	if err == nil {
		b.inner().Reconfigure(config)
	}
	return err
}

// Acquire takes a place, which Release must give back. Its error matches BulkheadFull,
// or Cancelled if ctx ends in the queue.
func (b *Bulkhead) Acquire(ctx context.Context) error {
	if err := b.inner().Acquire(ctx, executor.Deadline{}); err != nil {
		return err
	}
	return nil
}

// Release gives back a place.
func (b *Bulkhead) Release() { b.inner().Release() }

// Usage returns the present load.
func (b *Bulkhead) Usage() BulkheadUsage { return b.inner().Usage() }
