package dependency

import (
	"context"
	"net/netip"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/sock"
	"github.com/breakwater-dev/breakwater/internal/agent/upstream"
	"github.com/breakwater-dev/breakwater/internal/executor"
)

// The methods here serve a call that has been delivered and is now relayed: a connection,
// or a tunnel.

// Draining ends when the agent begins to shut down.
func (c *Call) Draining() context.Context { return c.answer.leg.to.env.Draining }

// NoteHiddenQueries records that the query timeout is off on this connection.
func (c *Call) NoteHiddenQueries() { c.answer.leg.to.note(sawHiddenQueries) }

// DialAgain makes another connection to the address that the call reached, with the same
// TLS. It is not a call.
func (c *Call) DialAgain(addr netip.AddrPort, deadline time.Time) (*sock.Conn, error) {
	to := c.answer.leg.to
	endpoint := upstream.Endpoint{Host: addr.Addr().String(), Port: addr.Port(), TLS: to.Endpoint.TLS}
	return to.env.Dialer.Dial(to.env.Lifetime, deadline, endpoint, "")
}

// Cancellation is what became of the query on a connection that timed out.
type Cancellation struct {
	// Needed says that a query was running, and Sent that the server took a request to cancel it.
	Needed, Sent bool
	// Err is why such a request failed. It is nil if the protocol has none.
	Err error
}

// LogTimeout logs, at a bounded rate, that the connection has timed out. Its caller gets no
// other explanation.
func (c *Call) LogTimeout(deadline executor.Deadline, query Cancellation) {
	d := c.answer.leg.to
	if !d.transitionLogLimit.Allow() {
		return
	}
	log := d.log.With("timeout", string(deadline.Limit), "after", deadline.Length.String())
	switch {
	case !c.answer.leg.Enforced():
		log.Info("a connection would have timed out")
	case !query.Needed:
		log.Info("reset a connection that timed out")
	case query.Sent:
		log.Warn("a query timed out; reset its connection and asked the server to cancel it")
	case query.Err != nil:
		log.Warn("a query timed out; reset its connection, but the server may still run it", "error", query.Err)
	default:
		log.Warn("a query timed out; reset its connection, but the server may still run it")
	}
}
