package dependency

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/breakwater-dev/breakwater/internal/classify"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/header"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

// faultKind is what an injected fault did to an attempt.
type faultKind string

const (
	faultStatus faultKind = "status"
	faultDelay  faultKind = "delay"
)

// grpcCodes holds the code that stands for a status, after google.rpc.Code. Any
// other is Unknown.
var grpcCodes = map[int]int{400: 3, 401: 16, 403: 7, 404: 5, 409: 10, 412: 9, 429: 8, 499: 1, 500: 13, 501: 12, 502: 14, 503: 14, 504: 4}

// inject lets the route's fault strike an attempt. That goes on unless the result
// has an Err, or there is an answer, which is then the call's Response. Either
// counts as sent, so that the rules above act as they would on the real thing.
func (l *leg) inject(call *executor.Call) (outcome.Result, *Answer) {
	fault, request := &l.route.Rules.Fault, &l.call.Request
	l.struck = ""
	// A connection cannot be given a status.
	if fault.Percent == 0 || fault.Delay == 0 && request.Kind == Connection || !call.Strikes(fault) {
		return outcome.Result{}, nil
	}
	l.struck = faultStatus
	if fault.Delay > 0 {
		l.struck = faultDelay
	}
	l.route.counters.Struck(string(l.struck))
	if l.to.logLimit.Allow() {
		l.to.log.Info("injecting a fault", "route", l.route.Name, "kind", string(l.struck), "until", fault.Until.Format(time.RFC3339))
	}
	switch {
	case l.struck == faultStatus:
		return outcome.Result{}, l.injectStatus()
	case request.Kind == Connection:
		return call.HoldBack(l.caller, executor.Connecting, fault.Delay), nil
	}
	return call.HoldBack(l.caller, executor.Awaiting, fault.Delay), nil
}

func (l *leg) injectStatus() *Answer {
	c, fault := l.call, &l.route.Rules.Fault
	p := problem{
		Status: fault.Status, Error: "injected-fault", Policy: l.to.policy, Dependency: l.to.name, Route: l.route.Name, Limit: "fault",
		Detail: fmt.Sprintf("breakwater: dependency %s of policy %s: a fault is injected until %s", l.to.name, l.to.policy, fault.Until.Format(time.RFC3339)),
	}
	if c.Request.Kind != GRPC {
		answer := p.answer(nil)
		c.Response = Response{Status: answer.Status, Fields: answer.Fields}
		return answer
	}
	code := cmp.Or(grpcCodes[fault.Status], classify.GRPCUnknown)
	answer := c.Request.grpcAnswer(header.List{}.With("grpc-status", strconv.Itoa(code)).With("grpc-message", percentEncode(p.Detail)))
	c.Response = Response{Status: http.StatusOK, Fields: answer.Fields, Trailers: answer.Fields}
	return answer
}
