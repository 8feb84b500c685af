package http1

import (
	"net/http"
	"sync"

	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/wire"
)

// exchange is one request and its answer: the dependency.Exchange of HTTP/1.
// It is pooled, so that an idle connection holds none.
type exchange struct {
	session *session
	call    dependency.Call
	request wire.Request
	upload  upload
	// first spares most calls an allocation.
	first attempt

	sent bool
	// closedCleanly says that the last attempt's server closed with no answer, and no reset.
	closedCleanly bool
	end           ending
}

var exchanges = sync.Pool{New: func() any { return new(exchange) }}

func (x *exchange) serve(to dependency.Destination) ending {
	c := x.session
	c.authenticated = c.authenticated || authenticatesConnection(x.request.Fields, "authorization")
	x.call.Request.Private = c.authenticated
	c.beginCall()
	defer c.endCall()
	if err := x.upload.begin(c.conn, &x.request, &x.call.Body); err != nil {
		return x.badRequest(http.StatusBadRequest, err)
	}
	to.Serve(c.ctx, &x.call, x)
	x.call.Body.Drop()
	return x.end
}

// recycle keeps the memory of usual size, and nothing of the call.
func (x *exchange) recycle() {
	const usualFields, usualBytes = 128, 32 << 10
	request, response := x.request.Fields, x.first.response.Fields
	out, body := x.first.out, x.upload.whole
	if max(cap(request), cap(response)) > usualFields || max(cap(out), cap(body)) > usualBytes {
		return
	}
	*x = exchange{}
	x.request.Fields, x.first.response.Fields = request[:0], response[:0]
	x.first.out, x.upload.whole = out[:0], body[:0]
	exchanges.Put(x)
}
