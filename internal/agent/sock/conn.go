// Package sock is the agent's view of a TCP connection: a read buffer that
// protocols parse in place, and system calls at their lowest cost.
package sock

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/breakwater-dev/breakwater/internal/sendqueue"
)

// ErrBufferFull means that MaxBuffered bytes are waiting to be discarded.
var ErrBufferFull = errors.New("buffer is full")

// past is a deadline that has gone by.
var past = time.Unix(1, 0)

// Conn is a TCP connection, under TLS or not. One goroutine may read while
// another writes; any may interrupt or close it.
type Conn struct {
	tcp *net.TCPConn
	raw syscall.RawConn
	tls *tls.Conn // nil for plain TCP

	// watchID is zero unless OnHangup was called.
	watchID atomic.Int32
	// liveness is nil unless DetectVanishedPeer was called.
	liveness *time.Timer

	in buffer
	// mayPipe is FillFor's n while that runs, and pipe holds unseen bytes.
	mayPipe int64
	pipe    *pipe
	unseen  int

	// The callbacks for raw are bound once, and pass their arguments and
	// results in these fields, so that no call allocates.
	receive, transmit, peek func(fd uintptr) bool
	readErr                 error
	unwritten, question     []byte
	asking, more            bool
}

// New takes over a connection.
func New(tcp *net.TCPConn) *Conn {
	c := &Conn{tcp: tcp}
	c.raw, _ = tcp.SyscallConn() // fails only for a nil connection
	c.receive, c.transmit = c.tryReceive, c.tryTransmit
	c.peek = func(fd uintptr) bool {
		if !c.tryReceive(fd) {
			c.readErr = syscall.EAGAIN
		}
		return true
	}
	return c
}

// UseTLS has reads and writes go through a session whose handshake on this connection is
// complete. It must come before any other use.
func (c *Conn) UseTLS(secure *tls.Conn) { c.tls = secure }

// Buffered returns the bytes read and not yet discarded. They are valid until
// the next Fill, Discard or Read.
func (c *Conn) Buffered() []byte { return c.in.data[c.in.start:c.in.end] }

// Discard drops the first n buffered bytes.
func (c *Conn) Discard(n int) { c.in.discard(n) }

// Fill waits until it has buffered at least one more byte. It can be called
// again after a timeout.
func (c *Conn) Fill() error {
	if len(c.Buffered()) == MaxBuffered {
		return ErrBufferFull
	}
	if c.tls != nil {
		c.in.bulk = false // a read gives one record, and holds its buffer while it waits
		n, err := c.tls.Read(c.in.space())
		c.in.filled(n)
		if n > 0 {
			return nil // an error will come again
		}
		return err
	}
	if err := c.raw.Read(c.receive); err != nil {
		return err
	}
	return c.readErr
}

// Ask is Write and then Fill, on a connection that was quiet and that nobody else
// writes to. It saves the read that would find nothing yet. Bytes that the peer
// sent unasked may go unnoticed until the read deadline, so that must be near.
//
// It may return with nothing read and no error. A failure to write shows when
// reading, after anything that the peer has said.
func (c *Conn) Ask(p []byte, deadline time.Time) error {
	if c.tls == nil {
		c.question, c.asking = p, true
		err := c.Fill()
		if p, c.question, c.asking = c.question, nil, false; len(p) == 0 {
			return err
		}
	}
	_ = c.Write(p, deadline)
	return nil
}

func (c *Conn) tryReceive(fd uintptr) bool {
	if c.asking { // the poller has been reset, so it will tell of any answer
		c.asking = false
		if n, errno := send(fd, c.question, false); errno == 0 {
			c.question = c.question[n:]
		}
		return len(c.question) > 0
	}
	n, errno, piped := c.tryPipe(fd)
	if !piped {
		n, errno = recv(fd, c.in.space())
		c.in.filled(n)
	}
	switch {
	case errno == syscall.EAGAIN:
		return false
	case errno != 0:
		c.readErr = errno
	case n == 0:
		c.readErr = io.EOF
	default:
		c.readErr = nil
	}
	return true
}

// Read implements io.Reader on top of the buffer.
func (c *Conn) Read(p []byte) (int, error) {
	if len(c.Buffered()) == 0 {
		if err := c.Fill(); err != nil {
			return 0, err
		}
	}
	n := copy(p, c.Buffered())
	c.Discard(n)
	return n, nil
}

