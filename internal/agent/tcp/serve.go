// Package tcp carries connections whose bytes the agent does not read. The
// connection is the call, and is judged when it is made.
package tcp

import (
	"context"

	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/agent/sock"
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
	// Dialled, unless nil, is a connection to the destination that is already made.
	Dialled *sock.Conn
	// Handshake is nil for a caller that believes it is connected. Such a one
	// learns of a failure by a reset.
	Handshake Handshake
}

// Serve carries the connection to its end, and closes it.
func (c Connection) Serve(to dependency.Destination) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	c.Caller.OnHangup(func(reset bool) {
		if reset {
			cancel()
		}
	})
	x := &exchange{Connection: c}
	x.call.Request = dependency.Request{Kind: dependency.Connection, Connected: c.Dialled != nil}
	to.Serve(ctx, &x.call, x)
}

// exchange is the dependency.Exchange of a connection, and its dependency.Reply.
type exchange struct {
	Connection
	call    dependency.Call
	attempt *dependency.Attempt
}

func (x *exchange) Send(ctx context.Context, attempt *dependency.Attempt) (dependency.Reply, outcome.Result) {
	var result outcome.Result
	if x.Dialled == nil {
		x.Dialled, result = attempt.Connect(ctx, "")
	}
	if x.Dialled == nil {
		return nil, result
	}
	x.attempt = attempt
	return x, result
}

func (x *exchange) Deliver(marks header.List) {
	if x.Handshake != nil {
		x.Handshake.Accept(marks)
	}
	Relay(x.Caller, x.Dialled, x.attempt.Call(), &x.call)
}

func (x *exchange) Answer(answer *dependency.Answer) {
	if x.Handshake == nil {
		x.Abort()
		return
	}
	x.Handshake.Refuse(answer)
	x.Caller.Linger()
}

func (x *exchange) Abort() {
	x.Close()
	x.Caller.Abort()
}

// SetAside is never called, since a connection that was made is a success.
func (*exchange) SetAside() {}

func (x *exchange) Close() {
	if x.Dialled != nil {
		x.Dialled.Close()
	}
}
