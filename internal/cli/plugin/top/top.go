// Package top turns two readings of some agents into rates and latencies.
package top

import (
	"cmp"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/breaker"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/traffic"
)

// Split says what a dependency's calls are divided by.
type Split string

// The splits.
const (
	ByDependency Split = "dependency"
	ByRoute      Split = "route"
	ByPod        Split = "pod"
)

// Report is the traffic between two readings.
type Report struct {
	// Agents counts those that answered both times.
	Agents int   `json:"agents"`
	Rows   []Row `json:"items"`
}

// Subject is what a Row is about. Route and Pod are set only by their Split.
type Subject struct {
	Namespace  string `json:"namespace"`
	Policy     string `json:"policy"`
	Dependency string `json:"dependency"`
	Route      string `json:"route,omitempty"`
	Pod        string `json:"pod,omitempty"`
}

// Row sums up some calls.
type Row struct {
	Subject
	// Breaker is the worst of the pods'. A route has it only if it has tripped by
	// itself, and has no InFlight.
	Breaker  v1alpha1.BreakerState `json:"breaker,omitempty"`
	InFlight int                   `json:"inFlight"`
	// Tripped names the operations and addresses whose breakers are not closed.
	Tripped []string `json:"tripped,omitempty"`

	Calls      float64 `json:"callsPerSecond"`
	Errors     float64 `json:"errorsPerSecond"`
	Timeouts   float64 `json:"timeoutsPerSecond"`
	Retries    float64 `json:"retriesPerSecond"`
	Rejections float64 `json:"rejectionsPerSecond"`
	Fallbacks  float64 `json:"fallbacksPerSecond"`
	// P50 and P99 are zero if no admitted call ended.
	P50 float64 `json:"p50Seconds,omitempty"`
	P99 float64 `json:"p99Seconds,omitempty"`
}

// Compare reports on the given policies, worst first. A pod counts only if it
// answered both times.
func Compare(before, after []traffic.Sample, policies []v1alpha1.ResiliencePolicy, split Split) Report {
	wanted := map[types.NamespacedName]bool{}
	for i := range policies {
		wanted[types.NamespacedName{Namespace: policies[i].Namespace, Name: policies[i].Name}] = true
	}
	earlier := map[types.NamespacedName]traffic.Sample{}
	for _, sample := range before {
		earlier[sample.Pod] = sample
	}

	report, sums := Report{Rows: []Row{}}, map[Subject]*traffic.Series{}
	for _, now := range after {
		then, known := earlier[now.Pod]
		if !known || then.Err != nil || now.Err != nil || !now.Time.After(then.Time) {
			continue
		}
		report.Agents++
		for key, series := range now.Series {
			if !wanted[types.NamespacedName{Namespace: now.Pod.Namespace, Name: key.Policy}] {
				continue
			}
			subject := split.subject(now.Pod, key)
			if sums[subject] == nil {
				sums[subject] = &traffic.Series{}
			}
			sum, was := sums[subject], cmp.Or(then.Series[key], &traffic.Series{})
			sum.Add(series.Since(was.Counts), 1/now.Time.Sub(then.Time).Seconds())
			sum.Breaker, sum.InFlight = max(sum.Breaker, series.Breaker), sum.InFlight+series.InFlight
			sum.RouteBreaker = max(sum.RouteBreaker, series.RouteBreaker)
			sum.Tripped = append(sum.Tripped, series.Tripped...)
		}
	}
	for subject, sum := range sums {
		report.Rows = append(report.Rows, newRow(subject, sum))
	}
	slices.SortFunc(report.Rows, worstFirst)
	return report
}

func (s Split) subject(pod types.NamespacedName, key traffic.Key) Subject {
	subject := Subject{Namespace: pod.Namespace, Policy: key.Policy, Dependency: key.Dependency}
	switch s {
	case ByRoute:
		subject.Route = key.Route
	case ByPod:
		subject.Pod = pod.Name
	}
	return subject
}

func newRow(subject Subject, sum *traffic.Series) Row {
	round := func(n float64) float64 { return math.Round(n*1e6) / 1e6 }
	row := Row{
		Subject: subject, InFlight: int(sum.InFlight),
		Calls: round(sum.Calls), Errors: round(sum.Failures), Timeouts: round(sum.Timeouts),
		Retries: round(sum.Retries), Rejections: round(sum.Rejections), Fallbacks: round(sum.Fallbacks),
		P50: round(sum.Latency.Quantile(0.5).Estimate), P99: round(sum.Latency.Quantile(0.99).Estimate),
	}
	if subject.Route == "" {
		row.Breaker = v1alpha1.BreakerState(sum.Breaker.String())
		row.Tripped = slices.Compact(slices.Sorted(slices.Values(sum.Tripped)))
	} else if sum.RouteBreaker != breaker.Closed {
		row.Breaker = v1alpha1.BreakerState(sum.RouteBreaker.String())
	}
	return row
}

// stuck reports whether calls are under way and none ended, as when a dependency hangs.
func (r *Row) stuck() bool { return r.InFlight > 0 && r.Calls == 0 }

// worstFirst puts what fails before what is slow. It ranks coarsely, so that
// healthy rows keep their places from one reading to the next.
func worstFirst(a, b Row) int {
	rank := func(r Row) int {
		return slices.Index([]bool{
			r.Rejections > 0 || r.Breaker != "" && r.Breaker != v1alpha1.BreakerClosed,
			r.Errors > 0,
			r.P99 >= slow || r.stuck(),
			true,
		}, true)
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Policy, b.Policy),
		cmp.Compare(a.Dependency, b.Dependency), cmp.Compare(a.Route, b.Route), cmp.Compare(a.Pod, b.Pod))
}
