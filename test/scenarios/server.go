package main

import (
	"context"
	"math"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// forever is longer than any scenario.
const forever = time.Duration(math.MaxInt64)

// attempt is a request that has reached a dependency.
type attempt struct {
	request
	dependency int
	// at counts from the fault.
	at time.Duration
	// luck is the same for a call's nth attempt, whichever way it came.
	luck *rand.Rand
}

// behaviour answers an attempt with an HTTP status. Its context ends if the attempt is abandoned.
type behaviour func(context.Context, attempt) int

// server starts the behaviour of a play's dependencies. Its context ends with the play.
type server func(context.Context) behaviour

// latency returns how long an attempt's work takes.
type latency func(attempt) time.Duration

func exactly(d time.Duration) latency { return func(attempt) time.Duration { return d } }

// about is from half of d to one and a half times d.
func about(d time.Duration) latency {
	return func(a attempt) time.Duration { return d/2 + time.Duration(a.luck.Int64N(int64(d))) }
}

// succeeds after a time.
func succeeds(takes latency) behaviour {
	return func(ctx context.Context, a attempt) int {
		if !rig.Sleep(ctx, takes(a)) {
			return http.StatusGatewayTimeout
		}
		return http.StatusOK
	}
}

// fails at once.
func fails(status int) behaviour { return func(context.Context, attempt) int { return status } }

var hangs = succeeds(exactly(forever))

// breaks returns a server that takes its usual time, except that from the fault on it
// is broken for the attempts that are struck.
func breaks(usual latency, struck func(attempt) bool, broken behaviour) server {
	return func(context.Context) behaviour {
		return func(ctx context.Context, a attempt) int {
			if a.at >= 0 && struck(a) {
				return broken(ctx, a)
			}
			return succeeds(usual)(ctx, a)
		}
	}
}

func always(attempt) bool { return true }

func never(attempt) bool { return false }

func oneIn(n int) func(attempt) bool { return func(a attempt) bool { return a.luck.IntN(n) == 0 } }

// workerPool is a server whose attempts queue for a worker, first come first served.
type workerPool struct {
	workers int
	takes   latency
	// lost workers are away for lostFor, from the fault on.
	lost    int
	lostFor time.Duration
	// dropsAbandoned takes an attempt out of the queue when its caller leaves.
	dropsAbandoned bool
}

func (p workerPool) start(playing context.Context) behaviour {
	pool := semaphore.NewWeighted(int64(p.workers))
	// occupy queues for a worker, unless ctx ends first, and keeps it for d.
	occupy := func(ctx context.Context, d time.Duration) bool {
		if pool.Acquire(ctx, 1) != nil {
			return false
		}
		defer pool.Release(1)
		return rig.Sleep(playing, d)
	}
	loseWorkers := sync.OnceFunc(func() {
		for range p.lost {
			go occupy(playing, p.lostFor)
		}
	})
	return func(ctx context.Context, a attempt) int {
		if a.at >= 0 {
			loseWorkers()
		}
		if !p.dropsAbandoned {
			ctx = playing
		}
		if !occupy(ctx, p.takes(a)) {
			return http.StatusGatewayTimeout
		}
		return http.StatusOK
	}
}
