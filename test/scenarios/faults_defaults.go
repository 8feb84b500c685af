package main

import (
	"fmt"
	"net/http"
	"strings"
	"time"
)

const (
	usualLatency = 20 * time.Millisecond
	outageLength = 7 * time.Second
	// report is the operation that breaks, where only one does.
	report, order = "reports/show", "orders/show"
)

var (
	usualApp  = app{timeout: 3 * time.Second}
	pooledApp = app{timeout: 3 * time.Second, threads: 50}

	oneRoute = traffic{flows: []flow{orders(100)}}

	unavailable = fails(http.StatusServiceUnavailable)
	allDown     = breaks(about(usualLatency), always, unavailable)

	aFifth = losesShare("a fifth of no agent's", 0.2)
)

// orders and reports ask for one of many records. The figures leave reports out.
func orders(perSecond int) flow {
	return flow{perSecond: perSecond, operations: []string{order}, items: 10_000}
}

func reports(perSecond int) flow {
	return flow{perSecond: perSecond, operations: []string{report}, items: 10_000, background: true}
}

func surge(f flow) flow {
	f.surge = true
	return f
}

func ofSecondDependency(f flow) flow {
	f.dependency = 1
	return f
}

func isReport(a attempt) bool { return a.operation == report }

func toFirstDependency(a attempt) bool { return a.dependency == 0 }

// faultsWithDefaults are met with no rule written, unless a trial has a policy.
var faultsWithDefaults = []fault{
	{
		name: "outage", title: "503s for 7 s",
		traffic: oneRoute, app: usualApp, measure: callsLost,
		server: breaks(about(usualLatency), func(a attempt) bool { return a.at < outageLength }, unavailable),
		trials: []trial{{target: losesPointsMore("no agent's loss, plus a tenth of the outage", 100*(outageLength/10).Seconds()/usualPeriod.length.Seconds())}},
	},
	{
		name: "route", title: "One route, most of the calls, gives 500: the healthy route",
		traffic: traffic{flows: []flow{reports(80), orders(20)}}, app: usualApp, measure: callsLost,
		server: breaks(about(usualLatency), isReport, fails(http.StatusInternalServerError)),
		trials: []trial{{target: losesUnder(1)}},
	},
	{
		name: "shards", title: "Most shards of one route give 503",
		traffic: oneRoute, app: usualApp, measure: callsLost,
		server: breaks(about(usualLatency), func(a attempt) bool { return a.item%20 < 13 }, unavailable),
		trials: []trial{{target: losesPointsMore("within 3 points of no agent", 3)}},
	},
	{
		name: "chain", title: "Three hops, and one route gives 503 at the last: the healthy route",
		// The rate is low because HAProxy's retries make 39 requests of each failing call.
		traffic: traffic{flows: []flow{reports(20), orders(5)}}, app: usualApp, relays: 2, measure: callsLost,
		server: breaks(about(usualLatency), isReport, unavailable),
		trials: []trial{{target: losesUnder(1)}},
	},
	{
		name: "hang-route", title: "A route hangs, in an app with 50 threads: the healthy route",
		traffic: traffic{flows: []flow{reports(45), orders(50)}}, app: pooledApp, measure: callsLost,
		server: breaks(about(usualLatency), isReport, hangs),
		trials: []trial{{target: aFifth, avoidable: true}},
	},
	hangingDependency("hang-one", "one path", []string{report}),
	hangingDependency("hang-many", "300 paths", manyOperations()),
	{
		name: "overload", title: "A server that queues, and works on abandoned calls, has half the capacity needed for 20 s",
		traffic: oneRoute, app: app{timeout: 2 * time.Second}, measure: callsLost,
		server: workerPool{workers: 15, takes: about(100 * time.Millisecond), lost: 10, lostFor: 20 * time.Second}.start,
		trials: []trial{{target: losesShare("half of no agent's", 0.5), avoidable: true}},
	},
	{
		name: "slower", title: "Healthy answers become 20 times slower",
		traffic: oneRoute, app: usualApp, measure: callsLost,
		server: breaks(about(usualLatency), always, succeeds(about(20*usualLatency))),
		trials: []trial{{target: losesUnder(1)}},
	},
	{
		name: "surge", title: "Traffic triples",
		traffic: traffic{flows: []flow{orders(100), surge(orders(200))}}, app: usualApp, measure: callsLost,
		server: breaks(about(usualLatency), never, nil),
		trials: []trial{{target: losesUnder(1)}},
	},
	flaky(overHTTP, trial{target: losesUnder(0.2), avoidable: true}),
	flaky(overGRPC,
		trial{policy: policy{title: "no rule, so no retry"}, target: losesPointsMore("no more than no agent", 0)},
		trial{
			policy: policy{"an `idempotent` route", []string{"routes: [{name: show, match: {pathPrefix: " + grpcPackage + order + "}, idempotent: true}]"}},
			target: losesUnder(0.2), avoidable: true,
		}),
	{
		name: "quiet", title: "An outage's first 5 s, with 50 quiet callers",
		waysAtOnce: 3, // starting its hundred processes would disturb other scenarios
		period:     period{warmUp: usualPeriod.warmUp, length: 5 * time.Second},
		traffic:    traffic{callers: 50, flows: []flow{orders(100)}}, app: usualApp, measure: attemptsPerCall,
		server: allDown,
		trials: []trial{{target: attemptsAtMost(1.25)}},
	},
	{
		name: "busy", title: "An outage of 30 s, with one busy caller",
		traffic: oneRoute, app: usualApp, measure: attemptsPerCall,
		server: allDown,
		trials: []trial{{target: attemptsAtMost(0.1)}},
	},
	{
		name: "crowd", title: "Six callers offer 75/s to a capacity of 50/s",
		traffic: traffic{callers: 6, flows: []flow{orders(30), surge(orders(45))}}, app: usualApp,
		server: workerPool{workers: 5, takes: about(100 * time.Millisecond)}.start,
		measure: func(r record) string {
			return fmt.Sprintf("%.1f a second served, %s", r.servedPerSecond(forever), callsLost(r))
		},
		trials: []trial{
			nearCapacity("no rule"),
			nearCapacity("`profile: Internal`", "profile: Internal"),
			nearCapacity("`adaptive`", "bulkhead: {adaptive: {}}"),
			nearCapacity("both", "profile: Internal", "bulkhead: {adaptive: {}}"),
		},
	},
}

