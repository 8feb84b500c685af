// Package h2 carries HTTP/2 calls, gRPC among them: h2c from callers, and h2c or
// TLS to dependencies. It relays streams over x/net's framer and HPACK, since a
// net/http server and client in a row cost more than twice as much.
//
// A connection has one goroutine that reads frames into its streams and, while
// there is any, one that writes what has gathered since its last write. A call has one
// goroutine, which moves both directions and never blocks on a socket.
package h2

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/http2"

	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/agent/sock"
)

const (
	// What HTTP/2 starts with, and what the agent leaves as it is.
	initialWindow   = 65535
	initialMaxFrame = 16 << 10
	headerTableSize = 4096

	maxWindow = 1<<31 - 1

	// connectionWindow is never a limit, or a few stalled streams would stop the
	// others. Streams' own windows bound memory.
	connectionWindow = 1 << 30

	// Above dataBacklog unwritten bytes, streams wait to send data. Above
	// maxBacklog, the peer is not read until it reads.
	dataBacklog = 128 << 10
	maxBacklog  = 1 << 20

	// farewell is how long a closing connection may take to write what is left.
	farewell = 5 * time.Second
)

var errClosed = errors.New("closed")

// lostError is the failure of a stream with its whole connection, which it identifies.
type lostError struct {
	error
	connection string
}

func (e lostError) Unwrap() error { return e.error }

// side is what differs between a caller's connection and a dependency's. Its
// methods are called by the reading goroutine, with the connection locked. What needs
// another connection's lock they leave in afterUnlock.
type side interface {
	// head takes a block of fields that is not a stream's trailers, or why it is
	// refused. The stream may not be open.
	head(id uint32, h head, err error)
	goAway(frame *http2.GoAwayFrame)
	pinged(frame *http2.PingFrame)
	settingsChanged()
	// lagging says that a stream of a paired link holds more than maxLag.
	lagging()
	// closed is called last, and with no lock.
	closed()
}

// conn is one HTTP/2 connection, of either side.
type conn struct {
	sock   *sock.Conn
	side   side
	framer *http2.Framer
	// paired says that this is the link which stands for a caller's connection.
	paired bool
	// afterUnlock, unless nil, is what the reading goroutine does before it reads on.
	afterUnlock func()
	// written is closed once nothing more will be.
	written chan struct{}
	// writer is write, bound once so that starting it allocates nothing.
	writer func()

	mu      sync.Mutex // guards the rest, and the streams
	drained sync.Cond  // signalled after each write
	out     *bytes.Buffer
	flushed int64 // bytes that have left out for the socket
	writing bool  // a goroutine is at it
	// greeting holds the agent's first settings until greet sends them. Nothing is written before.
	greeting []http2.Setting
	preface  string // goes before those
	fields   fieldReader
	// tableAsked says that the peer has set a size for HPACK's table, which the next
	// block of fields must answer.
	tableAsked bool

	streams map[uint32]*stream
	// newest is the last stream that either side opened, and lastAccepted the
	// last of the peer's that the agent took on.
	newest, lastAccepted uint32
	// lastReset is the highest stream that the agent has reset, so that frames may be on their way.
	lastReset uint32
	// blocked are the streams that wait for sendWindow or for out to drain.
	blocked []*stream
	// room, unless nil, is closed when a stream may be opened that could not before.
	room chan struct{}

	sendWindow, streamWindow int64 // the latter is what new streams start with
	largestSendWindow        int64 // is taken for the peer's whole window
	maxStreams               uint32
	extendedConnect          bool // the peer takes RFC 8441's CONNECT
	// ownWindow is what the peer's new streams start with. It may go by any up to
	// largestOwnWindow until it has seen the agent's settings.
	ownWindow, largestOwnWindow int64
	unackedSettings             int
	dataSent                    time.Time
	settled                     bool   // the peer's first settings have come
	unacknowledged              uint32 // received, against connectionWindow

	// frames counts those read, and answers those that belonged to a stream.
	frames, answers uint64
	// retired says that no stream will be added. The last to end closes the connection.
	retired bool
	err     error // why it is closed
}

var backlogs = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// newConn returns a connection that greet has yet to start.
func newConn(socket *sock.Conn, side side, greeting ...http2.Setting) *conn {
	c := &conn{
		sock: socket, side: side, greeting: greeting, ownWindow: initialWindow, largestOwnWindow: initialWindow, written: make(chan struct{}),
		streams: map[uint32]*stream{}, sendWindow: initialWindow, streamWindow: initialWindow, maxStreams: maxWindow,
	}
	c.drained.L, c.writer = &c.mu, c.write
	c.fields.init()
	c.framer = http2.NewFramer(backlog{c}, socket)
	c.framer.SetMaxReadFrameSize(initialMaxFrame)
	return c
}

