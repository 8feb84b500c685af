package http1

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/wire"
)

// closing returns how to close a connection whose request was read whole.
func (x *exchange) closing() ending {
	if len(x.session.conn.Buffered()) > 0 || x.request.Persistent {
		return closeLingering // more requests may be on their way
	}
	return closeNow
}

// Answer implements dependency.Exchange.
func (x *exchange) Answer(answer *dependency.Answer) {
	x.upload.stop()
	if !x.upload.read.Load() || x.mustClose() {
		x.request.Persistent, x.end = false, closeLingering
	} else if !x.request.Persistent {
		x.end = x.closing()
	}
	x.writeAnswer(answer)
}

func (x *exchange) writeAnswer(answer *dependency.Answer) {
	out := strconv.AppendInt(append(x.first.out[:0], "HTTP/1.1 "...), int64(answer.Status), 10)
	out = append(append(append(out, ' '), http.StatusText(answer.Status)...), "\r\n"...)
	out = appendFields(out, answer.Fields)
	if answer.HasBody() {
		out = appendField(out, "Content-Length", strconv.Itoa(len(answer.Body)))
	}
	if !x.request.Persistent {
		out = appendField(out, "Connection", "close")
	} else if x.request.HTTP10() {
		out = appendField(out, "Connection", "keep-alive")
	}
	out = append(out, "\r\n"...)
	if answer.HasBody() && x.request.Method != http.MethodHead {
		out = append(out, answer.Body...)
	}
	x.first.out = out
	if x.session.writeHead(out, true, time.Now().Add(dependency.AnswerTimeout)) != nil {
		x.end = closeNow
	}
}

// Abort implements dependency.Exchange.
func (x *exchange) Abort() {
	x.upload.stop()
	if errors.Is(x.upload.err, wire.ErrChunked) && !x.session.answering {
		x.end = x.badRequest(http.StatusBadRequest, x.upload.err)
		return
	}
	if x.closedCleanly && !x.session.answering {
		x.end = closeLingering
		return
	}
	x.session.conn.Abort()
	x.end = closeNow
}

func (x *exchange) badRequest(status int, cause error) ending {
	x.request.Persistent = false
	x.writeAnswer(dependency.BadRequest(status, cause, x.sent))
	return closeLingering
}
