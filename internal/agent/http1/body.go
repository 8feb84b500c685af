package http1

import (
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/agent/sock"
	"github.com/breakwater-dev/breakwater/internal/wire"
)

// ReadBody implements dependency.BodyReader.
func (x *exchange) ReadBody(deadline time.Time) error {
	u := &x.upload
	if len(u.from.Buffered()) == 0 {
		u.from.SetReadDeadline(deadline)
		defer u.from.SetReadDeadline(time.Time{})
		if err := u.from.Fill(); sock.Timeout(err) {
			return dependency.ErrBodyStalled
		} else if err != nil {
			return err
		}
	}
	n := u.record()
	if u.err == nil {
		u.from.Discard(n)
	}
	return u.err
}

// Continue implements dependency.BodyReader.
func (x *exchange) Continue(deadline time.Time) error {
	return x.session.writeHead([]byte("HTTP/1.1 100 Continue\r\n\r\n"), false, deadline)
}

// AppendContent implements dependency.BodyReader. The pieces are as they came, so their
// framing is followed once more.
func (x *exchange) AppendContent(body []byte) []byte {
	var again wire.Request
	_ = again.Parse(x.request.Raw) // it did parse
	for _, piece := range append([][]byte{x.upload.whole}, x.call.Body.Pieces()...) {
		_, _ = again.Body.Scan(piece, func(content []byte) { body = append(body, content...) })
	}
	return body
}
