package executor

import (
	"context"
	"math"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/breakwater-dev/breakwater/internal/outcome"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

// rateLimit is a token bucket. The zero value admits every call.
type rateLimit struct {
	on atomic.Bool
	// mu makes one step of looking at the bucket and taking from it, so that a
	// call that is turned away never costs a token.
	mu     sync.Mutex
	config rule.RateLimit
	bucket *rate.Limiter // nil unless on
}

func (r *rateLimit) reconfigure(config rule.RateLimit) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.config = config
	switch {
	case config.PerSecond <= 0:
		r.bucket = nil
	case r.bucket == nil:
		r.bucket = rate.NewLimiter(rate.Limit(config.PerSecond), config.Burst)
	default:
		r.bucket.SetLimit(rate.Limit(config.PerSecond))
		r.bucket.SetBurst(config.Burst)
	}
	r.on.Store(r.bucket != nil)
}

// reserve takes the next turn, if that comes soon enough.
func (r *rateLimit) reserve(deadline Deadline) (turn rate.Reservation, wait time.Duration, err *outcome.Error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.bucket == nil {
		return turn, 0, nil
	}
	now := time.Now()
	wait = time.Duration(min((1-r.bucket.TokensAt(now))/r.config.PerSecond*float64(time.Second), math.MaxInt64/2))
	if wait > r.config.MaxWait || wait > 0 && deadline.Passed(now.Add(wait)) {
		return turn, 0, &outcome.Error{Cause: outcome.RateLimited, Limit: outcome.LimitRate, Value: strconv.FormatFloat(r.config.PerSecond, 'f', -1, 64), RetryAfter: wait}
	}
	return *r.bucket.ReserveN(now, 1), wait, nil
}

// acquire waits for a turn. It looks at ctx only if it has to wait.
func (r *rateLimit) acquire(ctx context.Context, deadline Deadline) (waited bool, err *outcome.Error) {
	turn, wait, err := r.reserve(deadline)
	if err != nil || wait <= 0 {
		return false, err
	}
	select {
	case <-time.After(wait):
		return true, nil
	case <-ctx.Done():
		turn.Cancel()
		return true, outcome.Abandoned(ctx.Err()).Err
	}
}
