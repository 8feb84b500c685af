// Package http1 carries HTTP/1.x calls. It forwards the bytes of each message
// as they came, and reads just enough of them to know where messages end.
//
// One goroutine serves a caller's connection and does all the work of a call. A second
// joins it only to send a body that did not arrive with its head.
package http1

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/agent/routing"
	"github.com/breakwater-dev/breakwater/internal/agent/sock"
	"github.com/breakwater-dev/breakwater/internal/agent/tcp"
	"github.com/breakwater-dev/breakwater/internal/header"
	"github.com/breakwater-dev/breakwater/internal/wire"
)

// Server serves callers' connections.
type Server struct {
	// Tunnel takes over a connection after its CONNECT was accepted.
	Tunnel func(*sock.Conn, *routing.Entry)

	pool pool
}

// Close closes the pooled connections.
func (s *Server) Close() { s.pool.close() }

// session is a caller's connection.
type session struct {
	caller
	server   *Server
	entry    *routing.Entry
	draining context.Context
	opened   time.Time
	// links are its idle connections to dependencies, which no other caller may use. The
	// one that has been idle longest comes first.
	links []*link
	// unpaired says that the connection which stood for the caller's has been closed.
	unpaired bool
	// authenticated is set once the caller has used a scheme that
	// authenticates the connection and not the request.
	authenticated bool
	// served is set once a request has been carried by itself.
	served bool
}

// ending is what becomes of a caller's connection after a call.
type ending uint8

const (
	keepOpen ending = iota
	closeNow
	// closeLingering is for a caller that may still be sending.
	closeLingering
	// handedOver means that the connection is no longer the session's.
	handedOver
)

// Serve carries requests until the connection ends. Once draining is done, it
// closes the connection as soon as no call is under way. dialled, unless nil,
// is a connection already made to where the caller was going.
func (s *Server) Serve(draining context.Context, conn *sock.Conn, entry *routing.Entry, dialled *sock.Conn) {
	c := &session{server: s, entry: entry, draining: draining, opened: time.Now()}
	c.watch(conn)
	defer c.cancel()
	if dialled != nil {
		to, _ := entry.Route("")
		c.links = []*link{newLink(dialled, to.Endpoint)}
	}
	defer context.AfterFunc(draining, c.wake)()

	end := keepOpen
	for end == keepOpen && c.awaitRequest() {
		end = c.serveRequest()
	}
	for _, l := range c.links {
		l.Close()
	}
	switch end {
	case keepOpen, closeNow:
		conn.Close()
	case closeLingering:
		conn.Linger()
	case handedOver:
	}
}

// awaitRequest reports whether a request has begun.
func (c *session) awaitRequest() bool {
	for {
		// Some clients send an empty line after a body (RFC 9112, section 2.2).
		buffered := c.conn.Buffered()
		request := bytes.TrimLeft(buffered, "\r\n")
		c.conn.Discard(len(buffered) - len(request))
		if len(request) > 0 {
			return true
		}
		c.conn.EndBulk()
		if !c.idle() {
			return false
		}
	}
}

// idle waits for the caller's next bytes, and reports false if its connection is to close.
func (c *session) idle() bool {
	c.readFrom(c.conn)
	if c.draining.Err() == nil && !c.closeHungUp() {
		err := c.conn.Fill()
		c.readFrom(nil)
		return err == nil || sock.Timeout(err)
	}
	c.readFrom(nil)
	// A request that has crossed the close is still served.
	return !c.conn.Quiet() && len(c.conn.Buffered()) > 0
}

func (c *session) serveRequest() ending {
	length, err := c.readHead()
	if err != nil && !errors.Is(err, header.ErrTooLarge) {
		return closeNow
	}
	x := exchanges.Get().(*exchange)
	x.session = c
	defer x.recycle()
	if err != nil {
		return x.refuse(http.StatusRequestHeaderFieldsTooLarge, err)
	}
	if err := x.request.Parse(string(c.conn.Buffered()[:length])); err != nil {
		return x.refuse(http.StatusBadRequest, err)
	}
	if c.entry.Proxied() && x.request.Method == http.MethodConnect {
		c.conn.Discard(length)
		return x.connect()
	}
	to, err := x.route()
	if err != nil {
		return x.refuse(http.StatusBadRequest, err)
	}
	if !to.Named() && to.Captured && !c.served {
		return c.relay(to)
	}
	c.served = true
	c.conn.Discard(length)
	return x.serve(to)
}

// readHead buffers a whole head and returns its length.
func (c *session) readHead() (int, error) {
	for searched := 0; ; {
		if length := wire.HeadLength(c.conn.Buffered(), searched); length > 0 {
			return length, nil
		}
		searched = len(c.conn.Buffered())
		if err := c.conn.Fill(); errors.Is(err, sock.ErrBufferFull) {
			return 0, header.ErrTooLarge
		} else if err != nil {
			return 0, err
		}
	}
}

// relay hands the rest of the connection over, unread and with no rules.
func (c *session) relay(to dependency.Destination) ending {
	rest := tcp.Connection{Caller: c.conn}
	if len(c.links) == 1 && c.links[0].to == to.Endpoint {
		rest.Dialled, c.links = c.links[0].Conn, nil
	}
	rest.Serve(c.entry.Unnamed(to))
	return handedOver
}

// refuse answers a request that cannot be carried, whose head is still
// buffered. Where no rule is enforced, judging it is left to the dependency.
func (x *exchange) refuse(status int, cause error) ending {
	c := x.session
	to, err := c.entry.Route(x.request.Fields.Get("host"))
	if err == nil && !c.entry.Proxied() && !c.entry.NeedsTLS() && !to.Enforced() && to.Endpoint.Authority == "" {
		return c.relay(to)
	}
	return x.badRequest(status, cause)
}
