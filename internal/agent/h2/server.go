package h2

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http2"

	"github.com/breakwater-dev/breakwater/internal/agent/routing"
	"github.com/breakwater-dev/breakwater/internal/agent/sock"
)

// maxCallerStreams bounds what the server allows a caller. It is above any usual bulkhead. A
// stream that was reset counts until its call has ended.
const maxCallerStreams = 4096

// Server serves callers' connections.
type Server struct {
	shared  pool
	workers workerPool
}

// Close closes the shared connections once their calls have ended.
func (s *Server) Close() {
	s.shared.close()
	s.workers.close()
}

// session is a caller's connection.
type session struct {
	*conn
	server *Server
	entry  *routing.Entry
	began  time.Time
	calls  sync.WaitGroup
	// stopConnecting ends connect.
	stopConnecting context.CancelFunc
	redialing      atomic.Bool

	// links are those that no other caller may use. pair is the last of them to have stood
	// for the caller's connection, or nil.
	links pool
	pair  atomic.Pointer[link]
	// callerWindow is the connection's streamWindow, for those who do not hold its lock.
	callerWindow atomic.Int64

	// The connection's lock guards the rest.
	streamLimit uint32    // as the caller was last told
	pings       [][8]byte // that wait for the server
	leaving     bool
}

// job is a new stream with its request's head, or with why that is refused.
type job struct {
	session *session
	// ctx ends when the caller resets the stream.
	ctx    context.Context
	caller *stream
	head   head
	length int64 // of the body, or zero if that is not announced
	err    error
}

// Serve carries the calls of a connection whose preface is buffered, until it
// ends. Once draining is done it accepts no more.
func (s *Server) Serve(draining context.Context, socket *sock.Conn, entry *routing.Entry) {
	socket.Discard(len(http2.ClientPreface))
	c := &session{server: s, entry: entry, began: time.Now(), streamLimit: maxCallerStreams}
	c.links.caller = c
	c.conn = newConn(socket, c, http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: maxCallerStreams})
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	c.stopConnecting = cancel
	if to, _ := entry.Route(""); !entry.Proxied() && !entry.NeedsTLS() && to.NeedsServer() {
		go c.connect(ctx, to) // a gRPC channel is ready once it has settings, so they wait for the server's
	} else {
		c.mu.Lock()
		c.greet()
		c.mu.Unlock()
	}
	defer context.AfterFunc(draining, func() { c.leave(http2.ErrCodeNo, nil) })()
	c.read()
	c.calls.Wait()
}

func (c *session) head(id uint32, h head, err error) {
	known, request := id <= c.newest, len(h.fields) > len(h.regular)
	c.newest = max(c.newest, id)
	switch {
	case id%2 == 0, known && request: // RFC 9113, section 5.1.1
		c.fault(http2.ConnectionError(http2.ErrCodeProtocol))
		return
	case known: // the trailers of a call that has been answered or refused
		return
	case c.retired || len(c.streams) >= maxCallerStreams || c.atStreamLimit():
		c.writeReset(id, http2.ErrCodeRefusedStream)
		return
	}
	c.lastAccepted = id

	w := c.server.workers.take()
	j := job{session: c, caller: c.addStream(id, w.wake), head: h, err: err}
	j.ctx, j.caller.gone = context.WithCancel(context.Background())
	if err == nil {
		j.err = j.caller.beginBody(h)
		j.length = max(j.caller.expected, 0)
	} else {
		j.caller.inBody, j.caller.ended = true, h.ends
	}
	c.calls.Add(1)
	w.jobs <- j
}

// atStreamLimit reports whether the caller has all the streams that it knows it may have.
func (c *session) atStreamLimit() bool {
	if c.unackedSettings > 0 || uint32(len(c.streams)) < c.streamLimit {
		return false
	}
	var open uint32
	for _, s := range c.streams {
		if s.open() {
			open++
		}
	}
	return open >= c.streamLimit
}

// goAway from a caller changes nothing: it closes the connection when it is done.
func (*session) goAway(*http2.GoAwayFrame) {}

func (*session) lagging() {}

func (c *session) closed() {
	c.stopConnecting()
	c.links.close()
}
