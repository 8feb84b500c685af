// Package recommend derives timeouts and bulkhead sizes from what agents have seen.
package recommend

import (
	"fmt"
	"slices"
	"time"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/display"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/related"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/traffic"
	"github.com/breakwater-dev/breakwater/internal/render"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

// DefaultMinCalls is the fewest calls of which a 99.9th percentile says anything.
const DefaultMinCalls = 1000

const (
	quantile = 0.999
	// headroom multiplies what was seen, since a limit must spare healthy calls.
	headroom = 2
	// leastResponse outlasts one lost packet, which Linux resends after 200 ms.
	leastResponse = 250 * time.Millisecond
	// leastConcurrent leaves a quiet caller room for a burst.
	leastConcurrent = 10
	// The most that the schema admits.
	mostConcurrent   = 1_000_000
	mostDependencies = 100
	longestName      = 63
	// mostFailures is the share of bad calls past which a sample is of an
	// incident, and not of normal service.
	mostFailures = 0.05
)

// Recommendation is a patch for one policy.
type Recommendation struct {
	Policy  string
	Agents  int
	Changes []Change
	// Skipped says what has no recommendation, and why.
	Skipped []string
}

// Change is a part of the patch, with its grounds.
type Change struct {
	Why        string
	Operations []Operation
}

// For returns the recommendation for a policy, from samples of its agents. A
// dependency or route needs minCalls calls to get one.
func For(policy *v1alpha1.ResiliencePolicy, env render.Environment, samples []traffic.Sample, minCalls int) (Recommendation, error) {
	rendered, err := render.Policy(policy, env)
	if err != nil {
		return Recommendation{}, fmt.Errorf("policy %s is invalid: %w", policy.Name, err)
	}
	r := Recommendation{Policy: policy.Namespace + "/" + policy.Name}
	seen := observed{}
	for _, sample := range samples {
		if sample.Err == nil {
			r.Agents++
			seen.add(sample, policy.Name)
		}
	}
	named := len(policy.Spec.Dependencies)
	for _, dep := range related.Dependencies(policy, &rendered.Policy, env) {
		a := adviser{Recommendation: &r, index: dep.Index, written: dep.Written, spec: dep.Rendered, routes: dep.Routes, minCalls: minCalls}
		a.connections = a.spec.TCP || slices.ContainsFunc(policy.Status.Dependencies, func(d v1alpha1.DependencyStatus) bool {
			return d.Name == a.spec.Name && d.Enforcement == v1alpha1.EnforcementConnections
		})
		switch {
		case !dep.Discovered():
			a.advise(seen[a.spec.Name])
		case seen[a.spec.Name] != nil && a.adviseDiscovered(policy, named, seen[a.spec.Name]):
			named++
		}
	}
	return r, nil
}

// observed holds each dependency's routes, summed over the pods. Peak is that of
// the busiest pod, since each has a bulkhead of its own.
type observed map[string]map[string]traffic.Series

func (o observed) add(sample traffic.Sample, policy string) {
	for key, series := range sample.Series {
		if key.Policy != policy {
			continue
		}
		if o[key.Dependency] == nil {
			o[key.Dependency] = map[string]traffic.Series{}
		}
		sum := o[key.Dependency][key.Route]
		sum.Add(series.Counts, 1)
		sum.Peak = max(sum.Peak, series.Peak)
		o[key.Dependency][key.Route] = sum
	}
}

// adviser works on one dependency.
type adviser struct {
	*Recommendation
	index   int
	written *v1alpha1.Dependency
	spec    *agentconfig.Dependency
	// routes match those of spec one for one.
	routes   []render.Route
	minCalls int
	// connections says that the calls are not requests: TCP, or TLS that passes through.
	connections bool
}

func (a *adviser) advise(routes map[string]traffic.Series) {
	var all traffic.Counts
	for _, series := range routes {
		all.Add(series.Counts, 1)
	}
	if why := a.distrust(all); why != "" {
		a.skip(a.spec.Name, why)
		return
	}
	a.adviseBulkhead(routes[""].Peak)
	if a.connections {
		return // a connection's time to open says nothing of its requests
	}

	moved := a.adviseResponse(a.spec.Name, a.dependencyPlace(), a.written.Timeouts, a.spec.Rules.Timeouts, a.sharedResponse(routes), false)
	for j, route := range a.spec.Routes {
		if written := a.routes[j].Timeouts; !route.Streaming && !route.Owners {
			inherits := moved && written.Response == ""
			fit := a.response(route.Rules.Timeouts, routes[route.Name].Counts)
			a.adviseResponse(a.spec.Name+"/"+route.Name, a.routePlace(j), written, route.Rules.Timeouts, fit, inherits)
		}
	}
}

// adviseDiscovered reports whether it changed a dependency of allServices, which the patch
// then names at that index. The name stays, and so do its metrics and overrides.
func (a *adviser) adviseDiscovered(policy *v1alpha1.ResiliencePolicy, index int, routes map[string]traffic.Series) bool {
	if index >= mostDependencies || len(a.spec.Name) > longestName {
		a.skip(a.spec.Name, fmt.Sprintf("the policy cannot name it, since it holds up to %d names of up to %d characters", mostDependencies, longestName))
		return false
	}
	a.index = index
	earlier := len(a.Changes)
	a.advise(routes)
	if len(a.Changes) == earlier {
		return false
	}
	naming := Change{Why: a.spec.Name + " comes from allServices, so it is named first", Operations: appendDependency(policy, index, a.written)}
	a.Changes = slices.Insert(a.Changes, earlier, naming)
	return true
}

// sharedResponse returns the dependency's timeout. The owner's routes that inherit it must fit
// within it, since the patch cannot give them one of their own.
func (a *adviser) sharedResponse(routes map[string]traffic.Series) response {
	longest := a.response(a.spec.Rules.Timeouts, routes[""].Counts)
	for j, route := range a.spec.Routes {
		if longest.limit == 0 || !route.Owners || route.Streaming || a.routes[j].Timeouts.Response != "" {
			continue
		}
		fit := a.response(route.Rules.Timeouts, routes[route.Name].Counts)
		if fit.limit == 0 || fit.limit > longest.limit {
			longest = response{fit.limit, fmt.Sprintf("on route %s of %s, which inherits it, %s", route.Name, display.Owner(a.routes[j].Owner), fit.why)}
		}
	}
	return longest
}

// distrust says why counts are no basis for a limit, or is empty.
func (a *adviser) distrust(counts traffic.Counts) string {
	switch bad := counts.Failures + counts.Rejections; {
	case counts.Calls < float64(a.minCalls):
		return fmt.Sprintf("%s seen, and it takes %d", display.Count(int64(counts.Calls), "call", "calls"), a.minCalls)
	case bad > mostFailures*counts.Calls:
		return fmt.Sprintf("%.0f%% of its calls failed or were rejected, so they do not show normal service", 100*bad/counts.Calls)
	}
	return ""
}

func (a *adviser) skip(what, why string) { a.Skipped = append(a.Skipped, what+": "+why) }

func (a *adviser) adviseBulkhead(peak float64) {
	if peak == 0 {
		a.skip(a.spec.Name, "its agents report no concurrency")
		return
	}
	// The schema refuses a limit below an adaptive bulkhead's floor.
	floor := max(leastConcurrent, a.spec.Bulkhead.MinConcurrent)
	if adaptive := a.written.Bulkhead.Adaptive; adaptive != nil {
		floor = max(floor, int(adaptive.MinConcurrent))
	}
	if limit := int(min(max(headroom*peak, float64(floor)), mostConcurrent)); limit != a.spec.Bulkhead.MaxConcurrent {
		a.Changes = append(a.Changes, Change{
			Why:        fmt.Sprintf("%s: at most %.0f at once in one pod, so bulkhead.maxConcurrent %s → %d", a.spec.Name, peak, display.Places(a.spec.Bulkhead.MaxConcurrent), limit),
			Operations: set(a.dependencyPlace(), "bulkhead", a.written.Bulkhead != v1alpha1.Bulkhead{}, "maxConcurrent", limit),
		})
	}
}

// adviseResponse reports whether it changed the timeout. inherits says that the
// patch would change it anyway, by way of the dependency's.
func (a *adviser) adviseResponse(what string, at place, written v1alpha1.Timeouts, now rule.Timeouts, fit response, inherits bool) bool {
	limit, why := fit.limit, fit.why
	change := func(limit time.Duration, why string) {
		a.Changes = append(a.Changes, Change{Why: what + ": " + why, Operations: set(at, "timeouts", written != v1alpha1.Timeouts{}, "response", display.Duration(limit))})
	}
	switch {
	case limit == 0 && inherits:
		// With no response timeout of its own, an attempt has had all of the total.
		kept := now.Response
		if kept == 0 {
			kept = now.Total
		}
		change(kept, fmt.Sprintf("%s, so it keeps timeouts.response %s", why, display.Duration(kept)))
	case limit == 0:
		a.skip(what+" timeouts.response", why)
	case limit != now.Response || inherits:
		change(limit, fmt.Sprintf("%s, so timeouts.response %s → %s", why, display.Limit(now.Response), display.Duration(limit)))
		return true
	}
	return false
}

// response is a timeout and its grounds, or zero and why there is none.
type response struct {
	limit time.Duration
	why   string
}

func (a *adviser) response(now rule.Timeouts, counts traffic.Counts) response {
	if why := a.distrust(counts); why != "" {
		return response{why: why}
	}
	tail := counts.Latency.Quantile(quantile)
	if tail.AtMost == 0 || tail.AtMost > time.Hour.Seconds() {
		return response{why: "its slowest calls are beyond what the agent measures"}
	}
	within := time.Duration(tail.AtMost * float64(time.Second))
	grounds := fmt.Sprintf("99.9%% of %.0f calls took at most %s", counts.Latency.Total(), display.Duration(within))
	limit := max(leastResponse, headroom*within)
	if now.TotalIncludesBodies && limit > now.Total {
		return response{why: fmt.Sprintf("%s, which leaves no headroom within timeouts.total %s", grounds, display.Duration(now.Total))}
	}
	return response{limit, grounds}
}
