package dependency

import "github.com/breakwater-dev/breakwater/internal/outcome"

// Messages is how many whole gRPC messages a call has had in each direction.
type Messages struct{ Sent, Received int }

// CountMessages is told the counts whenever a part of a gRPC answer has come. ended
// says that the answer's status came with it.
func (c *Call) CountMessages(messages Messages, ended bool) {
	l := c.answeredBy
	if c.messages.Received == 0 && messages.Received > 0 && !ended {
		l.FirstMessage()
	}
	c.messages = messages
	if op := l.Subject.Operation; op != nil && max(messages.Sent, messages.Received) > 1 {
		op.SawStream()
	}
}

// learnShape notes what a gRPC call that has ended shows of its method.
func (c *Call) learnShape(problem outcome.Result) {
	l := c.answeredBy
	ok := problem.Err == nil && c.Response.Trailers.Get("grpc-status") == "0"
	switch op := l.Subject.Operation; {
	case op == nil:
	case ok && c.messages == Messages{Sent: 1, Received: 1}:
		op.SawUnary(l.Duration())
	case ok, problem.Err != nil && c.messages.Received > 0:
		op.SawStream() // a unary call has its message with its status
	}
}
