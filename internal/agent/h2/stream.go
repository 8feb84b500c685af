package h2

import (
	"errors"
	"strconv"
	"sync/atomic"

	"golang.org/x/net/http2"

	"github.com/breakwater-dev/breakwater/internal/agent/block"
	"github.com/breakwater-dev/breakwater/internal/header"
)

var (
	errMalformed = errors.New("malformed HTTP/2 message")
	errLength    = errors.New("the body's length is not its content-length")
)

// resetError is a RST_STREAM from the peer.
type resetError struct{ code http2.ErrCode }

func (e resetError) Error() string { return "the stream was reset: " + e.code.String() }

// stream is one stream's state, guarded by its connection's lock. The methods
// in this file are the reading goroutine's, and need the lock held.
type stream struct {
	conn *conn
	id   uint32
	// wake tells the call's goroutine of any change. gone, unless nil, is
	// called when the stream fails.
	wake chan struct{}
	gone func()

	// What has arrived and has not been taken.
	heads    []head
	data     block.Chain
	trailers header.List

	inBody   bool
	bodiless bool  // the answer to a HEAD, whatever its content-length
	expected int64 // bytes that content-length still promises, or -1
	ended    bool
	err      error // why nothing more can be sent or will arrive

	window window

	sendWindow int64
	blocked    bool
	sentEnd    bool
	// widened says that the peer has asked for more, so it has not refused the stream.
	widened atomic.Bool
	// dataEnd is where the last DATA frame sent ends, among all the connection's bytes.
	dataEnd int64
	// heard says that a part of a head has come. The call resets it.
	heard atomic.Bool

	// Room for the usual one head and one block, so that they need none of their own.
	oneHead  [1]head
	oneBlock [1][]byte
}

func (c *conn) addStream(id uint32, wake chan struct{}) *stream {
	s := &stream{conn: c, id: id, wake: wake, expected: -1, window: window{granted: c.ownWindow, paired: c.paired}, sendWindow: c.streamWindow}
	s.heads, s.data = s.oneHead[:0], s.oneBlock[:0]
	c.streams[id] = s
	return s
}

// beginBody follows a message's last head.
func (s *stream) beginBody(h head) error {
	s.inBody = true
	if length := h.regular.Get("content-length"); length != "" && !s.bodiless {
		n, err := strconv.ParseUint(length, 10, 63)
		s.expected = int64(n)
		if err != nil || h.ends && n > 0 {
			return errLength
		}
	}
	s.ended = h.ends
	return nil
}

func (s *stream) takeData(data []byte, padding int, ends bool) {
	s.window.receive(len(data), padding)
	switch {
	case s.ended:
		s.reject(http2.ErrCodeStreamClosed, errMalformed)
	case !s.inBody:
		s.reject(http2.ErrCodeProtocol, errMalformed)
	case len(data)+padding > 0 && s.window.granted < s.conn.ownWindow-s.conn.largestOwnWindow:
		s.reject(http2.ErrCodeFlowControl, errMalformed)
	case s.expected >= 0 && int64(len(data)) > s.expected:
		s.reject(http2.ErrCodeProtocol, errLength)
	default:
		if s.expected >= 0 {
			s.expected -= int64(len(data))
		}
		s.data.Append(data)
		if ends {
			s.end()
		}
		signal(s.wake)
	}
}

func (s *stream) takeTrailers(h head, err error) {
	switch {
	case s.err != nil:
		if s.id > s.conn.lastReset {
			s.conn.writeReset(s.id, http2.ErrCodeStreamClosed)
		}
	case s.ended:
		s.reject(http2.ErrCodeStreamClosed, errMalformed)
	case err != nil:
		s.reject(http2.ErrCodeProtocol, err)
	case !h.ends || len(h.fields) != len(h.regular):
		s.reject(http2.ErrCodeProtocol, errMalformed)
	default:
		s.trailers = h.fields
		s.end()
		signal(s.wake)
	}
}

func (s *stream) end() {
	if s.expected > 0 {
		s.reject(http2.ErrCodeProtocol, errLength)
	} else {
		s.ended = true
	}
}

// open reports whether the stream counts against its connection's limit.
func (s *stream) open() bool { return s.err == nil && (!s.ended || !s.sentEnd) }

// credit lets the peer send more, once so many bytes have gone on to a stream that has that room left.
func (s *stream) credit(passed int, room int64) {
	if s.ended || s.err != nil {
		return
	}
	if increment := s.window.follow(int64(passed), room); increment > 0 {
		_ = s.conn.framer.WriteWindowUpdate(s.id, uint32(increment))
	}
}

// reject resets the stream.
func (s *stream) reject(code http2.ErrCode, why error) {
	if s.err == nil {
		s.conn.writeReset(s.id, code)
		s.fail(why)
	}
}

func (s *stream) fail(err error) {
	if s.err != nil {
		return
	}
	s.err = err
	if s.gone != nil {
		s.gone()
	}
	signal(s.wake)
}
