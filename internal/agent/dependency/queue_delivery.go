package dependency

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/outbox"
	"github.com/breakwater-dev/breakwater/internal/agent/upstream"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/breaker"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/header"
	"github.com/breakwater-dev/breakwater/internal/outcome"
	"github.com/breakwater-dev/breakwater/internal/queue"
)

const (
	// maxDeliveries bounds those that one agent has under way to one dependency.
	maxDeliveries = 8
	// maxDeliveredBytes bounds their bodies, which are all in memory.
	maxDeliveredBytes = 2 * agentconfig.MaxQueuedBodyBytes
	// deliveryPatience bounds one whose route sets no limit, since no caller will give up.
	deliveryPatience = 15 * time.Minute
	// Nobody reads an answer's body. This much of it is waited for, so that the
	// dependency does not take the hang-up for a caller who left.
	drainBytes, drainPatience = 64 << 10, time.Second
)

// recipient is a dependency as the outbox.Recipient of its queue.
type recipient struct{ *Dependency }

// Capacity leaves at least half of the bulkhead to the app.
func (d recipient) Capacity() (deliveries int, suspended bool) {
	if !d.Enforced() {
		return 0, true
	}
	switch d.admittingWrites() {
	case breaker.Open:
		return 0, false
	case breaker.HalfOpen:
		return 1, false
	default:
		return min(d.config.Load().mostDeliveries(), max(1, d.executor.Bulkhead().Usage().Limit/2)), false
	}
}

// admittingWrites returns how the breakers treat the routes that have a queue: Open if
// they admit none, Closed if they admit all freely, and otherwise HalfOpen.
func (d recipient) admittingWrites() breaker.State {
	c := d.config.Load()
	best, worst := breaker.Open, breaker.Closed
	for _, r := range c.routes {
		if !r.fallbacks.Queue {
			continue
		}
		for _, port := range c.spec.Target.Ports() {
			state := r.breakers.Admitting(r.operation, d.address(upstream.Endpoint{Host: c.endpoint.Host, Port: port}))
			best, worst = min(best, state), max(worst, state)
		}
	}
	if best != worst {
		return breaker.HalfOpen
	}
	return best
}

func (c *config) mostDeliveries() int {
	most := int64(maxDeliveries)
	for _, r := range c.routes {
		if rules := r.Rules.Fallback.Queue; rules != nil && rules.MaxBodyBytes > 0 {
			most = min(most, maxDeliveredBytes/rules.MaxBodyBytes)
		}
	}
	return int(most)
}

// PerSecond leaves at least half of the rate limit to the app.
func (d recipient) PerSecond() float64 { return cmp.Or(d.Spec().RateLimit.PerSecond/2, math.Inf(1)) }

// Deliver runs a write through the executor, by the rules of the route that takes
// it now. It has one attempt, since the queue does the repeating, and no fallback.
func (d recipient) Deliver(ctx context.Context, write *queue.Write, turn outbox.Turn) outbox.Verdict {
	config := d.config.Load()
	endpoint, ok := config.endpointFor(write)
	if !ok {
		return outbox.Verdict{Outcome: outbox.Refused, Reason: fmt.Sprintf("it was meant for %s, and the dependency is %s", write.Target, config.spec.Target)}
	}
	c := &Call{ctx: ctx, Request: Request{Method: write.Method, Host: write.Host, Target: write.Path, Fields: write.Fields, HasBody: len(write.Body) > 0}}
	x := &delivery{write: write, host: config.hostFor(write, endpoint.Port), turn: turn}
	x.unrepeatable = write.Unrepeatable || config.matcher.Unrepeatable(c.Request.matched())
	c.exchange = x
	l := &c.primary
	l.prepare(c, Destination{Dependency: d.Dependency, Endpoint: endpoint}, config)
	if !l.Enforced() { // its route is bypassed
		return outbox.Verdict{Outcome: outbox.Rejected}
	}
	l.Retry, l.Hedge = nil, nil
	defer func() { c.answer.close() }()

	if err := l.run(); err != nil {
		if l.Attempts() == 0 {
			return outbox.Verdict{Outcome: outbox.Rejected}
		}
		return outbox.Verdict{Outcome: outbox.Postponed, Reason: err.Error()}
	}
	result := l.Result()
	l.End(x.blame(result))
	l.record()
	if c.answer.injected != nil { // a drill must not make dead letters of real writes
		return outbox.Verdict{Outcome: outbox.Postponed, Reason: "an injected fault"}
	}
	if config.caches && c.answer.Response.Status < http.StatusBadRequest {
		d.cache.Written(write.Path)
	}
	return verdict(c.answer.Response.Status, result, write.Omitted)
}

// endpointFor returns the port that the write was meant for, unless the dependency no longer has it.
func (c *config) endpointFor(write *queue.Write) (endpoint upstream.Endpoint, ok bool) {
	endpoint = c.endpoint
	if write.Target == "" { // it was redriven
		if c.spec.Target.HasPort(write.Port) {
			endpoint.Port = write.Port
		}
		return endpoint, true
	}
	endpoint.Port, ok = c.spec.Target.PortOf(write.Target)
	return endpoint, ok
}

