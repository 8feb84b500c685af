package destination

import (
	"context"
	"slices"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/resolve"
)

const (
	// sweepBatch dormant names are looked up each time that an answer goes stale. A pod asks
	// DNS no more than that, however many headless Services it might call.
	sweepBatch = 10
	// firstBatch is larger, so that a new pod's first connections are captured.
	firstBatch = 16
	// sweepTimeout keeps a slow name from holding up the others. Its lookup goes on, and
	// the resolver has the answer for its next turn.
	sweepTimeout = time.Second
)

// startSweep replaces the dormant names. The mutex must be held.
func (n *names) startSweep(dormant []*follow) {
	n.endSweep()
	if len(dormant) == 0 {
		return
	}
	slices.SortFunc(dormant, func(a, b *follow) int { return a.lookedUp.Compare(b.lookedUp) })
	unknown := 0
	for unknown < len(dormant) && dormant[unknown].lookedUp.IsZero() {
		unknown++
	}
	ctx, cancel := context.WithCancel(context.Background())
	n.endSweep = cancel
	n.running.Go(func() { n.sweep(ctx, dormant[:unknown], slices.Concat(dormant[unknown:], dormant[:unknown])) })
}

// sweep looks up the unknown names at once, and then all of them in turn until ctx ends.
func (n *names) sweep(ctx context.Context, unknown, all []*follow) {
	for batch := range slices.Chunk(unknown, firstBatch) {
		n.refreshBriefly(ctx, batch)
	}
	for {
		for batch := range slices.Chunk(all, sweepBatch) {
			if !sleep(ctx, time.Until(n.nextSweep())) {
				return
			}
			n.refreshBriefly(ctx, batch)
		}
	}
}

// nextSweep returns when the next batch is due. A new document does not put that off.
func (n *names) nextSweep() time.Time {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.swept.Add(resolve.FreshFor)
}

func (n *names) refreshBriefly(ctx context.Context, batch []*follow) {
	if ctx.Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, sweepTimeout)
	defer cancel()
	n.refresh(ctx, batch...)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.swept = time.Now()
}
