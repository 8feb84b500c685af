package http1

import (
	"net/http"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/wire"
)

// exchange is one request and its answer: the dependency.Exchange of HTTP/1.
// It is pooled, so that an idle connection holds none.
type exchange struct {
	session *session
	call    dependency.Call
	request wire.Request
	caller  caller
	upload  upload

	// answer is the connection that response came on. Its head is still buffered there.
	answer   *link
	response wire.Response
	// spare is parsed into, so that a bad head does not cost the last good one.
	spare wire.Response
	// retired says that answer must not be used again, and finishPassed that it
	// has been told of the caller's half-close.
	retired, finishPassed bool
	// pooled says that the call may share connections with other callers.
	pooled bool
	sent   bool

	out []byte // for heads that are put together
	end ending
}

func (x *exchange) serve(to dependency.Destination) ending {
	c := x.session
	c.authenticated = c.authenticated || authenticatesConnection(x.request.Fields, "authorization")
	// A proxy's caller reaches many hosts over one connection, so it cannot keep
	// one of its own to each. Otherwise, what is not enforced shares nothing.
	x.pooled = to.Enforced() || c.entry.Proxied() && !to.Named()
	x.call.Request.Private = c.authenticated
	if err := x.upload.begin(c.conn, &x.request); err != nil {
		return x.badRequest(http.StatusBadRequest, err)
	}
	to.Serve(&x.caller, &x.call, x)
	x.caller.Stop()
	x.upload.stop()
	x.upload.replay.Drop()
	x.dropAnswer()
	return x.end
}

func (x *exchange) dropAnswer() {
	if x.answer != nil {
		x.answer.Close()
		x.answer = nil
	}
}

// recycle keeps the memory of usual size, and nothing of the call.
func (x *exchange) recycle() {
	const usualFields, usualBytes = 128, 32 << 10
	request, response, spare := x.request.Fields, x.response.Fields, x.spare.Fields
	out, body := x.out, x.upload.whole
	if max(cap(request), cap(response), cap(spare)) > usualFields || max(cap(out), cap(body)) > usualBytes {
		return
	}
	*x = exchange{out: out[:0]}
	x.request.Fields, x.response.Fields, x.spare.Fields, x.upload.whole = request[:0], response[:0], spare[:0], body[:0]
	exchanges.Put(x)
}

// Replayable implements dependency.Exchange.
func (x *exchange) Replayable() bool { return x.upload.replay.Hold() }

// SetAside implements dependency.Exchange. It takes in an answer that is short
// and prompt, and hangs up: a server that attends to one connection at a time
// would not take the next attempt before.
func (x *exchange) SetAside() {
	uploaded := x.upload.stop() == uploadOver
	if x.answer == nil || x.retired {
		return
	}
	x.retired = true
	x.answer.SetReadDeadline(time.Now().Add(patience))
	body := x.response.Body
	for scanned := len(x.response.Raw); ; {
		n, err := body.Scan(x.answer.Buffered()[scanned:], nil)
		scanned += n
		if err != nil || body.Done() || x.answer.Fill() != nil {
			break
		}
	}
	if body.Done() || !uploaded {
		x.answer.CloseWrite()
	}
}
