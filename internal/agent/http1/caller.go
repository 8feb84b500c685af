package http1

import (
	"bytes"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/sock"
)

// promptly is how long a call may take before a caller that has finished sending is asked
// whether it is still there.
const promptly = 20 * time.Millisecond

// caller is the caller's end of a session, and what is known of it.
//
// A caller that has gone and one that has only finished sending look alike until something
// is written to them. So it is sent the "H" that every response begins with: the first
// resets the connection, the second waits on.
type caller struct {
	conn *sock.Conn
	// ctx ends when the caller resets the connection. It is the context of each of its calls.
	ctx    context.Context
	cancel context.CancelFunc
	// finished says that the present call's caller has nothing more to send.
	finished atomic.Bool

	mu sync.Mutex // guards the rest
	// reading, unless nil, is the connection whose read is interrupted when there is news.
	reading     *sock.Conn
	interrupted bool
	// began is zero between calls.
	began     time.Time
	answering bool // a head or body is being written
	sentH     bool
	sawFIN    bool
	// left says that the caller finished while it was being answered, which one
	// that only half-closes does not wait for.
	left bool
}

func (c *caller) watch(conn *sock.Conn) {
	c.conn = conn
	c.ctx, c.cancel = context.WithCancel(context.Background())
	conn.OnHangup(c.hungUp)
}

func (c *caller) hungUp(reset bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case reset:
		c.cancel()
		c.interrupt()
	case !c.sawFIN:
		c.sawFIN, c.left = true, c.answering
		c.probeSoon()
	}
}

func (c *caller) beginCall() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.began, c.left = time.Now(), false
	c.finished.Store(false)
	c.probeSoon()
}

func (c *caller) endCall() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.began, c.answering = time.Time{}, false
}

// probeSoon asks a caller that has finished sending whether it is still there, unless the
// call ends promptly.
func (c *caller) probeSoon() {
	began := c.began
	if !c.sawFIN || began.IsZero() {
		return
	}
	time.AfterFunc(time.Until(began.Add(promptly)), func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if !c.began.Equal(began) {
			return
		}
		if !c.answering && !c.sentH {
			c.sentH = c.conn.Write([]byte("H"), time.Now().Add(promptly)) == nil
		}
		// On loopback the reset comes at once. It must be known before the server can answer a half-close.
		if c.conn.WasReset() {
			c.cancel()
		}
		c.finished.Store(true)
		c.interrupt()
	})
}

// readFrom says which connection the session is about to read, or nil. It undoes an
// interruption of the last.
func (c *caller) readFrom(conn *sock.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.interrupted {
		c.interrupted = false
		c.reading.SetReadDeadline(time.Time{})
	}
	c.reading = conn
}

func (c *caller) interrupt() {
	if c.reading != nil {
		c.interrupted = true
		c.reading.InterruptRead()
	}
}

// wake makes the session look up from its read.
func (c *caller) wake() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.interrupt()
}

func (c *caller) hasLeft() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.left
}

// writeHead writes bytes that begin with a response's head. Unless that is
// final, the caller is then between responses again.
func (c *caller) writeHead(p []byte, final bool, deadline time.Time) error {
	c.mu.Lock()
	if c.sentH {
		p = bytes.TrimPrefix(p, []byte("H"))
	}
	c.answering, c.sentH = true, false
	c.mu.Unlock()
	err := c.conn.Write(p, deadline)
	if !final {
		c.mu.Lock()
		c.answering = false
		c.mu.Unlock()
	}
	return err
}
