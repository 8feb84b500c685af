// Package metrics defines what the agent exports to Prometheus. Labels come
// from policies and from fixed sets, but for a bounded number of gRPC methods.
package metrics

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/breakwater-dev/breakwater/internal/agent/observe"
	"github.com/breakwater-dev/breakwater/internal/breaker"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

const namespace = "breakwater"

// Registry holds an agent's metrics.
type Registry struct {
	*prometheus.Registry

	calls, retries, skips, timeouts, rejections, fallbacks, observed, transitions, hedges, faults, ejections *prometheus.CounterVec
	duration                                                                                                 *prometheus.HistogramVec
	// counters holds each of those that has a dependency's series.
	counters []*prometheus.CounterVec
}

// NewRegistry returns a registry that reads its gauges from snapshot on each scrape.
func NewRegistry(snapshot func() Snapshot) *Registry {
	r := &Registry{Registry: prometheus.NewRegistry()}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		vec := prometheus.NewCounterVec(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help},
			append([]string{"policy", "dependency"}, labels...))
		r.MustRegister(vec)
		r.counters = append(r.counters, vec)
		return vec
	}
	r.calls = counter("calls_total", "Calls, after retries and before fallbacks.", "route", "outcome")
	r.retries = counter("retries_total", "Attempts after a call's first.", "route")
	r.skips = counter("retries_skipped_total", "Retries that might have helped and were not made.", "route", "reason")
	r.timeouts = counter("timeouts_total", "Attempts, calls and streams that a timeout ended.", "route", "timeout")
	r.rejections = counter("rejections_total", "Calls that the breaker, the rate limit or the bulkhead turned away.", "route", "error")
	r.fallbacks = counter("fallbacks_total", "Calls that a fallback answered.", "route", "kind")
	r.observed = counter("observed_total", "Calls that would have ended with an error, were the policy enforced.", "route", "error")
	r.hedges = counter("hedges_total", "Calls whose first attempt was slow enough to be hedged.", "route", "result")
	r.faults = counter("faults_total", "Attempts that an injected fault struck.", "route", "kind")
	r.ejections = counter("ejections_total", "Times that a pod of a balanced Service was left out.", "cause")
	r.transitions = counter("breaker_transitions_total", "Changes of a breaker's state. Only routes and gRPC methods have an operation.", "operation", "to")
	r.duration = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Namespace: namespace, Name: "call_duration_seconds",
		Help:    "Duration of admitted calls, with queueing and retries. A stream counts until it is established.",
		Buckets: []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60},
	}, []string{"policy", "dependency", "route"})
	r.MustRegister(r.duration, gauges(snapshot),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return r
}

// Transition counts a breaker's move.
func (r *Registry) Transition(policy, dependency string, to breaker.Status) {
	r.transitions.WithLabelValues(policy, dependency, to.Label, to.State.String()).Inc()
}

// Forget removes a dependency's series.
func (r *Registry) Forget(policy, dependency string) {
	r.forget(prometheus.Labels{"policy": policy, "dependency": dependency})
}

func (r *Registry) forget(labels prometheus.Labels) {
	for _, vec := range r.counters {
		vec.DeletePartialMatch(labels)
	}
	r.duration.DeletePartialMatch(labels)
}

// Route counts the calls of one route. Its series appear with its first call.
type Route struct {
	registry                 *Registry
	policy, dependency, name string

	// Every call touches these, so they are looked up once.
	once          sync.Once
	calls         [3]prometheus.Counter // by outcome.Outcome
	rejected      prometheus.Counter
	duration      prometheus.Observer
	lastRejection atomic.Pointer[rejections]
}

// Route returns the counters of a route. Calls that match none have the name "".
func (r *Registry) Route(policy, dependency, name string) *Route {
	return &Route{registry: r, policy: policy, dependency: dependency, name: name}
}

func (r *Route) resolve() {
	for _, result := range []outcome.Outcome{outcome.Neutral, outcome.Success, outcome.Failure} {
		r.calls[result] = r.series(r.registry.calls, result.String())
	}
	r.rejected = r.series(r.registry.calls, "rejected")
	r.duration = r.registry.duration.WithLabelValues(r.policy, r.dependency, r.name)
}

func (r *Route) series(vec *prometheus.CounterVec, value string) prometheus.Counter {
	return vec.WithLabelValues(r.policy, r.dependency, r.name, value)
}

// Forget removes the route's series.
func (r *Route) Forget() {
	r.registry.forget(prometheus.Labels{"policy": r.policy, "dependency": r.dependency, "route": r.name})
	r.registry.forget(prometheus.Labels{"policy": r.policy, "dependency": r.dependency, "operation": r.name})
}

// CallEnded implements observe.Observer.
func (r *Route) CallEnded(_ context.Context, call observe.Call) {
	r.once.Do(r.resolve)
	if call.Rejected != "" {
		r.countRejection(call.Rejected)
		return
	}
	r.calls[call.Outcome].Inc()
	r.duration.Observe(call.Duration.Seconds())
	r.count(r.registry.skips, string(call.Skipped))
	r.count(r.registry.hedges, string(call.Hedged))
	r.count(r.registry.observed, string(call.Withheld))
}

// count adds one to the series with that value, unless it is empty.
func (r *Route) count(vec *prometheus.CounterVec, value string) {
	if value != "" {
		r.series(vec, value).Inc()
	}
}

func (r *Route) countRejection(cause outcome.Cause) {
	r.rejected.Inc()
	last := r.lastRejection.Load()
	if last == nil || last.cause != cause {
		last = &rejections{cause, r.series(r.registry.rejections, string(cause))}
		r.lastRejection.Store(last)
	}
	last.Inc()
}

type rejections struct {
	cause outcome.Cause
	prometheus.Counter
}

// AttemptBegan implements observe.Observer.
func (r *Route) AttemptBegan(_ context.Context, attempt observe.Attempt) {
	r.count(r.registry.faults, attempt.Fault)
}

// Retrying implements observe.Observer.
func (r *Route) Retrying(context.Context, observe.Retry) {
	r.registry.retries.WithLabelValues(r.policy, r.dependency, r.name).Inc()
}

// TimedOut implements observe.Observer.
func (r *Route) TimedOut(_ context.Context, limit outcome.Limit, enforced bool) {
	if enforced {
		r.count(r.registry.timeouts, strings.TrimPrefix(string(limit), "timeouts."))
	} else {
		r.count(r.registry.observed, string(outcome.Timeout))
	}
}

// FellBack implements observe.Observer.
func (r *Route) FellBack(_ context.Context, kind executor.Fallback) {
	r.count(r.registry.fallbacks, string(kind))
}
