package capture

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// ledger keeps the kernel's sets equal to the wanted leases, but only between a
// renew and the next suspend: a sick agent must attract no connections.
type ledger struct {
	send   func(verb, ...lease) error
	lapses atomic.Uint64

	mu       sync.Mutex
	wanted   map[lease]int // how many callers want each
	renewing bool
	batches  [2][]lease // renew's room, by address family
	expires  time.Time  // when the last renewal runs out; zero once it has
}

func newLedger(send func(verb, ...lease) error) *ledger {
	return &ledger{send: send, wanted: map[lease]int{}}
}

// exchange gives up leases that the caller took earlier and takes others, at
// once. A lease in both lists is never let go.
func (l *ledger) exchange(giveUp, take []lease) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// Errors can wait: the next renewal repeats a hold, and time does a release.
	for _, wanted := range take {
		if l.wanted[wanted]++; l.wanted[wanted] == 1 && l.renewing {
			_ = l.send(hold, wanted)
		}
	}
	for _, unwanted := range giveUp {
		if l.wanted[unwanted]--; l.wanted[unwanted] > 0 {
			continue
		}
		delete(l.wanted, unwanted)
		if !l.expires.IsZero() {
			_ = l.send(release, unwanted)
		}
	}
}

// renew holds every wanted lease for another leaseTime.
func (l *ledger) renew() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.noticeLapse()
	l.renewing, l.expires = true, time.Now().Add(leaseTime)
	var failed error
	send := func(v verb, leases ...lease) {
		if err := l.send(v, leases...); err != nil {
			failed = err
		}
	}
	for wanted := range l.wanted {
		if wanted.kind != divertAddress {
			send(hold, wanted)
			continue
		}
		batch := &l.batches[wanted.dst.Addr().BitLen()/128]
		*batch = append(*batch, wanted)
		if len(*batch) == batchSize {
			send(holdBatch, *batch...)
			*batch = (*batch)[:0]
		}
	}
	for family, rest := range l.batches {
		for i := range rest {
			send(hold, rest[i:i+1]...)
		}
		l.batches[family] = rest[:0]
	}
	if failed != nil {
		return fmt.Errorf("renew leases: %w", failed)
	}
	return nil
}

// suspend lets the leases run out, and reports whether they still last.
func (l *ledger) suspend() (lasting bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.noticeLapse()
	l.renewing = false
	return !l.expires.IsZero()
}

func (l *ledger) noticeLapse() {
	if l.expires.IsZero() || time.Now().Before(l.expires) {
		return
	}
	l.expires = time.Time{}
	if len(l.wanted) > 0 {
		l.lapses.Add(1)
	}
}

// releaseAll empties the kernel's sets, until the next renew.
func (l *ledger) releaseAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.expires.IsZero() {
		for wanted := range l.wanted {
			_ = l.send(release, wanted)
		}
	}
	l.renewing, l.expires = false, time.Time{}
}
