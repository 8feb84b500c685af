package executor

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A percentile is that of the last percentileSamples, and is found anew after
	// every percentileEvery.
	percentileSamples = 1000
	percentileEvery   = 50
)

// percentile follows one percentile of recent durations. It is safe for concurrent use.
type percentile struct {
	value atomic.Int64 // zero until it is known

	mu             sync.Mutex
	recent, sorted []time.Duration
	added          int
}

func (p *percentile) get() time.Duration { return time.Duration(p.value.Load()) }

func (p *percentile) add(d time.Duration, rank float64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.recent) < percentileSamples {
		p.recent = append(p.recent, d)
	} else {
		p.recent[p.added%percentileSamples] = d
	}
	if p.added++; p.added%percentileEvery == 0 {
		p.sorted = append(p.sorted[:0], p.recent...)
		slices.Sort(p.sorted)
		p.value.Store(int64(max(1, p.sorted[int(float64(len(p.sorted))*rank/100)])))
	}
}
