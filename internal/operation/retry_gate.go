package operation

import "sync/atomic"

// futileAfter calls in a row that retries did not save show that they do not help.
const futileAfter = 3

// RetryGate stops an operation's retries while they only add load and hold their
// callers. The zero value allows them. It is safe for concurrent use.
//
// A call that fails all its attempts stops retries until some call succeeds, so a
// chain of hops adds load and does not multiply it. If other calls succeed while
// retried ones never do, as when one shard is down, one call at a time may retry.
type RetryGate struct {
	stopped  atomic.Bool
	unsaved  atomic.Int32 // retried calls in a row that failed
	retrying atomic.Int32
}

// Stopped reports whether no call may make another attempt.
func (g *RetryGate) Stopped() bool { return g.stopped.Load() }

// Enter reports whether a call may begin to retry. If so, it must Leave.
func (g *RetryGate) Enter() bool {
	if g.retrying.Add(1) > 1 && g.unsaved.Load() >= futileAfter {
		g.Leave()
		return false
	}
	return true
}

// Leave follows the last attempt of a call that entered.
func (g *RetryGate) Leave() { g.retrying.Add(-1) }

// Exhausted notes a call that was retried, and failed every time.
func (g *RetryGate) Exhausted() {
	g.stopped.Store(true)
	if g.unsaved.Load() < futileAfter {
		g.unsaved.Add(1)
	}
}

// Succeeded notes a successful call, and whether it took a retry.
func (g *RetryGate) Succeeded(retried bool) {
	if g.stopped.Load() { // reading is cheaper, and this is nearly every call
		g.stopped.Store(false)
	}
	if retried {
		g.unsaved.Store(0)
	}
}
