package h2

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/net/http2"

	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/agent/replay"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/header"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

// exchange is one stream's request and answer: the dependency.Exchange of HTTP/2.
type exchange struct {
	*worker
	session *session
	call    dependency.Call
	ctx     context.Context // ends when the caller resets the stream
	caller  *stream
	head    head

	request pipe
	replay  replay.Buffer
	// uploaded and keep are how much of the body has been taken, and may be kept.
	uploaded, keep int64
	sent           bool
	// whole says that the body has ended, with no trailers.
	whole atomic.Bool
	// rival says that this is another exchange's hedge.
	rival bool

	// answer is the stream that response came on.
	answer   *stream
	response head
	body     pipe // of the response
	// The messages of a gRPC request and response.
	asked, messages messages

	// reset is how the caller's stream ends if the call does not end well.
	reset http2.ErrCode
}

func (x *exchange) serve(w *worker, j *job) {
	x.worker, x.session, x.ctx, x.caller, x.head = w, j.session, w.ctx, j.stream, j.head
	x.request.from, x.reset = j.stream, http2.ErrCodeInternal
	to, err := x.route(j.err)
	switch {
	case x.ctx.Err() != nil:
	case errors.Is(err, header.ErrTooLarge):
		x.Answer(dependency.BadRequest(http.StatusRequestHeaderFieldsTooLarge, err, false))
	case errors.Is(err, errMalformed), errors.Is(err, errLength):
		x.reset = http2.ErrCodeProtocol // RFC 9113, section 8.1.1
	case err != nil:
		x.Answer(dependency.BadRequest(http.StatusBadRequest, err, false))
	default:
		to.Serve(x.ctx, &x.call, x)
	}
	x.answer.close(http2.ErrCodeCancel)
	x.caller.close(x.reset)
	x.request.taken.Release()
	x.replay.Drop()
}

var errProxyConnect = errors.New("CONNECT is served over HTTP/1.1 only")

// route finds where the request goes, and fills in what rules may depend on.
func (x *exchange) route(headErr error) (dependency.Destination, error) {
	fields, entry := x.head.fields[:len(x.head.fields)-len(x.head.regular)], x.session.entry
	request := &x.call.Request
	*request = dependency.Request{Method: fields.Get(":method"), Target: fields.Get(":path"), Fields: x.head.regular}
	request.Host = cmp.Or(fields.Get(":authority"), x.head.regular.Get("host"))
	request.HasBody = !x.head.ends
	switch connect := request.Method == http.MethodConnect; {
	case headErr != nil:
		return dependency.Destination{}, headErr
	case connect && entry.Proxied():
		return dependency.Destination{}, errProxyConnect
	case request.Method == "", !connect && (request.Target == "" || fields.Get(":scheme") == ""):
		return dependency.Destination{}, errMalformed
	}
	if isGRPC(x.head.regular) {
		request.Kind = dependency.GRPC
		if timeout, ok := parseTimeout(x.head.regular.Get("grpc-timeout")); ok {
			request.Deadline = time.Now().Add(timeout)
		}
	}
	return entry.RouteRequest(request.Host)
}

// Replayable implements dependency.Exchange.
func (x *exchange) Replayable() bool { return x.replay.Hold() && (!x.sent || x.uploaded <= x.keep) }

// SetAside implements dependency.Exchange.
func (x *exchange) SetAside() {
	if x.answer != nil {
		x.answer.conn.stop()
	}
}

// moveRequest passes on what it can of the request's body.
func (x *exchange) moveRequest() (moved bool) {
	moved, _ = x.request.move(x.tookRequest) // a failed caller shows in ctx
	return moved
}

func (x *exchange) tookRequest(p *pipe) {
	x.uploaded += int64(p.owed)
	if x.call.Request.Kind == dependency.GRPC {
		for _, piece := range p.taken {
			x.asked.scan(piece)
		}
		x.call.CountSent(x.asked.count)
	}
	x.replay.Adopt(&p.taken)
	x.whole.Store(p.ended && len(p.trailers) == 0)
}

// interrupted is the result when a stream was reset. The caller, the agent and
// the dependency all run timers for a gRPC deadline; whichever is first, the
// call has timed out.
func (x *exchange) interrupted(call *executor.Call, otherwise outcome.Result) outcome.Result {
	const slack = 20 * time.Millisecond
	deadline := call.CallersDeadline()
	if call.Enforced() && deadline.Passed(time.Now().Add(min(slack, deadline.Length/4))) {
		return deadline.Expired()
	}
	return otherwise
}

// broken is the result when the dependency's stream fails. Its code is passed on
// if the caller's has to be reset.
func (x *exchange) broken(call *executor.Call, err error) outcome.Result {
	reset, _ := errors.AsType[resetError](err)
	if reset.code != http2.ErrCodeNo && reset.code != http2.ErrCodeRefusedStream {
		x.reset = reset.code
	}
	result := outcome.Broken(err)
	if lost, ok := errors.AsType[lostError](err); ok {
		result.Connection = lost.connection
	}
	return x.interrupted(call, result)
}
