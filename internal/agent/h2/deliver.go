package h2

import (
	"errors"
	"time"

	"golang.org/x/net/http2"

	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/header"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

// Deliver implements dependency.Reply.
func (a *attempt) Deliver(marks header.List) {
	x := a.x
	if a.sleeper != x.sleeper { // a hedge has won
		a.sleeper = x.sleeper
		a.stream.wakeWith(x.wake)
	}
	if !x.request.stalled() {
		x.call.ReleaseBody()
	}
	if a.response.ends {
		a.end(outcome.Result{})
	}
	x.caller.sendHead(a.response.fields, marks, a.response.ends)
	if !a.response.ends {
		x.response.from, x.response.to = a.stream, x.caller
		defer x.response.taken.Release()
		if problem := a.OrCallersDeadline(a.copyResponse()); problem.Err != nil {
			a.end(problem)
			a.cutShort(problem.Err)
			return
		}
	}
	a.finishUpload()
	x.reset = http2.ErrCodeNo // the rest of the request is not wanted (RFC 9113, section 8.1)
}

func (a *attempt) end(problem outcome.Result) {
	a.x.call.End(problem)
	a.retireIfDue()
}

// cutShort gives a gRPC call the status that says what happened, if it is
// between messages. Any other call, and one that the dependency reset, is reset.
func (a *attempt) cutShort(err *outcome.Error) {
	x := a.x
	explained := err.Cause == outcome.Timeout || errors.Is(err, dependency.ErrConnectionLost)
	if x.call.Request.Kind == dependency.GRPC && explained && !x.response.stalled() && x.answered.between() {
		x.caller.sendHead(nil, x.call.BrokenStatus(err), true)
		x.reset = http2.ErrCodeNo
	} else if err.Limit == outcome.LimitCaller {
		x.reset = http2.ErrCodeCancel // which gRPC clients read as their deadline
	}
}

// copyResponse moves both directions until the response has ended.
func (a *attempt) copyResponse() outcome.Result {
	x := a.x
	for now := a.Since(); ; {
		a.moveRequest(now)
		moved, err := x.response.move(a.tookResponse)
		switch {
		case x.response.done:
			return outcome.Result{}
		case x.ctx.Err() != nil:
			return a.Abandoned(errCallerGone)
		case err != nil:
			return a.broken(x.ctx, err)
		case moved:
			now = a.Call().Now()
			a.Moved(now)
		}
		if x.response.stalled() {
			a.WaitingOn(executor.CallerToRead)
		}
		wake, expired := a.Check(now)
		if expired.Err != nil {
			return expired
		}
		now = a.sleep(now, wake)
	}
}

// tookResponse is shown each part of the response's body before it is passed on.
func (a *attempt) tookResponse(p *pipe) {
	x := a.x
	grpc := x.call.Request.Kind == dependency.GRPC
	for _, piece := range p.taken {
		x.call.Record(piece)
		if grpc {
			x.answered.scan(piece)
		}
	}
	if grpc {
		x.call.CountReceived(x.answered.count, p.ended)
	}
	if p.ended {
		if len(p.trailers) > 0 || grpc {
			a.Response.Trailers = trailersOf(a.response, p.trailers)
		}
		a.end(outcome.Result{})
	}
}

// finishUpload goes on sending a request whose answer has ended, for as long as
// the dependency takes it and it keeps moving.
func (a *attempt) finishUpload() {
	if a.uploaded() {
		return
	}
	now := time.Now()
	for until := now.Add(dependency.UploadGrace); ; now = a.sleep(now, until) {
		if a.moveRequest(now) {
			until = now.Add(dependency.UploadGrace)
		}
		if a.uploaded() || !now.Before(until) || a.x.ctx.Err() != nil || a.stream.peek().err != nil {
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
