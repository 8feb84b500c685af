package h2

import (
	"net/http"
	"strconv"
	"time"

	"golang.org/x/net/http2"

	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/header"
)

// Answer implements dependency.Exchange.
func (x *exchange) Answer(answer *dependency.Answer) {
	fields := make(header.List, 0, 2).With(":status", strconv.Itoa(answer.Status))
	if answer.HasBody() && x.call.Request.Kind != dependency.GRPC {
		fields = fields.With("content-length", strconv.Itoa(len(answer.Body)))
	}
	ends := len(answer.Body) == 0 || !answer.HasBody() || x.call.Request.Method == http.MethodHead
	x.caller.sendHead(fields, answer.Fields, ends)

	if ends || x.sendBody(answer) {
		x.reset = http2.ErrCodeNo
	}
}

// sendBody reports whether the caller took all of an answer's body.
func (x *exchange) sendBody(answer *dependency.Answer) bool {
	body := pipe{ended: true, trailers: answer.Trailers}
	body.send(x.caller, [][]byte{answer.Body})
	var now, until time.Time
	for {
		if flushed, _ := body.flush(); flushed {
			return true
		}
		if now.IsZero() {
			now = time.Now()
			until = now.Add(dependency.AnswerTimeout)
		}
		if !now.Before(until) || x.ctx.Err() != nil {
			return false
		}
		now = x.sleep(now, until)
	}
}

// Abort implements dependency.Exchange. The stream is reset when it is closed.
func (x *exchange) Abort() {
	c := x.session
	if x.sent.Load() || x.ctx.Err() != nil && time.Since(c.began) < dependency.AbandonedDial {
		return
	}
	x.reset = http2.ErrCodeRefusedStream
	// The caller will send this request again, or others, and must not do so on this connection.
	c.mu.Lock()
	c.refuse()
	c.mu.Unlock()
	if c.pairRetired() {
		c.leave(http2.ErrCodeNo, nil)
	}
}