// greet sends the first settings, unless it has, and then whatever has waited for them.
func (c *conn) greet() {
	if c.greeting == nil {
		return
	}
	settings, waiting := c.greeting, c.out
	c.greeting, c.out = nil, nil
	c.backlog().WriteString(c.preface)
	c.writeSettings(settings...)
	_ = c.framer.WriteWindowUpdate(0, connectionWindow-initialWindow)
	if waiting != nil {
		c.backlog().Write(waiting.Bytes())
	}
}

func (c *conn) writeSettings(settings ...http2.Setting) {
	c.unackedSettings++
	_ = c.framer.WriteSettings(settings...)
}

func (c *conn) writeReset(id uint32, code http2.ErrCode) {
	c.greet()
	c.lastReset = max(c.lastReset, id)
	_ = c.framer.WriteRSTStream(id, code)
}

// makeRoom wakes those who wait to open a stream.
func (c *conn) makeRoom() {
	if c.room != nil {
		close(c.room)
		c.room = nil
	}
}

// backlog is the framer's writer. It never fails, so the framer's errors are
// dropped throughout. The connection must be locked.
type backlog struct{ *conn }

func (b backlog) Write(p []byte) (int, error) { return b.backlog().Write(p) }

// backlog returns where to put bytes that are to be written. An idle
// connection holds no such buffer.
func (c *conn) backlog() *bytes.Buffer {
	if c.out == nil {
		c.out = backlogs.Get().(*bytes.Buffer)
		c.flush()
	}
	return c.out
}

func (c *conn) backlogged(limit int) bool { return c.out != nil && c.out.Len() >= limit }

// flush sees to it that the backlog is written.
func (c *conn) flush() {
	if !c.writing && c.greeting == nil {
		c.writing = true
		go c.writer()
	}
}

func (c *conn) write() {
	for more := true; more; {
		runtime.Gosched() // calls that are ready to run share this write
		c.mu.Lock()
		out, closed := c.out, c.err != nil
		if out != nil {
			c.flushed += int64(out.Len())
		}
		c.out = nil
		c.unblock()
		c.drained.Broadcast()
		c.mu.Unlock()

		if out != nil {
			if err := c.sock.Write(out.Bytes(), time.Time{}); err != nil {
				// The reader still takes in what the peer said last.
				c.sock.SetReadDeadline(time.Now().Add(farewell))
			}
			out.Reset()
			if out.Cap() <= 4*dataBacklog {
				backlogs.Put(out)
			}
		}
		if closed {
			c.sock.CloseWrite()
			close(c.written)
			return
		}
		c.mu.Lock()
		more = c.out != nil || c.err != nil || len(c.blocked) > 0 && c.sendWindow > 0
		c.writing = more
		c.mu.Unlock()
	}
}

// unblock wakes the streams that have waited longest, as many as may fill the
// backlog. The writer goes round again for the rest.
func (c *conn) unblock() {
	if c.sendWindow <= 0 {
		return
	}
	woken := c.blocked[:min(len(c.blocked), dataBacklog/initialWindow+1)]
	for _, s := range woken {
		s.blocked = false
		signal(s.wake)
	}
	c.blocked = slices.Delete(c.blocked, 0, len(woken))
}

// retire lets the streams that are open finish, and then closes the connection.
func (c *conn) retire() {
	c.retired = true
	c.makeRoom()
	if len(c.streams) == 0 {
		c.close(errClosed)
	}
}

// stop is retire for those who do not hold the lock.
func (c *conn) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.retire()
}

// close fails the streams that are open. What was sent is still written.
func (c *conn) close(err error) {
	if c.err != nil {
		return
	}
	c.err, c.retired = err, true
	c.greet()
	c.makeRoom()
	for _, s := range c.streams {
		s.fail(lostError{fmt.Errorf("%w: %w", dependency.ErrConnectionLost, err), fmt.Sprintf("%p", c)})
	}
	c.flush()
	c.drained.Broadcast()
	c.sock.InterruptRead()
}

// hangUp ends a connection that is closed and no longer read.
func (c *conn) hangUp() {
	select {
	case <-c.written:
		c.sock.Linger()
	case <-time.After(farewell):
		c.sock.Abort()
	}
}

func signal(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