// Quiet reports, without waiting, whether the peer has neither sent anything
// nor closed. A connection that is not quiet must not be given a new request.
func (c *Conn) Quiet() bool {
	if len(c.Buffered()) > 0 {
		return false
	}
	if c.tls == nil {
		return c.raw.Read(c.peek) == nil && errors.Is(c.readErr, syscall.EAGAIN)
	}
	// TLS may hold decrypted bytes of its own, which an expired read returns.
	c.InterruptRead()
	defer c.SetReadDeadline(time.Time{})
	var events int16
	return Timeout(c.Fill()) && c.raw.Control(func(fd uintptr) { events = poll(fd, pollIn) }) == nil && events == 0
}

// Write sends all of p. The deadline, unless zero, is set only if the peer is
// not keeping up.
func (c *Conn) Write(p []byte, deadline time.Time) error {
	var w io.Writer = c.tls
	if c.tls == nil {
		c.unwritten = p
		err := c.raw.Write(c.transmit)
		p, c.unwritten = c.unwritten, nil
		if err != nil || len(p) == 0 {
			return err
		}
		w = c.tcp
	}
	if !deadline.IsZero() {
		_ = c.tcp.SetWriteDeadline(deadline) // a closed connection fails below
		defer func() { _ = c.tcp.SetWriteDeadline(time.Time{}) }()
	}
	stalled.Add(1)
	defer stalled.Add(-1)
	_, err := w.Write(p)
	return err
}

// WriteMore is Write for bytes that others follow at once, and may share a packet with.
func (c *Conn) WriteMore(p []byte) error {
	c.more = true
	defer func() { c.more = false }()
	return c.Write(p, time.Time{})
}

// tryTransmit leaves errors for the ordinary write that follows to report.
func (c *Conn) tryTransmit(fd uintptr) bool {
	if n, errno := send(fd, c.unwritten, c.more); errno == 0 {
		c.unwritten = c.unwritten[n:]
	}
	return true
}

// Unacknowledged is sendqueue.Unacknowledged.
func (c *Conn) Unacknowledged() int64 { return sendqueue.Unacknowledged(c.raw) }

// Backlog is sendqueue.Backlog, and implements executor.Upload.
func (c *Conn) Backlog() int64 { return sendqueue.Backlog(c.raw) }

// SetReadDeadline bounds present and future reads. Zero removes the bound.
func (c *Conn) SetReadDeadline(t time.Time) { _ = c.tcp.SetReadDeadline(t) }

// InterruptRead makes reads time out until the next SetReadDeadline.
func (c *Conn) InterruptRead() { c.SetReadDeadline(past) }

// InterruptWrite makes writes fail for good.
func (c *Conn) InterruptWrite() { _ = c.tcp.SetWriteDeadline(past) }

// CloseWrite tells the peer that nothing more will be sent.
func (c *Conn) CloseWrite() {
	if c.tls != nil {
		_ = c.tls.CloseWrite()
	}
	_ = c.tcp.CloseWrite()
}

// Close ends the connection cleanly, and never waits.
func (c *Conn) Close() {
	_ = c.tcp.Close()
	c.stopWatching()
	if c.liveness != nil {
		c.liveness.Stop()
	}
}

// Abort resets the connection, so that the peer cannot take what it has
// received for the whole.
func (c *Conn) Abort() {
	_ = c.tcp.SetLinger(0)
	c.Close()
}

// Linger closes the connection once the peer has stopped sending. Closing with
// bytes unread would reset it, and could destroy an answer that the peer has
// yet to read (RFC 9112, section 9.6).
func (c *Conn) Linger() {
	const silence, limit = 2 * time.Second, 30 * time.Second
	defer c.Close()
	c.CloseWrite()
	for began := time.Now(); time.Since(began) < limit; {
		c.Discard(len(c.Buffered()))
		c.SetReadDeadline(time.Now().Add(silence))
		if c.Fill() != nil {
			return
		}
	}
}

// Timeout reports whether err comes from a deadline or an interruption.
func Timeout(err error) bool { return errors.Is(err, os.ErrDeadlineExceeded) }
