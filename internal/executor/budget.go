package executor

import (
	"sync"
	"time"

	"github.com/breakwater-dev/breakwater/internal/rule"
	"github.com/breakwater-dev/breakwater/internal/window"
)

// budgetWindow is how far back a budget looks.
const budgetWindow = 10 * time.Second

// budget keeps retries from multiplying the load on a failing dependency. The
// zero value allows none.
type budget struct {
	mu     sync.Mutex
	config rule.Budget
	recent window.Window
}

// reconfigure changes the allowance and keeps the counts.
func (b *budget) reconfigure(config rule.Budget) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.config = config
}

// deposit records a call made at now.
func (b *budget) deposit(now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.recent.Add(now, budgetWindow, window.Counts{Calls: 1})
}

// withdraw pays for a retry at now, if the budget allows one.
func (b *budget) withdraw(now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	recent := b.recent.Add(now, budgetWindow, window.Counts{})
	if recent.Retries >= recent.Calls*b.config.Percent/100+b.config.MinPerSecond*int(budgetWindow/time.Second) {
		return false
	}
	b.recent.Add(now, budgetWindow, window.Counts{Retries: 1})
	return true
}
