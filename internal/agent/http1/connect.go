package http1

import (
	"net/http"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/agent/tcp"
	"github.com/breakwater-dev/breakwater/internal/header"
)

// connect serves a CONNECT on the proxy port.
func (x *exchange) connect() ending {
	c := x.session
	entry, err := c.entry.Tunnel(x.request.Target)
	if err != nil {
		return x.refuse(http.StatusBadRequest, err)
	}
	x.request.Persistent = false
	to, _ := entry.Route("") // a tunnel always has a destination
	if to.Named() && !to.Spec().TCP && !to.Opaque() && to.Endpoint.Port != 443 {
		// gRPC and some HTTP clients tunnel plain text, which gets request rules.
		x.Accept(nil)
		c.server.Tunnel(c.conn, entry)
	} else {
		tcp.Connection{Caller: c.conn, Handshake: x}.Serve(to)
	}
	return handedOver
}

// Accept implements tcp.Handshake.
func (x *exchange) Accept(marks header.List) {
	head := appendFields([]byte("HTTP/1.1 200 Connection established\r\n"), marks)
	_ = x.session.conn.Write(append(head, "\r\n"...), time.Time{}) // the tunnel will find a broken connection
}

// Refuse implements tcp.Handshake.
func (x *exchange) Refuse(answer *dependency.Answer) { x.writeAnswer(answer) }
