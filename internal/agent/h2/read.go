package h2

import (
	"errors"
	"fmt"
	"io"
	"runtime"

	"golang.org/x/net/http2"
)

// yieldEvery is how many frames are read before calls get a turn. Without it, a
// flood of streams that are reset at once would all be in memory together.
const yieldEvery = 128

// read takes in frames until the connection is closed, and then hangs up.
func (c *conn) read() {
	defer c.hangUp()
	defer c.side.closed()
	for n := 1; c.readFrame(); n++ {
		if n%yieldEvery == 0 {
			runtime.Gosched()
		}
	}
}

// readFrame reports whether the connection is still open.
func (c *conn) readFrame() bool {
	fh, err := c.framer.ReadFrameHeader()
	if err == nil && !c.settled && fh.Type != http2.FrameSettings {
		err = http2.ConnectionError(http2.ErrCodeProtocol) // RFC 9113, section 3.4
	}
	if err == nil && fh.Type == http2.FrameData && fh.StreamID != 0 && !fh.Flags.Has(http2.FlagDataPadded) {
		return c.readData(fh)
	}
	if err == nil && (fh.Type == http2.FrameHeaders || fh.Type == http2.FrameContinuation) {
		c.awaitFields(fh)
	}
	var frame http2.Frame
	if err == nil {
		frame, err = c.framer.ReadFrameForHeader(fh)
	}
	return c.handle(err, func() error { return c.take(frame) })
}

// readData takes a frame's payload from the socket's buffer, in the pieces in
// which it arrives. The framer would copy it first.
func (c *conn) readData(fh http2.FrameHeader) bool {
	for left := int(fh.Length); ; {
		var err error
		if left > 0 && len(c.sock.Buffered()) == 0 {
			err = c.sock.Fill()
		}
		piece := c.sock.Buffered()
		piece = piece[:min(left, len(piece))]
		left -= len(piece)
		open := c.handle(err, func() error {
			return c.takeData(fh.StreamID, piece, 0, left == 0 && fh.Flags.Has(http2.FlagDataEndStream))
		})
		if c.sock.Discard(len(piece)); left == 0 || !open {
			return open
		}
	}
}

// handle calls take with the lock held, unless reading failed with err. It
// reports whether the connection is still open.
func (c *conn) handle(err error, take func() error) bool {
	c.mu.Lock()
	if err == nil && c.err == nil {
		c.frames++
		err = take()
	}
	if err != nil {
		c.fault(err)
	}
	for c.backlogged(maxBacklog) && c.err == nil {
		c.drained.Wait()
	}
	open, next := c.err == nil, c.afterUnlock
	c.afterUnlock = nil
	c.mu.Unlock()
	if next != nil {
		next()
	}
	return open
}

// fault ends the stream or the connection that err concerns (RFC 9113, section 5.4).
func (c *conn) fault(err error) {
	if bad, ok := errors.AsType[http2.StreamError](err); ok {
		if s := c.streams[bad.StreamID]; s != nil {
			s.reject(bad.Code, errMalformed) // bad itself may quote a field
		} else {
			c.newest = max(c.newest, bad.StreamID)
			c.writeReset(bad.StreamID, bad.Code)
		}
		return
	}
	code, protocol := errors.AsType[http2.ConnectionError](err)
	if errors.Is(err, http2.ErrFrameTooLarge) {
		code, protocol = http2.ConnectionError(http2.ErrCodeFrameSize), true
	}
	switch {
	case protocol:
		_ = c.framer.WriteGoAway(c.lastAccepted, http2.ErrCode(code), nil)
		err = fmt.Errorf("invalid HTTP/2: %w", err)
	case errors.Is(err, io.EOF):
		err = errClosed
	}
	c.close(err)
}

