package h2

import (
	"golang.org/x/net/http2"
)

// This file finds the signs that a dependency is still at work on a stream.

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
