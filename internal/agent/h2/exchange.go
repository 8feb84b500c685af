package h2

import (
	"cmp"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/net/http2"

	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/header"
)

// exchange is one stream's request and answer: the dependency.Exchange of HTTP/2.
type exchange struct {
	*sleeper
	job
	call dependency.Call
	// first spares most calls an allocation.
	first attempt

	request, response pipe
	// The messages of a gRPC request and response.
	asked, answered messages
	// sent says that a server may have acted on the request.
	sent atomic.Bool
	// reset is how the caller's stream ends if the call does not end well.
	reset http2.ErrCode
}

func (x *exchange) serve() {
	x.request.from, x.reset = x.caller, http2.ErrCodeInternal
	if x.head.ends {
		x.call.Body.End(false)
	}
	to, err := x.route(x.err)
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
	if x.call.Redial {
		x.session.redial()
	}
	x.caller.close(x.reset)
	x.caller.gone()
	x.request.taken.Release()
	x.call.Body.Drop()
}

var errProxyConnect = errors.New("CONNECT is served over HTTP/1.1 only")

// route finds where the request goes, and fills in what rules may depend on.
func (x *exchange) route(headErr error) (dependency.Destination, error) {
	fields, entry := x.head.fields[:len(x.head.fields)-len(x.head.regular)], x.session.entry
	request := &x.call.Request
	*request = dependency.Request{Method: fields.Get(":method"), Target: fields.Get(":path"), Fields: x.head.regular}
	request.Host = cmp.Or(fields.Get(":authority"), x.head.regular.Get("host"))
	request.HTTP2, request.Proxied = true, entry.Proxied()
	if !x.head.ends {
		request.HasBody, request.Length, request.Expect = true, x.length, x.head.regular.Get("expect") != ""
	}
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
		if timeout, ok := header.ParseGRPCTimeout(x.head.regular.Get("grpc-timeout")); ok {
			request.Deadline = time.Now().Add(timeout)
		}
	}
	return entry.RouteRequest(request.Host)
}
