package metrics

import "github.com/prometheus/client_golang/prometheus"

// Queue counts what happens to one dependency's queue.
type Queue struct {
	registry *Registry

	// Messages has the label stream, Deliveries outcome, and Skipped route and reason.
	Messages            *prometheus.GaugeVec
	Deliveries, Skipped *prometheus.CounterVec
	Available           prometheus.Gauge
}

// Queue starts to export a dependency's queue. Any earlier one must have been forgotten.
func (r *Registry) Queue(policy, dependency string) *Queue {
	opts := func(name, help string) prometheus.Opts {
		return prometheus.Opts{
			Namespace: namespace, Subsystem: "queue", Name: name, Help: help,
			ConstLabels: prometheus.Labels{"policy": policy, "dependency": dependency},
		}
	}
	q := &Queue{
		registry: r,
		Messages: prometheus.NewGaugeVec(prometheus.GaugeOpts(opts("messages",
			"Writes that the broker holds, for all pods together.")), []string{"stream"}),
		Deliveries: prometheus.NewCounterVec(prometheus.CounterOpts(opts("deliveries_total",
			"Stored writes that this agent has dealt with.")), []string{"outcome"}),
		Skipped: prometheus.NewCounterVec(prometheus.CounterOpts(opts("skipped_total",
			"Failed writes that the queue did not take.")), []string{"route", "reason"}),
		Available: prometheus.NewGauge(prometheus.GaugeOpts(opts("available",
			"1 while the broker is connected, confirms writes and has room."))),
	}
	r.MustRegister(q.collectors()...)
	return q
}

func (q *Queue) collectors() []prometheus.Collector {
	return []prometheus.Collector{q.Messages, q.Deliveries, q.Skipped, q.Available}
}

// Forget removes the queue's series.
func (q *Queue) Forget() {
	for _, collector := range q.collectors() {
		q.registry.Unregister(collector)
	}
}