// hostFor returns the Host that the write had or would have been given. Where an
// address serves other names too, the Host is always the dependency's.
func (c *config) hostFor(write *queue.Write, port uint16) string {
	target, secure := c.spec.Target, c.spec.TLS
	switch {
	case c.endpoint.Authority != "":
		return c.endpoint.Authority
	case write.Host == "", secure == nil && target.Resolve == agentconfig.ResolveShared:
		return authority(target.Host, port, 80)
	}
	return write.Host
}

func verdict(status int, result outcome.Result, omitted []string) outbox.Verdict {
	v := outbox.Verdict{Outcome: outbox.Refused, Reason: fmt.Sprint("status ", status), RetryAfter: result.RetryAfter}
	passing := []int{http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests}
	switch {
	case status/100 == 2, status == http.StatusSeeOther:
		v.Outcome = outbox.Delivered
	case result.Retryable, result.Outcome == outcome.Failure, slices.Contains(passing, status),
		status >= http.StatusInternalServerError && status != http.StatusNotImplemented:
		v.Outcome = outbox.Postponed
	case len(omitted) > 0:
		v.Reason += ", sent without " + strings.Join(omitted, ", ")
	}
	return v
}

// delivery is the Exchange of a stored write, and its Reply. It has no caller to answer. Each
// has a connection of its own, so a backlog spreads over the dependency's pods.
type delivery struct {
	write        *queue.Write
	host         string
	turn         outbox.Turn
	unrepeatable bool
}

// blame keeps a write that fails every time from holding the breaker open for
// everybody: only its first failure counts, unless no connection could be made.
func (x *delivery) blame(result outcome.Result) outcome.Result {
	if x.turn.Repeated && result.Outcome == outcome.Failure && !result.Unreachable {
		result.Outcome = outcome.Neutral
	}
	return result
}

// Send implements Exchange.
func (x *delivery) Send(ctx context.Context, a *Attempt) (Reply, outcome.Result) {
	protocol := upstream.HTTP1
	if x.write.HTTP2 {
		protocol = upstream.HTTP2
	}
	a.Connecting(time.Now())
	conn, result := a.Dial(ctx, protocol)
	if conn == nil {
		return nil, result
	}
	defer conn.Close()
	if x.unrepeatable {
		if err := x.turn.MakeLast(); err != nil {
			result = outcome.Refused(err)
			result.Outcome = outcome.Neutral // the fault is the broker's
			return nil, result
		}
	}
	a.Connected(time.Now())

	deadline := a.Deadline()
	if deadline.At.IsZero() {
		deadline = executor.Deadline{At: time.Now().Add(deliveryPatience), Limit: outcome.LimitResponse, Length: deliveryPatience}
	}
	ctx, cancel := context.WithDeadline(ctx, deadline.At)
	defer cancel()
	response, err := x.roundTrip(ctx, conn.Standard(), a.To.TLS != nil)
	switch {
	case err != nil && deadline.Passed(time.Now()):
		return nil, x.blame(deadline.Expired())
	case err != nil:
		return nil, x.blame(outcome.Broken(errNoUsableAnswer)) // net/http's errors quote what was sent and received
	}
	defer response.Body.Close()
	defer time.AfterFunc(drainPatience, cancel).Stop()
	_, _ = io.CopyN(io.Discard, response.Body, drainBytes)
	a.Response = Response{Status: response.StatusCode, Fields: header.List{}.With("retry-after", response.Header.Get("Retry-After"))}
	return x, outcome.Result{}
}

var errNoUsableAnswer = errors.New("the connection ended with no valid response")

// roundTrip sends the write on conn, which alone decides where it goes.
func (x *delivery) roundTrip(ctx context.Context, conn net.Conn, secure bool) (*http.Response, error) {
	dial := func(context.Context, string, string) (net.Conn, error) { return conn, nil }
	transport := &http.Transport{
		DialContext: dial, DialTLSContext: dial, Protocols: new(http.Protocols),
		DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: header.MaxBytes,
	}
	transport.Protocols.SetHTTP1(!x.write.HTTP2)
	transport.Protocols.SetHTTP2(x.write.HTTP2)
	transport.Protocols.SetUnencryptedHTTP2(x.write.HTTP2)

	// Opaque is sent as it is, unless it looks like the start of a URL.
	target := &url.URL{Opaque: x.write.Path}
	if strings.HasPrefix(x.write.Path, "//") {
		var err error
		if target, err = url.ParseRequestURI(x.write.Path); err != nil {
			return nil, err
		}
	}
	target.Scheme, target.Host = "http", x.host
	if secure {
		target.Scheme = "https"
	}
	request, err := http.NewRequestWithContext(ctx, x.write.Method, "", bytes.NewReader(x.write.Body))
	if err != nil {
		return nil, err
	}
	request.URL, request.Host = target, x.host
	for _, field := range x.write.Fields {
		request.Header[field.Name] = append(request.Header[field.Name], field.Value) // in the caller's case
	}
	if request.Header["User-Agent"] == nil {
		request.Header.Set("User-Agent", "") // or net/http adds its own
	}
	return transport.RoundTrip(request)
}

func (*delivery) Answer(*Answer)      {}
func (*delivery) Abort()              {}
func (*delivery) SetAside()           {}
func (*delivery) Deliver(header.List) {}
func (*delivery) Close()              {}
