package recommend

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/plugintest"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/traffic"
	"github.com/breakwater-dev/breakwater/internal/render"
)

func TestLimitsSpareWhatWasSeen(t *testing.T) {
	seen := func(peak, failures float64, latency traffic.Histogram) *traffic.Series {
		return &traffic.Series{Counts: traffic.Counts{Calls: latency.Total(), Failures: failures, Latency: latency}, Gauges: traffic.Gauges{Peak: peak}}
	}
	usual := seen(12, 0, traffic.Histogram{0.1: 990, 0.5: 10})
	const (
		bulkhead = `{op: add, path: /spec/dependencies/0/bulkhead, value: {"maxConcurrent":24}}`
		response = `{op: add, path: /spec/dependencies/0/timeouts, value: {"response":"1s"}}`
	)
	for name, test := range map[string]struct {
		rules string
		seen  *traffic.Series // in each of two pods
		adds  int
		want  []string
	}{
		"twice the tail and the peak": {"", usual, 2, []string{bulkhead, response, "of 2000 calls took at most 500ms", `{op: test, path: /spec/dependencies/0/name, value: "pay"}`}},
		"beside other values":         {"timeouts: {connect: 1s}, bulkhead: {queue: {}}", usual, 2, []string{`/timeouts/response, value: "1s"`, "/bulkhead/maxConcurrent, value: 24"}},
		"never tighter than a floor":  {"", seen(1, 0, traffic.Histogram{0.001: 1000}), 2, []string{`"250ms"`, `"maxConcurrent":10`}},
		"nor than an adaptive floor":  {"bulkhead: {adaptive: {minConcurrent: 40}}", usual, 2, []string{"/bulkhead/maxConcurrent, value: 40"}},
		"already right":               {"timeouts: {response: 1s}, bulkhead: {maxConcurrent: 24}", usual, 0, []string{"\n[]\n"}},
		"too few calls":               {"", seen(1, 0, traffic.Histogram{0.1: 499}), 0, []string{"998 calls seen, and it takes 1000"}},
		"during an incident":          {"", seen(900, 100, traffic.Histogram{10: 1000}), 0, []string{"10% of its calls failed"}},
		"an unmeasured tail":          {"", seen(12, 0, traffic.Histogram{60: 900, math.Inf(1): 100}), 1, []string{bulkhead, "beyond what the agent measures"}},
		"a total that leaves no room": {"timeouts: {total: 800ms}", usual, 1, []string{"no headroom within timeouts.total 800ms"}},
		"no query timeout on TCP":     {"protocol: TCP", usual, 1, []string{bulkhead}},
		"an unseen route keeps its time": {"routes: [{name: export}, {name: own, timeouts: {response: 1m}}, {name: feed, streaming: true}]", usual, 3,
			[]string{response, `/routes/0/timeouts, value: {"response":"10s"}`}},
	} {
		t.Run(name, func(t *testing.T) {
			policy := plugintest.Policy(t, "checkout", "dependencies: [{name: pay, host: pay.test, port: 80, "+test.rules+"}]")
			sample := traffic.Sample{Series: map[traffic.Key]*traffic.Series{
				{Policy: "checkout", Dependency: "pay"}: test.seen,
				{Policy: "another", Dependency: "pay"}:  seen(500, 0, traffic.Histogram{30: 5000}),
			}}
			recommendation, err := For(policy, render.Environment{}, []traffic.Sample{sample, sample}, DefaultMinCalls)
			if err != nil {
				t.Fatal(err)
			}
			patch, err := recommendation.YAML()
			if adds := strings.Count(patch, "op: add"); err != nil || adds != test.adds {
				t.Errorf("%d changes and error %v, want %d, in\n%s", adds, err, test.adds, patch)
			}
			for _, want := range test.want {
				if !strings.Contains(patch, want) {
					t.Errorf("%s is not in\n%s", want, patch)
				}
			}
		})
	}
}

func TestTLSThatPassesThroughGetsNoResponseTimeout(t *testing.T) {
	policy := plugintest.Policy(t, "checkout", "dependencies: [{name: pay, host: pay.test, port: 443}]")
	policy.Status.Dependencies = []v1alpha1.DependencyStatus{{Name: "pay", Enforcement: v1alpha1.EnforcementConnections}}
	recommendation, err := For(policy, render.Environment{}, []traffic.Sample{{Series: map[traffic.Key]*traffic.Series{
		{Policy: "checkout", Dependency: "pay"}: {Counts: traffic.Counts{Calls: 1, Latency: traffic.Histogram{0.1: 1}}, Gauges: traffic.Gauges{Peak: 1}},
	}}}, 1)
	if changes := recommendation.Changes; err != nil || len(changes) != 1 || !strings.Contains(changes[0].Why, "bulkhead") {
		t.Errorf("got %+v, %v", changes, err)
	}
}

func TestAnOwnersRoutesAreNotPatchedAndNotCutShort(t *testing.T) {
	policy, objects := plugintest.Objects(t, plugintest.Manifest("checkout", "dependencies: [{name: gone, service: {name: pay}, ports: [absent]}, {name: pay, service: {name: pay}, port: 80}]"),
		plugintest.Service("pay", "{port: 80}"), plugintest.Owner("pay", "routes: [{name: export, match: {path: /export}}, {name: own, timeouts: {response: 1m}}]"))
	for calls, want := range map[float64]string{
		10: `- {op: add, path: /spec/dependencies/1/timeouts, value: {"response":"5s"}}`,
		1:  "No advice on pay timeouts.response: on route export of ServicePolicy shop/pay, which inherits it, 1 call seen",
	} {
		recommendation, err := For(policy, objects.Environment("shop", time.Now()), []traffic.Sample{{Series: map[traffic.Key]*traffic.Series{
			{Policy: "checkout", Dependency: "pay"}:                  {Counts: traffic.Counts{Calls: 10, Latency: traffic.Histogram{0.1: 10}}},
			{Policy: "checkout", Dependency: "pay", Route: "export"}: {Counts: traffic.Counts{Calls: calls, Latency: traffic.Histogram{2.5: calls}}},
		}}}, 10)
		patch, _ := recommendation.YAML()
		if err != nil || !strings.Contains(patch, want) || strings.Contains(patch, "/routes/") {
			t.Errorf("got %v and\n%swant %s", err, patch, want)
		}
	}
}
