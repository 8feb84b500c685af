package main

import (
	"fmt"
	"time"
)

// capacityDeadline is three times the usual latency of the capacity scenario.
const capacityDeadline = 150 * time.Millisecond

var patientApp = app{timeout: patientTimeout}

func steadily(flows ...flow) traffic { return traffic{flows: flows, steady: true} }

// faultsWithRules each show one rule that a policy writes.
var faultsWithRules = []fault{
	// The warm-up fills the retry budget and delays the trip. The outage is long enough
	// for one round of three probes.
	{
		name: "down", title: "Dependency down, 500 calls/s", protocols: []protocol{overHTTP}, waysAtOnce: 3,
		period:  period{warmUp: 10 * time.Second, length: 40 * time.Second},
		traffic: steadily(orders(500)), app: patientApp,
		server:  breaks(exactly(0), always, unavailable),
		haproxy: []string{"option httpchk", "default-server check inter 30s observe layer7 error-limit 5 on-error mark-down"},
		measure: func(r record) string { return r.trip().String() },
		trials: []trial{{
			policy: policy{"`strategy: Classic`", []string{"circuitBreaker: {strategy: Classic}"}},
			target: target{"under 1.25 times the load in any 10 s, only probes after the trip, p99 under 5 ms once open", func(agent, _ record) bool {
				t := agent.trip()
				return t.load < 1.25 && t.after > 0 && t.reached <= 3 && t.p99 < 5*time.Millisecond
			}},
		}},
	},
	// The bulkheads follow the sizing rule: threads over dependencies, less 20%.
	{
		name: "hung", title: "One dependency hangs, a second is healthy", protocols: []protocol{overHTTP}, waysAtOnce: 1,
		period:  period{warmUp: 8 * time.Second, length: 8 * time.Second},
		traffic: steadily(reports(200), ofSecondDependency(orders(200))),
		app:     app{timeout: patientTimeout, threads: 50, waitsForThread: true},
		server:  breaks(exactly(usualLatency), toFirstDependency, hangs),
		haproxy: []string{"timeout queue 1ms", "default-server maxconn 20"},
		measure: func(r record) string {
			return fmt.Sprintf("p99 from %v to %v", r.warmUp().p99(untilSuccess), r.measured().p99(untilSuccess))
		},
		trials: []trial{{
			policy: policy{"a bulkhead", []string{"bulkhead: {maxConcurrent: 20}"}},
			target: target{"the second's p99 within 10% of normal", func(agent, _ record) bool {
				return agent.measured().p99(untilSuccess) <= agent.warmUp().p99(untilSuccess)*11/10
			}},
		}},
	},
	// HAProxy cannot hedge, so it gives an attempt up after as long, and retries.
	{
		name: "tail", title: "2% of calls take 1 s", protocols: []protocol{overHTTP}, waysAtOnce: 3,
		period:  period{length: 10 * time.Second},
		traffic: steadily(orders(500)), app: patientApp,
		server:  breaks(exactly(10*time.Millisecond), oneIn(50), succeeds(exactly(time.Second))),
		haproxy: []string{"timeout server 50ms"},
		measure: func(r record) string {
			return fmt.Sprintf("p99 %v, %.1f%% more load", r.measured().p99(untilEnd), 100*(r.attemptsPerCall()-1))
		},
		trials: []trial{{
			policy: policy{"hedging", []string{"hedge: {delay: 50ms}"}},
			target: target{"p99 ten times lower, for under 10% more load", func(agent, direct record) bool {
				return 10*agent.measured().p99(untilEnd) <= direct.measured().p99(untilEnd) && agent.attemptsPerCall() < 1.1 && agent.lost() == 0
			}},
		}},
	},
	// The 40 workers are offered three quarters of what they can do. The 10 that stay
	// can answer 200 calls a second.
	{
		name: "capacity", title: "Dependency loses three quarters of its capacity", protocols: []protocol{overHTTP}, waysAtOnce: 2,
		period:  period{warmUp: 3 * time.Second, length: 15 * time.Second},
		traffic: steadily(orders(600)), app: patientApp,
		server:  workerPool{workers: 40, takes: about(50 * time.Millisecond), lost: 30, lostFor: forever, dropsAbandoned: true}.start,
		haproxy: []string{"timeout queue 1ms", "default-server maxconn 40"},
		measure: func(r record) string {
			return fmt.Sprintf("%.0f a second in time", r.servedPerSecond(capacityDeadline))
		},
		trials: []trial{{
			policy:   policy{"an adaptive bulkhead", []string{"bulkhead: {maxConcurrent: 40, adaptive: {}}"}},
			baseline: &policy{"a fixed limit", []string{"bulkhead: {maxConcurrent: 40}"}},
			target: target{"twice the in-deadline answers of a fixed limit sized for full capacity", func(agent, fixed record) bool {
				return agent.servedPerSecond(capacityDeadline) >= 2*max(fixed.servedPerSecond(capacityDeadline), 1)
			}},
		}},
	},
}
