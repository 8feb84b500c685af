package h2

import (
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/header"
)

// ReadBody implements dependency.BodyReader.
func (x *exchange) ReadBody(deadline time.Time) error {
	for now := time.Now(); ; now = x.sleep(now, deadline) {
		more, err := x.request.take(x.tookRequest)
		switch {
		case more || err != nil:
			return err
		case !now.Before(deadline):
			return dependency.ErrBodyStalled
		}
	}
}

// Continue implements dependency.BodyReader.
func (x *exchange) Continue(time.Time) error {
	x.caller.sendHead(header.List{}.With(":status", "100"), nil, false)
	return nil
}

// AppendContent implements dependency.BodyReader.
func (x *exchange) AppendContent(body []byte) []byte {
	for _, piece := range x.call.Body.Pieces() {
		body = append(body, piece...)
	}
	return body
}

// tookRequest is shown each part of the request's body that is taken from the caller.
func (x *exchange) tookRequest(p *pipe) {
	if x.call.Request.Kind == dependency.GRPC {
		for _, piece := range p.taken {
			x.asked.scan(piece)
		}
		x.call.CountSent(x.asked.count)
	}
	x.call.Body.Adopt(&p.taken)
	if p.ended {
		x.call.Body.End(len(p.trailers) > 0)
	}
}
