package h2

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/net/http2"

	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/header"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

// Deliver implements dependency.Exchange.
func (x *exchange) Deliver(call *executor.Call, marks header.List) {
	x.replay.Limit(0)
	if !x.request.stalled() {
		x.replay.Drop()
	}
	if x.response.ends {
		x.end(call, outcome.Result{})
	}
	x.caller.sendHead(x.response.fields, marks, x.response.ends)
	if !x.response.ends {
		x.body.from, x.body.to = x.answer, x.caller
		defer x.body.taken.Release()
		if problem := x.copyResponse(call); problem.Err != nil {
			x.end(call, problem)
			x.cutShort(problem.Err)
			return
		}
	}
	x.finishUpload()
	x.reset = http2.ErrCodeNo // the rest of the request is not wanted (RFC 9113, section 8.1)
}

func (x *exchange) end(call *executor.Call, problem outcome.Result) {
	x.call.End(problem)
	if call.Enforced() && call.Result().Outcome == outcome.Failure {
		x.answer.conn.stop()
	}
}

// cutShort gives a gRPC call the status that says what happened, if it is
// between messages. Any other call, and one that the dependency reset, is reset.
func (x *exchange) cutShort(err *outcome.Error) {
	explained := err.Cause == outcome.Timeout || errors.Is(err, dependency.ErrConnectionLost)
	if x.call.Request.Kind == dependency.GRPC && explained && !x.body.stalled() && x.messages.between() {
		x.caller.sendHead(nil, x.call.BrokenStatus(err), true)
		x.reset = http2.ErrCodeNo
	} else if err.Limit == outcome.LimitCaller {
		x.reset = http2.ErrCodeCancel // which gRPC clients read as their deadline
	}
}

// copyResponse moves both directions until the response has ended.
func (x *exchange) copyResponse(call *executor.Call) outcome.Result {
	took := func(p *pipe) {
		for _, piece := range p.taken {
			x.call.Record(piece)
			if x.call.Request.Kind == dependency.GRPC {
				x.messages.scan(piece)
			}
		}
		if x.call.Request.Kind == dependency.GRPC {
			x.call.CountReceived(x.messages.count, p.ended)
		}
		if p.ended {
			if len(p.trailers) > 0 || x.call.Request.Kind == dependency.GRPC {
				x.call.Response.Trailers = trailersOf(x.response, p.trailers)
			}
			x.end(call, outcome.Result{})
		}
	}
	var (
		now  time.Time // a prompt answer needs neither
		wait executor.Wait
	)
	for {
		uploaded := x.moveRequest()
		moved, err := x.body.move(took)
		switch {
		case x.body.done:
			return outcome.Result{}
		case x.ctx.Err() != nil:
			return x.interrupted(call, outcome.Abandoned(errCallerGone))
		case err != nil:
			return x.broken(call, err)
		case now.IsZero():
			now = call.Now()
			wait = x.beginWait(call, executor.Transferring, x.answer, now)
		case moved || uploaded:
			now = call.Now()
		}
		deadline, wake := x.checkWait(&wait, moved || uploaded, now)
		if deadline.Passed(now) {
			return x.expired(deadline)
		}
		now = x.sleep(now, wake.At)
	}
}

// finishUpload goes on sending a request whose answer has ended, for as long as
// the dependency takes it and it keeps moving.
func (x *exchange) finishUpload() {
	if x.request.done {
		return
	}
	now := time.Now()
	for until := now.Add(dependency.UploadGrace); ; now = x.sleep(now, until) {
		if x.moveRequest() {
			until = now.Add(dependency.UploadGrace)
		}
		if x.request.done || !now.Before(until) || x.ctx.Err() != nil || x.answer.peek().err != nil {
			return
		}
	}
}

// trailersOf returns where a response's status is, and never nil.
func trailersOf(h head, trailers header.List) header.List {
	if h.ends {
		trailers = h.regular
	}
	if trailers == nil {
		return header.List{}
	}
	return trailers
}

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
	if !x.sent {
		x.reset = http2.ErrCodeRefusedStream
	}
}
