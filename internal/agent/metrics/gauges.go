package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/breakwater-dev/breakwater/internal/breaker"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

// Snapshot is the agent's state at the moment of a scrape.
type Snapshot struct {
	// Revisions maps each policy's name to the revision that runs.
	Revisions     map[string]string
	ConfigRefused bool
	LeaseLapses   uint64
	Dependencies  []DependencySnapshot
}

// DependencySnapshot is one dependency's part of a Snapshot.
type DependencySnapshot struct {
	Policy, Name string
	Breaker      breaker.State
	// Tripped holds the breakers of operations and addresses that are not closed.
	Tripped  []breaker.Status
	Bulkhead executor.BulkheadUsage
	Guidance GuidanceSnapshot
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(prometheus.BuildFQName(namespace, "", name), help, labels, nil)
}

var (
	configInfo      = describe("config_info", "The revision of each policy that runs.", "policy", "revision")
	configRefused   = describe("config_refused", "1 while the newest document is refused and the last good one runs.")
	leaseLapses     = describe("lease_lapses_total", "Times that capture leases ran out before they were renewed.")
	breakerState    = describe("breaker_state", "0 is Closed, 2 Open: all that is called fails. 1 is HalfOpen, or a failure of some of it.", "policy", "dependency")
	breakersTripped = describe("breakers_tripped", "Breakers of operations and addresses that are not closed. Only routes and gRPC methods have an operation.", "policy", "dependency", "operation", "state")
	bulkheadInUse   = describe("bulkhead_in_use", "Calls that hold a place.", "policy", "dependency")
	bulkheadQueued  = describe("bulkhead_queued", "Calls that wait for a place.", "policy", "dependency")
	bulkheadPeak    = describe("bulkhead_peak", "The most calls that have held or awaited a place at once.", "policy", "dependency")
	bulkheadLimit   = describe("bulkhead_limit", "Places in the bulkhead, if it has a limit.", "policy", "dependency")
)

// gauges reads values when they are asked for, so that calls pay nothing for them.
type gauges func() Snapshot

// Describe sends nothing: the set of series follows the policies.
func (gauges) Describe(chan<- *prometheus.Desc) {}

func (g gauges) Collect(out chan<- prometheus.Metric) {
	snapshot := g()
	gauge := func(desc *prometheus.Desc, value int, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	for policy, revision := range snapshot.Revisions {
		gauge(configInfo, 1, policy, revision)
	}
	refused := 0
	if snapshot.ConfigRefused {
		refused = 1
	}
	gauge(configRefused, refused)
	out <- prometheus.MustNewConstMetric(leaseLapses, prometheus.CounterValue, float64(snapshot.LeaseLapses))
	for _, d := range snapshot.Dependencies {
		gauge(breakerState, int(d.Breaker), d.Policy, d.Name)
		gauge(bulkheadInUse, d.Bulkhead.InUse, d.Policy, d.Name)
		gauge(bulkheadQueued, d.Bulkhead.Queued, d.Policy, d.Name)
		gauge(bulkheadPeak, d.Bulkhead.Peak, d.Policy, d.Name)
		if d.Bulkhead.Limit < rule.Unlimited {
			gauge(bulkheadLimit, d.Bulkhead.Limit, d.Policy, d.Name)
		}
		tripped := map[[2]string]int{}
		for _, part := range d.Tripped {
			tripped[[2]string{part.Label, part.State.String()}]++
		}
		for labels, n := range tripped {
			gauge(breakersTripped, n, d.Policy, d.Name, labels[0], labels[1])
		}
		d.Guidance.collect(gauge, d.Policy, d.Name)
	}
}
