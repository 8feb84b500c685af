package dependency

import (
	"cmp"
	"net/http"
	"sync/atomic"

	"github.com/breakwater-dev/breakwater/internal/agent/match"
	"github.com/breakwater-dev/breakwater/internal/agent/metrics"
	"github.com/breakwater-dev/breakwater/internal/agent/observe"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/breaker"
	"github.com/breakwater-dev/breakwater/internal/classify"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/header"
	"github.com/breakwater-dev/breakwater/internal/operation"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

// route is a route's rules in the form in which calls use them. It never
// changes, but for what it remembers. Calls that match no route have one with no name.
type route struct {
	agentconfig.Route
	mode executor.Mode
	// breakers are the dependency's, unless ownsBreakers. They are nil, as counters
	// are, where no policy names the traffic.
	breakers     *breaker.Set
	ownsBreakers bool
	// operation is nil for the route with no name.
	operation *operation.Operation
	hedge     *executor.Hedge // may be nil
	fallbacks executor.Fallbacks
	failover  *Dependency
	sorting   classify.Rules
	counters  *metrics.Route
	observer  observe.All
	rejection atomic.Pointer[rejection]
}

func newRoute(spec agentconfig.Route, of *agentconfig.Dependency) *route {
	retry, fallback, judged := spec.Rules.Retry, spec.Rules.Fallback, cmp.Or(spec.Breaker, &of.Breaker)
	r := &route{
		Route: spec,
		fallbacks: executor.Fallbacks{
			Failover:        fallback.Failover != nil,
			Cache:           fallback.Cache != nil,
			Queue:           fallback.Queue != nil,
			Static:          fallback.Static != nil,
			StaticForWrites: fallback.Static != nil && fallback.Static.AnyMethod,
		},
		sorting: classify.Rules{
			RetryStatusCodes: retry.StatusCodes, RetryGRPCCodes: retry.GRPCCodes,
			FailureStatusCodes: judged.FailureStatusCodes, FailureGRPCCodes: judged.FailureGRPCCodes,
		},
	}
	if spec.Name != "" {
		r.operation = operation.Named(spec.Name)
	}
	if spec.Rules.Hedge != (rule.Hedge{}) {
		r.hedge = &executor.Hedge{Hedge: spec.Rules.Hedge}
	}
	return r
}

// inherit keeps what an earlier revision of the route has counted and learnt.
func (r *route) inherit(earlier *route) {
	r.counters = earlier.counters
	if r.PathPrefix == earlier.PathPrefix && r.Path == earlier.Path {
		r.operation = earlier.operation
	}
	if r.Rules.Hedge == earlier.Rules.Hedge {
		r.hedge = earlier.hedge
	}
}

// match returns the first route that takes the request.
func (c *config) match(request *Request) *route {
	if request.Kind != Connection {
		if i := c.matcher.Find(request.matched()); i >= 0 {
			return c.routes[i]
		}
	}
	return c.base
}

func (r *route) fallsBack() bool { return r.fallbacks != executor.Fallbacks{} }

// isGRPCMethod reports whether the route is for just that method, and so is its operation.
func (r *route) isGRPCMethod(path string) bool {
	return r.operation != nil && cmp.Or(r.Path, r.PathPrefix) == path
}

func (r *Request) matched() match.Request {
	return match.Request{Method: r.Method, Target: r.Target, Host: r.Host, Fields: r.Fields}
}

func (r *Request) read() bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

// NeedsUpgrade reports whether the request is for another protocol. An offer of h2c
// is not: Java's HttpClient adds one to ordinary requests, and servers may ignore it.
func (r *Request) NeedsUpgrade() bool {
	for protocol := range r.Fields.Members("upgrade") {
		if !header.Is(protocol, "h2c") {
			return true
		}
	}
	return false
}

// cacheable reports whether the cache's key would hold all that the answer depends on.
func (r *Request) cacheable() bool { return r.read() && !r.HasBody && !r.Private }

// subject returns what the breakers are to know of a call on the route.
func (d *Dependency) subject(r *route, request *Request, address string) breaker.Subject {
	s := breaker.Subject{Operation: r.operation, Address: address, Target: request.Target, Lasting: r.Streaming, HasFallback: r.fallsBack()}
	switch {
	case request.Kind == Connection || !d.Named():
		s.Operation = nil
	case request.Kind == GRPC:
		// The methods of a service fail apart, even if one route takes them all.
		if !r.isGRPCMethod(request.Target) {
			s.Operation = d.operations.GRPC(request.Target)
		}
		s.Lasting = s.Lasting || s.Operation.MayBeStream()
	case r.operation == nil:
		s.Operation = d.operations.HTTP(request.Method, request.Target)
	}
	return s
}
