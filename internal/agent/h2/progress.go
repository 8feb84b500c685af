package h2

import (
	"time"

	"golang.org/x/net/http2"

	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

// This file finds the signs that a dependency is still at work on a stream.

// beginWait begins a wait for the stream s.
func (x *exchange) beginWait(call *executor.Call, phase executor.Phase, s *stream, now time.Time) executor.Wait {
	wait := call.Wait(phase, now)
	if !x.head.ends {
		wait.Sending(s)
	}
	return wait
}

// checkWait is Wait.Check after a turn in which a body moved, or not.
func (x *exchange) checkWait(wait *executor.Wait, moved bool, now time.Time) (deadline, wake executor.Deadline) {
	if moved {
		wait.Moved(now)
	}
	if x.request.done {
		wait.Sent(now, x.uploaded)
	}
	return wait.Check(now)
}

// expired is the result of a wait that reached its deadline.
func (x *exchange) expired(deadline executor.Deadline) outcome.Result {
	// A gRPC stream may rightly stay open until its own deadline, and wait for an answer.
	owesBody := !x.request.done && !x.request.stalled() && deadline.Limit != outcome.LimitCaller
	if owesBody || x.body.stalled() {
		return deadline.ExpiredByCaller()
	}
	return deadline.Expired()
}

// Backlog implements executor.Upload. It adds up the stream's bytes that the socket
// still holds, and those that the server has not returned to either window.
//
// Once a request has ended, many servers return only the connection's window. That is
// shared, so it counts only when less of it is out than this stream could be holding.
func (s *stream) Backlog() int64 {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	inSocket := max(0, s.dataEnd-(c.flushed-c.sock.Unacknowledged()))
	inWindow := c.streamWindow - s.sendWindow
	return inSocket + inWindow + min(inWindow, c.largestSendWindow-c.sendWindow)
}

// awaitFields buffers a HEADERS or CONTINUATION frame that arrives in pieces, and
// tells its stream of each. It leaves errors for the framer to meet.
func (c *conn) awaitFields(fh http2.FrameHeader) {
	for len(c.sock.Buffered()) < int(fh.Length) {
		c.mu.Lock()
		c.streams[fh.StreamID].hear()
		c.mu.Unlock()
		if c.sock.Fill() != nil {
			return
		}
	}
}

// hear tells the call that a part of a head has come. The stream may be nil, and its
// connection must be locked.
func (s *stream) hear() {
	if s != nil {
		s.heard.Store(true)
		signal(s.wake)
	}
}
