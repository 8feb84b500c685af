package executor

import (
	"math"
	"testing"
	"time"

	"github.com/breakwater-dev/breakwater/internal/rule"
)

func TestDelaysGrowToTheirCapWithJitterOnTop(t *testing.T) {
	config := rule.DefaultRetry()
	for n, base := range map[int]time.Duration{0: 100 * time.Millisecond, 1: 200 * time.Millisecond, 5: 3200 * time.Millisecond, 6: 5 * time.Second, 5000: 5 * time.Second} {
		least, most := time.Duration(math.MaxInt64), time.Duration(0)
		for range 1000 {
			delay := config.Delay(n)
			least, most = min(least, delay), max(most, delay)
		}
		if least < base || least > base*11/10 || most < base*14/10 || most > base*3/2 {
			t.Errorf("retry %d: delays span %v to %v, want %v to %v", n, least, most, base, base*3/2)
		}
	}
}

func TestABudgetAllowsItsShareAndItsMinimum(t *testing.T) {
	var budget budget
	budget.reconfigure(rule.Budget{Percent: 20, MinPerSecond: 2})
	now := time.Now()
	drain := func() (retries int) {
		for retries < 1000 && budget.withdraw(now) {
			retries++
		}
		return retries
	}
	for _, step := range []struct {
		pause          time.Duration
		calls, retries int
	}{{0, 0, 20}, {0, 100, 20}, {5 * time.Second, 0, 0}, {0, 10, 2}, {5 * time.Second, 0, 20}} {
		now = now.Add(step.pause)
		for range step.calls {
			budget.deposit(now)
		}
		if got := drain(); got != step.retries {
			t.Fatalf("at %+v: allowed %d retries", step, got)
		}
	}
}
