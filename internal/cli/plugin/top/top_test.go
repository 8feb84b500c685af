package top

import (
	"errors"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/breaker"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/display"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/traffic"
)

var checkout = []v1alpha1.ResiliencePolicy{{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "checkout"}}}

func sample(pod string, second int64, dependencies map[string]traffic.Series) traffic.Sample {
	s := traffic.Sample{Pod: types.NamespacedName{Namespace: "shop", Name: pod}, Time: time.Unix(second, 0), Series: map[traffic.Key]*traffic.Series{
		{Policy: "another", Dependency: "pay"}: {Counts: traffic.Counts{Calls: float64(second)}},
	}}
	for name, series := range dependencies {
		s.Series[traffic.Key{Policy: "checkout", Dependency: name}] = &series
	}
	return s
}

func calls(pod string, second int64, n float64) traffic.Sample {
	return sample(pod, second, map[string]traffic.Series{"pay": {Counts: traffic.Counts{Calls: n}}})
}

func TestRatesSurviveWhatHappensToPods(t *testing.T) {
	steady := []traffic.Sample{calls("steady", 0, 100), calls("steady", 2, 120)}
	for name, test := range map[string]struct {
		before, after traffic.Sample
		agents        int
		perSecond     float64
	}{
		"each pod has its own interval":   {calls("a", 0, 50), calls("a", 4, 90), 2, 20},
		"an agent restarts":               {calls("a", 0, 5000), calls("a", 2, 6), 2, 13},
		"a dependency has its first call": {sample("a", 0, nil), calls("a", 2, 4), 2, 12},
		"a pod is replaced":               {calls("a", 0, 50), calls("b", 2, 9000), 1, 10},
		"a first reading fails":           {traffic.Sample{Pod: calls("a", 0, 0).Pod, Err: errors.New("down")}, calls("a", 2, 9000), 1, 10},
	} {
		report := Compare([]traffic.Sample{steady[0], test.before}, []traffic.Sample{steady[1], test.after}, checkout, ByDependency)
		if len(report.Rows) != 1 || report.Rows[0].Calls != test.perSecond || report.Agents != test.agents {
			t.Errorf("%s: got %+v, want %v a second from %d agents", name, report, test.perSecond, test.agents)
		}
	}
}

func TestTheWorstComesFirst(t *testing.T) {
	after := sample("a", 2, map[string]traffic.Series{
		"a-fine":   {Counts: traffic.Counts{Calls: 200, Latency: traffic.Histogram{0.001: 0, 0.005: 200}}},
		"b-hung":   {Gauges: traffic.Gauges{InFlight: 9}},
		"c-slow":   {Counts: traffic.Counts{Calls: 2, Latency: traffic.Histogram{1: 0, 3: 2}}},
		"d-flaky":  {Counts: traffic.Counts{Calls: 20, Failures: 5, Retries: 8, Timeouts: 3, Latency: traffic.Histogram{0.1: 20}}},
		"e-cutoff": {Counts: traffic.Counts{Calls: 6, Rejections: 6, Fallbacks: 6}, Gauges: traffic.Gauges{Breaker: breaker.Open}},
	})
	const want = `  DEPENDENCY  BREAKER  CALLS/S  ERRORS    P50    P99  IN-FLIGHT  TIMEOUTS/S  RETRIES/S  REJECTED/S  FALLBACKS/S
  e-cutoff    Open         3.0       -      -      -          0           -          -         3.0          3.0
  d-flaky     Closed        10     25%   50ms   99ms          0         1.5        4.0           -            -
  b-hung      Closed         -       -      -      -          9           -          -           -            -
  c-slow      Closed       1.0       -   2.0s   3.0s          0           -          -           -            -
  a-fine      Closed       100       -  3.0ms  5.0ms          0           -          -           -            -
`
	var screen display.Screen
	Compare([]traffic.Sample{sample("a", 0, nil)}, []traffic.Sample{after}, checkout, ByDependency).Show(&screen)
	if screen.String() != want {
		t.Errorf("got\n%swant\n%s", &screen, want)
	}
}
