// Package traffic reads agents' metrics, and does sums with them.
package traffic

import (
	"fmt"
	"io"
	"math"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/types"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/breaker"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

// Sample is one reading of one agent.
type Sample struct {
	Pod  types.NamespacedName
	Time time.Time
	// Err says why there are no Series.
	Err    error
	Series map[Key]*Series
}

// Key names a route. Route is empty for the calls that match none.
type Key struct{ Policy, Dependency, Route string }

// Series is what an agent has counted for a route since it started.
type Series struct {
	Counts
	// Gauges belong to a dependency, and so are set only where Route is empty.
	Gauges
	// RouteBreaker is the state of the breaker that has the route's name. It comes from AddState.
	RouteBreaker breaker.State
}

// Gauges are a dependency's state at one moment.
type Gauges struct {
	Breaker breaker.State
	// Tripped names the operations and addresses whose breakers are not closed. Metrics
	// hold no path, so it comes from AddState.
	Tripped []string
	// InFlight calls hold a place in the bulkhead or wait for one. Peak is the
	// most that there have been.
	InFlight, Peak float64
}

// readers say what each metric adds to its series.
var readers = map[string]func(*Series, *dto.Metric){
	"breakwater_calls_total": func(s *Series, m *dto.Metric) {
		s.Calls += value(m)
		switch label(m, "outcome") {
		case outcome.Failure.String():
			s.Failures += value(m)
		case "rejected":
			s.Rejections += value(m)
		}
	},
	"breakwater_retries_total":   func(s *Series, m *dto.Metric) { s.Retries += value(m) },
	"breakwater_timeouts_total":  func(s *Series, m *dto.Metric) { s.Timeouts += value(m) },
	"breakwater_fallbacks_total": func(s *Series, m *dto.Metric) { s.Fallbacks += value(m) },
	"breakwater_breaker_state":   func(s *Series, m *dto.Metric) { s.Breaker = breaker.State(min(value(m), float64(breaker.Open))) },
	"breakwater_bulkhead_in_use": func(s *Series, m *dto.Metric) { s.InFlight += value(m) },
	"breakwater_bulkhead_queued": func(s *Series, m *dto.Metric) { s.InFlight += value(m) },
	"breakwater_bulkhead_peak":   func(s *Series, m *dto.Metric) { s.Peak = value(m) },
	"breakwater_call_duration_seconds": func(s *Series, m *dto.Metric) {
		s.Latency = Histogram{}
		var below float64
		for _, bucket := range m.GetHistogram().GetBucket() {
			if bound := bucket.GetUpperBound(); bound > 0 {
				upTo := max(below, count(float64(bucket.GetCumulativeCount())+bucket.GetCumulativeCountFloat()))
				s.Latency[bound], below = upTo-below, upTo
			}
		}
	},
}

// Parse reads an agent's /metrics.
func Parse(r io.Reader) (map[Key]*Series, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(r)
	if err != nil {
		return nil, fmt.Errorf("read metrics: %w", err)
	}
	series := map[Key]*Series{}
	for name, read := range readers {
		for _, metric := range families[name].GetMetric() {
			key := Key{label(metric, "policy"), label(metric, "dependency"), label(metric, "route")}
			if series[key] == nil {
				series[key] = &Series{}
			}
			read(series[key], metric)
		}
	}
	return series, nil
}

// Degraded reports whether some breaker is not closed.
func (s *Sample) Degraded() bool {
	for _, series := range s.Series {
		if series.Breaker != breaker.Closed {
			return true
		}
	}
	return false
}

// AddState takes from an agent's state what its metrics lack.
func (s *Sample) AddState(state agentconfig.State) {
	for _, policy := range state.Policies {
		for _, dep := range policy.Dependencies {
			for _, part := range dep.Breakers {
				s.addPart(Key{Policy: policy.Name, Dependency: dep.Name}, part)
			}
		}
	}
}

func (s *Sample) addPart(key Key, part agentconfig.PartState) {
	if dependency := s.Series[key]; dependency != nil {
		dependency.Tripped = append(dependency.Tripped, part.Name())
	}
	key.Route = part.Operation
	if route := s.Series[key]; route != nil && key.Route != "" {
		route.RouteBreaker = breaker.HalfOpen
		if part.Breaker == agentconfig.BreakerOpen {
			route.RouteBreaker = breaker.Open
		}
	}
}

func label(metric *dto.Metric, name string) string {
	for _, pair := range metric.GetLabel() {
		if pair.GetName() == name {
			return pair.GetValue()
		}
	}
	return ""
}

func value(metric *dto.Metric) float64 {
	return count(metric.GetCounter().GetValue() + metric.GetGauge().GetValue())
}

// count takes what cannot be a number of calls for zero, so that one pod that
// talks nonsense does not spoil every sum.
func count(n float64) float64 {
	if n > 0 && n < math.MaxInt64 {
		return n
	}
	return 0
}

// Unread describes the samples that failed, or is empty if none did.
func Unread(samples []Sample) string {
	var failed []Sample
	for _, sample := range samples {
		if sample.Err != nil {
			failed = append(failed, sample)
		}
	}
	if len(failed) == 0 {
		return ""
	}
	return fmt.Sprintf("%d of %d agents could not be read; pod %s: %v", len(failed), len(samples), failed[0].Pod.Name, failed[0].Err)
}
