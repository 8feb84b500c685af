package dependency

import (
	"cmp"
	"context"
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

// strike decides whether the route's fault strikes an attempt, and returns its kind or "".
func (l *leg) strike() faultKind {
	switch fault := &l.route.Rules.Fault; {
	case fault.Percent == 0 || !l.Strikes(fault):
		return ""
	case fault.Delay > 0:
		return faultDelay
	case l.call.Request.Kind == Connection:
		return "" // it cannot be given a status
	}
	return faultStatus
}

// inject carries out the fault that has struck, if any. The attempt goes on unless the result
// has an Err, or an answer was injected. Either counts as sent, so that the rules above act as
// they would on the real thing.
func (a *Attempt) inject(ctx context.Context) outcome.Result {
	delay := a.leg.route.Rules.Fault.Delay
	switch {
	case a.struck == "":
		return outcome.Result{}
	case a.struck == faultStatus:
		a.injectStatus()
		return a.classify()
	case a.leg.call.Request.Kind == Connection:
		return a.HoldBack(ctx, executor.Connecting, delay)
	}
	return a.HoldBack(ctx, executor.Awaiting, delay)
}

func (a *Attempt) injectStatus() {
	l := a.leg
	request, fault := &l.call.Request, &l.route.Rules.Fault
	p := problem{
		Status: fault.Status, Error: "injected-fault", Policy: l.to.policy, Dependency: l.to.name, Route: l.route.Name, Limit: "fault",
		Detail: fmt.Sprintf("breakwater: dependency %s of policy %s: a fault is injected until %s", l.to.name, l.to.policy, fault.Until.Format(time.RFC3339)),
	}
	if request.Kind != GRPC {
		a.injected = p.answer(nil)
		a.Response = Response{Status: fault.Status, Fields: a.injected.Fields}
		return
	}
	code := cmp.Or(grpcCodes[fault.Status], classify.GRPCUnknown)
	a.injected = request.grpcAnswer(header.List{}.With("grpc-status", strconv.Itoa(code)).With("grpc-message", percentEncode(p.Detail)))
	a.Response = Response{Status: http.StatusOK, Fields: a.injected.Fields, Trailers: a.injected.Fields}
}
