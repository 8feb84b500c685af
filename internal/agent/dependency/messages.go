package dependency

import "github.com/breakwater-dev/breakwater/internal/outcome"

// Messages is how many whole gRPC messages a call has had in each direction.
type Messages struct{ Sent, Received int }

// CountSent is told how many messages the caller has sent, whenever more of them has come.
func (c *Call) CountSent(messages int) {
	c.messages.Sent = messages
	c.primary.noteCounts(c.messages)
}

// CountReceived is CountSent for the answer. ended says that its status came too.
func (c *Call) CountReceived(messages int, ended bool) {
	if c.messages.Received == 0 && messages > 0 && !ended {
		c.answer.FirstMessage()
		c.answer.history.note(c.answer.leg.Result())
	}
	c.messages.Received = messages
	c.answer.leg.noteCounts(c.messages)
}

func (l *leg) noteCounts(messages Messages) {
	if op := l.Subject.Operation; op != nil && max(messages.Sent, messages.Received) > 1 {
		op.SawStream()
	}
}

// learnShape notes what a gRPC call that has ended shows of its method.
func (c *Call) learnShape(problem outcome.Result) {
	l := c.answer.leg
	ok := problem.Err == nil && c.answer.Response.Trailers.Get("grpc-status") == "0"
	switch op := l.Subject.Operation; {
	case op == nil:
	case ok && c.messages == Messages{Sent: 1, Received: 1}:
		op.SawUnary(l.Duration())
	case ok, problem.Err != nil && c.messages.Received > 0:
		op.SawStream() // a unary call has its message with its status
	}
}
