package executor

import "github.com/breakwater-dev/breakwater/internal/outcome"

// Fallback is a way to answer a call that was rejected or has finally failed.
type Fallback string

// The fallbacks, in the order in which they are tried.
const (
	// Failover sends the call to another target.
	Failover Fallback = "failover"
	// Cache repeats the last good answer.
	Cache Fallback = "cache"
	// Queue stores a write, to be delivered later.
	Queue Fallback = "queued"
	// Static gives a fixed answer.
	Static Fallback = "static"
)

// Fallbacks says which fallbacks a call has.
type Fallbacks struct {
	Failover, Cache, Queue, Static bool
	// StaticForWrites lets Static answer more than reads.
	StaticForWrites bool
}

// Fallbacks returns, in the order in which to try them, those of available that
// may answer the call now that Run has returned. There are none unless the call
// was rejected or failed. If there are any, the call has been ended.
//
// A write goes to Failover only if it was never sent, and gets no answer from
// Cache, nor from Static unless that is asked for. Queue is for writes alone, and
// when its turn comes, QueueRefusal has the last word.
func (c *Call) Fallbacks(available Fallbacks) (allowed []Fallback) {
	if c.Mode != Enforce || !c.failed() {
		return nil
	}
	if available.Failover && (c.Read || !c.sent) {
		allowed = append(allowed, Failover)
	}
	if available.Cache && c.Read {
		allowed = append(allowed, Cache)
	}
	if available.Queue && !c.Read {
		allowed = append(allowed, Queue)
	}
	if available.Static && (c.Read || available.StaticForWrites) {
		allowed = append(allowed, Static)
	}
	if allowed != nil {
		c.End(c.result)
	}
	return allowed
}

// SkipSentToFailover is why a write that a failover may have acted on is not
// queued, idempotent or not: the dependency would not know it for a repeat.
const SkipSentToFailover Skip = "sent-to-failover"

// QueueRefusal returns why a later delivery could make the write happen twice,
// or "" if it may be queued.
func (c *Call) QueueRefusal(sentToFailover bool) Skip {
	switch {
	case sentToFailover:
		return SkipSentToFailover
	case c.sent && !c.Idempotent:
		return SkipNotIdempotent
	}
	return ""
}

func (c *Call) failed() bool {
	if c.result.Err != nil {
		return c.result.Err.Cause != outcome.Cancelled
	}
	return c.result.Outcome == outcome.Failure
}