func (c *conn) take(frame http2.Frame) error {
	switch frame := frame.(type) {
	case *http2.HeadersFrame:
		c.fields.ends = frame.StreamEnded()
		if frame.Priority.StreamDep == frame.StreamID { // RFC 7540, section 5.3.1
			c.fields.err = errMalformed
		}
		return c.takeFields(frame.StreamID, frame.HeaderBlockFragment(), frame.HeadersEnded())
	case *http2.ContinuationFrame:
		return c.takeFields(frame.StreamID, frame.HeaderBlockFragment(), frame.HeadersEnded())
	case *http2.DataFrame:
		return c.takeData(frame.StreamID, frame.Data(), int(frame.Length)-len(frame.Data()), frame.StreamEnded())
	case *http2.RSTStreamFrame:
		if s := c.streams[frame.StreamID]; s != nil {
			s.fail(resetError{frame.ErrCode})
		}
		return c.checkOpened(frame.StreamID)
	case *http2.PriorityFrame:
		if frame.StreamDep == frame.StreamID {
			return http2.StreamError{StreamID: frame.StreamID, Code: http2.ErrCodeProtocol}
		}
	case *http2.WindowUpdateFrame:
		return c.takeWindow(c.streams[frame.StreamID], frame)
	case *http2.SettingsFrame:
		return c.takeSettings(frame)
	case *http2.PingFrame:
		c.side.pinged(frame)
	case *http2.GoAwayFrame:
		c.side.goAway(frame)
	case *http2.PushPromiseFrame:
		return http2.ConnectionError(http2.ErrCodeProtocol)
	}
	return nil
}

// checkOpened refuses a frame for a stream that is still idle (RFC 9113, section 5.1). Servers
// open no stream here, so all have odd numbers.
func (c *conn) checkOpened(id uint32) error {
	if id > c.newest || id%2 == 0 {
		return http2.ConnectionError(http2.ErrCodeProtocol)
	}
	return nil
}

func (c *conn) takeFields(id uint32, fragment []byte, last bool) error {
	if err := c.fields.read(fragment, last); err != nil || !last {
		c.streams[id].hear()
		return err
	}
	c.answers++
	h, err := c.fields.finish()
	if s := c.streams[id]; s != nil && s.inBody {
		s.takeTrailers(h, err)
	} else {
		c.side.head(id, h, err)
	}
	return nil
}

func (c *conn) takeData(id uint32, data []byte, padding int, ends bool) error {
	c.answers++
	c.unacknowledged += uint32(len(data) + padding)
	if c.unacknowledged >= connectionWindow/2 {
		_ = c.framer.WriteWindowUpdate(0, c.unacknowledged)
		c.unacknowledged = 0
	}
	s := c.streams[id]
	switch {
	case s != nil && s.err == nil:
		s.takeData(data, padding, ends)
		if c.paired && s.window.held > maxLag {
			c.side.lagging()
		}
	case c.checkOpened(id) != nil:
		return c.checkOpened(id)
	case id > c.lastReset:
		c.writeReset(id, http2.ErrCodeStreamClosed)
	}
	return nil
}

func (c *conn) takeWindow(s *stream, frame *http2.WindowUpdateFrame) error {
	switch {
	case frame.StreamID == 0:
		c.sendWindow += int64(frame.Increment)
		c.largestSendWindow = max(c.largestSendWindow, c.sendWindow)
		if c.sendWindow > maxWindow {
			return http2.ConnectionError(http2.ErrCodeFlowControl)
		}
		if len(c.blocked) > 0 {
			c.flush()
		}
	case s != nil:
		s.sendWindow += int64(frame.Increment)
		s.widened.Store(true)
		signal(s.wake)
		if s.sendWindow > maxWindow {
			s.reject(http2.ErrCodeFlowControl, errMalformed)
		}
	default:
		return c.checkOpened(frame.StreamID)
	}
	return nil
}

func (c *conn) takeSettings(frame *http2.SettingsFrame) error {
	if frame.IsAck() {
		c.unackedSettings--
		return nil
	}
	window := c.streamWindow
	err := frame.ForeachSetting(func(setting http2.Setting) error {
		switch setting.ID {
		case http2.SettingHeaderTableSize:
			c.tableAsked = true
		case http2.SettingMaxConcurrentStreams:
			c.maxStreams = setting.Val
			c.makeRoom()
		case http2.SettingEnableConnectProtocol:
			c.extendedConnect = setting.Val == 1
		case http2.SettingInitialWindowSize:
			window = int64(setting.Val)
		default:
		}
		return setting.Valid()
	})
	if err != nil {
		return err
	}
	for _, s := range c.streams {
		s.sendWindow += window - c.streamWindow
		if s.sendWindow > maxWindow {
			return http2.ConnectionError(http2.ErrCodeFlowControl)
		}
		signal(s.wake)
	}
	c.streamWindow, c.settled = window, true
	c.side.settingsChanged()
	return c.framer.WriteSettingsAck()
}
