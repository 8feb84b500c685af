// Package ingress finds out what a new connection speaks, and hands it to the
// code for that protocol. What is not HTTP is carried as TCP, so a wrong guess
// in a policy costs some rules and never the traffic.
package ingress

import (
	"context"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/agent/h2"
	"github.com/breakwater-dev/breakwater/internal/agent/http1"
	"github.com/breakwater-dev/breakwater/internal/agent/routing"
	"github.com/breakwater-dev/breakwater/internal/agent/sock"
	"github.com/breakwater-dev/breakwater/internal/agent/tcp"
	"github.com/breakwater-dev/breakwater/internal/agent/upstream"
	"github.com/breakwater-dev/breakwater/internal/wire"
)

// Handler serves callers' connections.
type Handler struct {
	draining context.Context
	dialer   *upstream.Dialer
	http1    *http1.Server
	http2    *h2.Server
}

// NewHandler returns a handler that, once draining is done, closes each
// connection as soon as it has no call under way.
func NewHandler(draining context.Context, dialer *upstream.Dialer) *Handler {
	h := &Handler{draining: draining, dialer: dialer, http2: new(h2.Server)}
	h.http1 = &http1.Server{Tunnel: h.Serve}
	return h
}

// Close closes the pooled connections to dependencies.
func (h *Handler) Close() {
	h.http1.Close()
	h.http2.Close()
}

// Serve carries a connection to its end, and closes it.
func (h *Handler) Serve(conn *sock.Conn, entry *routing.Entry) {
	to, _ := entry.Route("") // an error means that the entry is proxied
	raw := tcp.Connection{Caller: conn}
	if !entry.Proxied() && !entry.NeedsTLS() && (to.ServerFirst() || !entry.Shared() && unread(to)) {
		raw.Serve(to)
		return
	}

	// A dependency that has carried requests, or that the agent speaks TLS to, waits for one.
	expectHTTP := entry.Proxied() || to.Endpoint.TLS != nil || !entry.Shared() && to.SpeaksHTTP()
	var ok bool
	if raw.Dialled, ok = h.awaitFirstWord(conn, to.Endpoint, expectHTTP); !ok {
		return
	}
	if raw.Dialled != nil && beginsHTTP2(raw.Dialled.Buffered()) {
		// gRPC servers send their settings unasked. That is no greeting: the caller is only slow.
		raw.Dialled.Close()
		expectHTTP = true
		if raw.Dialled, ok = h.awaitFirstWord(conn, to.Endpoint, expectHTTP); !ok {
			return
		}
	}
	if raw.Dialled != nil && len(raw.Dialled.Buffered()) > 0 {
		if !wire.MayBeResponse(raw.Dialled.Buffered()) { // as "408 Request Timeout" would be
			to.NoteServerFirst()
		}
		raw.Serve(to)
		return
	}

	protocol := sniff(conn, expectHTTP)
	switch {
	case entry.Proxied():
		if protocol != protocolHTTP2 {
			protocol = protocolHTTP1 // whose parser words the error
		}
	case protocol == protocolTLS && entry.Shared():
		to, _ = entry.Route(serverName(conn))
	case to.Spec().TCP && !entry.NeedsTLS():
		protocol = protocolOther
	}
	conn.SetReadDeadline(time.Time{})
	switch protocol {
	case protocolHTTP1:
		h.http1.Serve(h.draining, conn, entry, raw.Dialled)
	case protocolHTTP2:
		if raw.Dialled != nil {
			raw.Dialled.Close()
		}
		h.http2.Serve(h.draining, conn, entry)
	default:
		raw.Serve(to)
	}
}

// unread reports whether the agent has no reason to look at a connection's bytes.
func unread(to dependency.Destination) bool {
	if to.Named() {
		return to.Spec().TCP
	}
	return to.Endpoint.Authority == ""
}
