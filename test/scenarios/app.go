package main

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"
)

// patientTimeout is that of callers whose own timeout is no part of the scenario.
const patientTimeout = 5 * time.Second

// app is how a caller makes its calls. It never retries.
type app struct {
	// timeout is when it gives a call up.
	timeout time.Duration
	// threads, unless zero, each make one call at a time. A call that finds none free
	// is lost, or else waits for one as part of its timeout.
	threads        int
	waitsForThread bool
}

// caller makes a call, and returns its status.
type caller func(context.Context, *call) int

// newCaller returns one instance of the app, which has a client for each dependency.
func (a app) newCaller(clients []handler) caller {
	send := func(ctx context.Context, c *call) int { return clients[c.flow.dependency](ctx, c.request) }
	if a.threads == 0 {
		return send
	}
	pool := semaphore.NewWeighted(int64(a.threads))
	takeThread := func(ctx context.Context) bool {
		if a.waitsForThread {
			return pool.Acquire(ctx, 1) == nil
		}
		return pool.TryAcquire(1)
	}
	return func(ctx context.Context, c *call) int {
		if !takeThread(ctx) {
			return noAnswer
		}
		defer pool.Release(1)
		return send(ctx, c)
	}
}