func hangingDependency(name, paths string, operations []string) fault {
	return fault{
		name: name, title: "A dependency with " + paths + " hangs, in an app with 50 threads: a second dependency",
		traffic: traffic{flows: []flow{{perSecond: 60, operations: operations, background: true}, ofSecondDependency(orders(50))}}, app: pooledApp, measure: callsLost,
		server: breaks(about(usualLatency), toFirstDependency, hangs),
		trials: []trial{{target: aFifth, avoidable: true}},
	}
}

// manyOperations returns 300. They are made of words, since paths that differ only in an id are one operation.
func manyOperations() (all []string) {
	const (
		nouns = "accounts baskets brands coupons customers invoices labels offers parcels payments " +
			"prices products refunds returns reviews sellers shelves stock stores taxes"
		verbs = "audit check compare count export find history latest list preview rank search show summary totals"
	)
	for noun := range strings.FieldsSeq(nouns) {
		for verb := range strings.FieldsSeq(verbs) {
			all = append(all, noun+"/"+verb)
		}
	}
	return all
}

// flaky has enough calls to show a loss of one in a thousand.
func flaky(over protocol, trials ...trial) fault {
	return fault{
		name: "flaky", title: "One attempt in ten fails", protocols: []protocol{over},
		traffic: traffic{flows: []flow{orders(500)}}, app: usualApp, measure: callsLost,
		server: breaks(about(usualLatency), oneIn(10), unavailable),
		trials: trials,
	}
}

func nearCapacity(title string, rules ...string) trial {
	return trial{
		policy: policy{title, rules}, avoidable: true,
		target: target{"40 a second, four fifths of the capacity", func(agent, _ record) bool { return agent.servedPerSecond(forever) >= 40 }},
	}
}
