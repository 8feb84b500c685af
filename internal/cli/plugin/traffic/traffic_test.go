package traffic

import (
	"context"
	"math"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/breakwater-dev/breakwater/internal/agent/metrics"
	"github.com/breakwater-dev/breakwater/internal/agent/observe"
	"github.com/breakwater-dev/breakwater/internal/breaker"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

// agentPage returns what the agent's own registry serves after some calls.
func agentPage() string {
	registry := metrics.NewRegistry(func() metrics.Snapshot {
		return metrics.Snapshot{Dependencies: []metrics.DependencySnapshot{{
			Policy: "checkout", Name: "pay", Breaker: breaker.HalfOpen, Bulkhead: executor.BulkheadUsage{InUse: 2, Queued: 1, Peak: 7},
		}}}
	})
	route := registry.Route("checkout", "pay", "quote")
	ctx := context.Background()
	route.CallEnded(ctx, observe.Call{Outcome: outcome.Success, Duration: 20 * time.Millisecond})
	route.CallEnded(ctx, observe.Call{Outcome: outcome.Neutral, Duration: 20 * time.Millisecond})
	route.CallEnded(ctx, observe.Call{Outcome: outcome.Failure, Duration: time.Hour})
	route.CallEnded(ctx, observe.Call{Rejected: outcome.BulkheadFull})
	route.Retrying(ctx, observe.Retry{})
	route.TimedOut(ctx, outcome.LimitResponse, true)
	route.TimedOut(ctx, outcome.LimitTotal, true)
	route.FellBack(ctx, executor.Static)
	page := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/", nil))
	return page.Body.String()
}

func TestParseReadsWhatTheAgentServes(t *testing.T) {
	series, err := Parse(strings.NewReader(agentPage()))
	if err != nil {
		t.Fatal(err)
	}
	if got, want := series[Key{"checkout", "pay", ""}].Gauges, (Gauges{Breaker: breaker.HalfOpen, InFlight: 3, Peak: 7}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	got := series[Key{"checkout", "pay", "quote"}].Counts
	if h := got.Latency; h.Total() != 3 || h[0.025] != 2 || h[math.Inf(1)] != 1 {
		t.Errorf("latency is %v", h)
	}
	if want := (Counts{Calls: 4, Failures: 1, Rejections: 1, Retries: 1, Timeouts: 2, Fallbacks: 1, Latency: got.Latency}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestQuantile(t *testing.T) {
	for name, test := range map[string]struct {
		histogram Histogram
		q         float64
		want      Quantile
	}{
		"no calls":             {Histogram{1: 0, math.Inf(1): 0}, 0.5, Quantile{}},
		"the first bucket":     {Histogram{1: 4, 2: 0}, 0.5, Quantile{0.5, 1}},
		"after empty buckets":  {Histogram{1: 0, 2: 0, 4: 8}, 0.25, Quantile{2.5, 4}},
		"the end of a bucket":  {Histogram{1: 1, 2: 0, 4: 1}, 0.5, Quantile{1, 1}},
		"past the last bucket": {Histogram{1: 9, 60: 0, math.Inf(1): 1}, 0.99, Quantile{60, math.Inf(1)}},
	} {
		if got := test.histogram.Quantile(test.q); got != test.want {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func FuzzAnyPageGivesUsableNumbers(f *testing.F) {
	f.Add(agentPage())
	f.Add("# TYPE breakwater_breaker_state gauge\nbreakwater_breaker_state 99\n# TYPE breakwater_calls_total counter\nbreakwater_calls_total NaN\n")
	f.Add("# TYPE breakwater_call_duration_seconds histogram\nbreakwater_call_duration_seconds_bucket{le=\"NaN\"} 3\nbreakwater_call_duration_seconds_bucket{le=\"1\"} -2\n")
	f.Fuzz(func(t *testing.T, page string) {
		series, _ := Parse(strings.NewReader(page))
		for _, s := range series {
			for _, n := range []float64{s.Calls, s.InFlight, s.Latency.Quantile(0.99).Estimate} {
				if n < 0 || math.IsNaN(n) || math.IsInf(n, 0) {
					t.Errorf("%v in %+v, %s", n, s, s.Breaker)
				}
			}
			if s.Breaker > breaker.Open {
				t.Errorf("breaker state %d", s.Breaker)
			}
		}
	})
}
