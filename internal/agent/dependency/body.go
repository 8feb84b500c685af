package dependency

import (
	"errors"
	"net/http"
	"time"
)

// This file decides how much of a request's body is kept, and for how long.

const (
	// maxHedgedBody is the largest body that a hedge copies.
	maxHedgedBody = 64 << 10
	// keptForRefusal is kept of any HTTP/2 request until the server reads it, since the
	// server may yet refuse the stream.
	keptForRefusal = 64 << 10
	// collectTimeout is how long a body that is being collected may be silent.
	collectTimeout = 10 * time.Second
)

// The errors of collect after which the caller can still be answered.
var (
	errBodyTooLarge = errors.New("the body is too large to keep")
	// ErrBodyStalled is what BodyReader.ReadBody returns at its deadline.
	ErrBodyStalled = errors.New("the body has stopped coming")
)

// BodyReader is an Exchange that can read its request's body while no attempt sends it.
// Only such a request can be hedged or stored.
type BodyReader interface {
	// ReadBody adds more of the body to Call.Body, and waits for that until the deadline.
	ReadBody(deadline time.Time) error
	// Continue sends the caller a 100 Continue.
	Continue(deadline time.Time) error
	// AppendContent appends what Call.Body holds, less any framing.
	AppendContent([]byte) []byte
}

// keepBody sets what is kept of the body that the attempt is about to send.
func (l *leg) keepBody(a *Attempt) {
	c, rules := l.call, &l.route.Rules
	c.replayLimit = 0
	if l.MayRetry() || l.route.failover != nil {
		c.replayLimit = rules.Retry.MaxBodyBytes
	}
	if queue := rules.Fallback.Queue; queue != nil && l.Enforced() && l.Idempotent {
		c.replayLimit = max(c.replayLimit, queue.MaxBodyBytes)
	}
	limit := c.replayLimit
	if a.Raced() {
		limit = max(limit, maxHedgedBody)
	}
	c.bodyWanted = (l.Idempotent || l.Read) && c.Request.Length <= limit
	if c.Request.HTTP2 {
		limit = max(limit, keptForRefusal)
	}
	c.Body.Limit(limit)
}

// ReleaseBody frees what is kept of the body, unless a later attempt may send it. Call it
// when the server can no longer refuse the request, and no kept piece is still to be sent.
func (c *Call) ReleaseBody() {
	if !c.bodyWanted {
		c.Body.Drop()
	}
}

// Replayable implements executor.Work.
func (l *leg) Replayable() bool {
	c := l.call
	return c.Body.Hold() && (!l.Sent() || c.Body.Size() <= c.replayLimit)
}

// collect reads the rest of the body after the last attempt, whose answer may yet be delivered.
func (c *Call) collect(reader BodyReader, limit int64) error {
	if c.Request.Length > limit || !c.Body.Hold() {
		return errBodyTooLarge
	}
	c.answer.setAside()
	c.Body.Limit(limit)
	if !c.Body.Ended() && c.Request.Expect && c.interim(http.StatusContinue) {
		if err := reader.Continue(time.Now().Add(collectTimeout)); err != nil {
			return err
		}
	}
	for c.Body.Size() <= limit && !c.Body.Lost() {
		if c.Body.Ended() {
			return nil
		}
		if err := reader.ReadBody(time.Now().Add(collectTimeout)); err != nil {
			return err
		}
	}
	return errBodyTooLarge
}
