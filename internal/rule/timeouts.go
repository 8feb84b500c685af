package rule

import (
	"math"
	"time"
)

// The built-in timeouts.
const (
	DefaultConnectTimeout  = 2 * time.Second
	DefaultResponseTimeout = 10 * time.Second
	DefaultTotalTimeout    = 15 * time.Second
	DefaultIdleTimeout     = 5 * time.Minute
)

// Timeouts bound a call.
type Timeouts struct {
	// Connect bounds each attempt's dialling and handshake.
	Connect time.Duration `json:"connect,omitempty" explain:",always"`
	// Response bounds the dependency's silence while an attempt waits for its answer to begin.
	Response time.Duration `json:"response,omitempty" explain:",always"`
	// Total covers queueing, attempts and backoff. It stands still while a
	// body is under way, unless TotalIncludesBodies.
	Total               time.Duration `json:"total,omitempty" explain:",always"`
	TotalIncludesBodies bool          `json:"totalIncludesBodies,omitempty" explain:"-"`
	// Idle bounds silence in a body. Its built-in value spares a response of unknown
	// length, which may be a stream.
	Idle time.Duration `json:"idle,omitempty" explain:",always"`
	// StreamIdle replaces Idle in an established stream, which has no other limit.
	StreamIdle time.Duration `json:"streamIdle,omitempty" explain:"-"`
}

// DefaultTimeouts returns the built-in values.
func DefaultTimeouts() Timeouts {
	return Timeouts{Connect: DefaultConnectTimeout, Response: DefaultResponseTimeout, Total: DefaultTotalTimeout, Idle: DefaultIdleTimeout}
}

// Fitted keeps a timeout that nobody wrote from cutting short one that somebody did:
// whoever writes a Response or a Total of a minute expects a call of 50 s to succeed.
// written has the values of t that were written, and zero for the rest.
func (t Timeouts) Fitted(written Timeouts) Timeouts {
	switch {
	case t.Total == 0:
	case written.Total == 0 && max(written.Response, written.Connect) >= t.Total:
		t.Total = t.Connect + min(t.Response, math.MaxInt64-t.Connect)
	case written.Total > DefaultTotalTimeout && written.Response == 0 && t.Response == DefaultResponseTimeout:
		t.Response = 0
	}
	return t
}

// Validate names the values that cannot be run.
func (t Timeouts) Validate() error {
	return Require(min(t.Connect, t.Response, t.Total, t.Idle, t.StreamIdle) >= 0, "timeouts: must not be negative")
}
