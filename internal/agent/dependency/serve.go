package dependency

import (
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/breakwater-dev/breakwater/internal/agent/cache"
	"github.com/breakwater-dev/breakwater/internal/agent/outbox"
	"github.com/breakwater-dev/breakwater/internal/classify"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/header"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

// Serve carries a call from start to end. ctx ends when the caller leaves.
func (to Destination) Serve(ctx context.Context, c *Call, exchange Exchange) {
	config := to.config.Load()
	c.ctx, c.exchange = ctx, exchange
	defer func() { c.answer.close() }()
	primary := &c.primary
	primary.prepare(c, to, config)
	if store := primary.route.Rules.Fallback.Cache; store != nil && c.Request.cacheable() && primary.Enforced() {
		c.cached = to.cache.Lookup(cache.Request{Method: c.Request.Method, Host: to.cacheHost(c.Request.Host), URL: c.Request.Target, Fields: c.Request.Fields}, store.IgnoreHeaders)
	}

	err := primary.run()
	c.Redial = primary.shouldRedial()
	var sentToFailover bool
	for _, fallback := range primary.Fallbacks(primary.route.fallbacks) {
		primary.record()
		if fallback != executor.Failover {
			if c.answerFrom(fallback, config, sentToFailover) {
				return
			}
			continue
		}
		failover, failoverErr := c.failOver()
		if failover == nil {
			continue
		}
		sentToFailover = failover.Sent()
		if failoverErr == nil || failoverErr.Cause == outcome.Cancelled {
			err = failoverErr
			if failover.Result().Outcome != outcome.Failure {
				break
			}
		}
		failover.end(outcome.Result{})
	}

	sent := primary.Sent() || sentToFailover || c.unqueued == outbox.Unconfirmed
	switch {
	case err == nil:
		c.deliver(config)
	case err.Cause == outcome.Cancelled, c.crossedClose(err, sent):
		exchange.Abort()
	case primary.Enforced() || !to.Named() && !sent:
		exchange.Answer(primary.failure(err, sent))
	case c.Request.Kind == GRPC && errors.Is(err, ErrConnectionLost):
		exchange.Answer(c.Request.grpcAnswer(c.BrokenStatus(err)))
	default:
		exchange.Abort() // as it would be without the agent
	}
}

// cacheHost keeps apart the answers of a dependency's ports, which a Host need not name.
func (to Destination) cacheHost(host string) string {
	if to.Endpoint.Port == to.onlyPort {
		return host
	}
	return host + " " + strconv.Itoa(int(to.Endpoint.Port))
}

// crossedClose reports whether the call failed for no other reason than that the server closed
// the caller's connection, or has gone since. HTTP/2 has a way to say so only if nothing was sent.
func (c *Call) crossedClose(err *outcome.Error, sent bool) bool {
	return c.lostConnection && (err.Cause == outcome.UpstreamReset || c.primary.Result().Unreachable) && (!c.Request.HTTP2 || !sent)
}

// deliver passes the dependency's latest answer on.
func (c *Call) deliver(config *config) {
	a := c.answer
	l, response := a.leg, &a.Response
	var degraded executor.Fallback
	if l != &c.primary {
		degraded = executor.Failover
		c.primary.route.observer.FellBack(c.ctx, degraded)
	}
	if config.caches && c.Request.Kind == HTTP && !c.Request.read() && response.Status < http.StatusBadRequest {
		c.primary.to.cache.Written(c.Request.Target)
	}

	switch {
	case a.injected != nil:
		l.end(outcome.Result{})
		l.last = a // though a later attempt, with no answer, was not struck
		a.injected.Fields = append(a.injected.Fields, l.marks(degraded)...)
		c.exchange.Answer(a.injected)
		return
	case c.Request.Kind == Connection:
		defer l.EstablishHoldingSlot()()
		l.record()
	case l.Result().Outcome == outcome.Success && response.Trailers == nil &&
		(response.Tunnel || l.route.Streaming || header.Is(response.Fields.MediaType(), classify.EventStream)):
		if response.Tunnel && response.Fields.Has("upgrade", "h2c") {
			l.to.note(sawConnections) // the requests that follow are out of sight
		}
		l.Establish()
		l.record()
	case c.Request.Kind == GRPC:
		l.BeginMessages(l.unary())
	default:
		l.BeginBody(response.Fields.Get("content-length") != "")
		if degraded == "" {
			c.cached.Answered(response.Status, response.Fields)
		}
	}
	c.bodyWanted = false
	c.Body.Limit(0)
	a.Head(l.Now())
	a.reply.Deliver(l.marks(degraded))
}

// Record is shown the payload of the answer as it is delivered.
func (c *Call) Record(payload []byte) { c.cached.Record(payload) }

// Recording reports whether Record has any use for the payload.
func (c *Call) Recording() bool { return c.cached.Recording() }

// End counts a call whose answer was delivered: whole if problem has no Err,
// and else cut short for that reason. It may be called again for a later problem.
func (c *Call) End(problem outcome.Result) {
	a := c.answer
	c.cached.Finish(problem.Err == nil && a.Response.Trailers == nil)
	a.leg.observeTimeout(problem.Err)
	a.leg.end(problem)
	if c.Request.Kind == GRPC {
		c.learnShape(problem)
	}
}
