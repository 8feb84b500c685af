// Package tcp carries connections whose bytes the agent does not read. The
// connection is the call, and is judged when it is made.
package tcp

import (
	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/agent/sock"
	"github.com/breakwater-dev/breakwater/internal/agent/upstream"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/header"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

// Handshake is how a caller that asked for a tunnel is told of the result.
type Handshake interface {
	Accept(marks header.List)
	Refuse(*dependency.Answer)
}

// Connection is a caller's connection, about to be carried.
type Connection struct {
	Caller *sock.Conn
	Dialer *upstream.Dialer
	// Dialled, unless nil, is a connection to the destination that is already made.
	Dialled *sock.Conn
	// Handshake is nil for a caller that believes it is connected. Such a one
	// learns of a failure by a reset.
	Handshake Handshake
}

// Serve carries the connection to its end, and closes it.
func (c Connection) Serve(to dependency.Destination) {
	x := &exchange{Connection: c, watch: sock.Watch{Conn: c.Caller}}
	x.call.Request = dependency.Request{Kind: dependency.Connection, Connected: c.Dialled != nil}
	to.Serve(&x.watch, &x.call, x)
}

type exchange struct {
	Connection
	call  dependency.Call
	watch sock.Watch
}

func (x *exchange) Attempt(call *executor.Call, to upstream.Endpoint, _ int64) (result outcome.Result) {
	if x.Dialled == nil {
		x.Dialled, result = x.Dialer.Attempt(&x.watch, call, to, "")
	}
	return result
}

func (x *exchange) Replayable() bool { return true }

func (x *exchange) SetAside() { x.dropDialled() }

func (x *exchange) Deliver(call *executor.Call, marks header.List) {
	x.watch.Stop()
	if x.Handshake != nil {
		x.Handshake.Accept(marks)
	}
	Relay(x.Caller, x.Dialled, call, true, x.call.End)
}

func (x *exchange) Answer(answer *dependency.Answer) {
	if x.Handshake == nil {
		x.Abort()
		return
	}
	x.watch.Stop()
	x.Handshake.Refuse(answer)
	x.Caller.Linger()
}

func (x *exchange) Abort() {
	x.watch.Stop()
	x.dropDialled()
	x.Caller.Abort()
}

func (x *exchange) dropDialled() {
	if x.Dialled != nil {
		x.Dialled.Close()
		x.Dialled = nil
	}
}
