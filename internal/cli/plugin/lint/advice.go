package lint

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agent/match"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/display"
	"github.com/breakwater-dev/breakwater/internal/render"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

var dependencies = field.NewPath("spec", "dependencies")

// remark is a piece of advice.
type remark struct {
	at   *field.Path
	text string
}

func (r remark) Error() string { return r.at.String() + ": " + r.text }

func say(at *field.Path, format string, args ...any) remark {
	return remark{at, fmt.Sprintf(format, args...)}
}

func advise(policy *v1alpha1.ResiliencePolicy, result agentconfig.Policy, now time.Time) []remark {
	defaults := policy.Spec.Defaults
	remarks := retriedWrites(defaults.Retry.RetryRules, field.NewPath("spec", "defaults"))
	for i := range policy.Spec.Dependencies {
		dep, spec, at := &policy.Spec.Dependencies[i], &result.Dependencies[i], dependencies.Index(i)
		remarks = slices.Concat(remarks, injectedFault(dep.Fault, spec.Rules.Fault, now, at), idleQuorum(dep, spec.Breaker, at), idleQueue(spec.Bulkhead, at))
		if spec.TCP {
			continue
		}
		chosen := choices{}.with(defaults.Timeouts, defaults.Retry.RetryRules).with(dep.Timeouts, dep.Retry.RetryRules)
		remarks = slices.Concat(remarks, attemptsThatCannotFit(spec.Rules, chosen, at), retriedWrites(dep.Retry.RetryRules, at), missingFallback(dep, at))
		for j := range dep.Routes {
			route, at := &dep.Routes[j], at.Child("routes").Index(j)
			if (choices{}).with(route.Timeouts, route.Retry) != (choices{}) {
				remarks = append(remarks, attemptsThatCannotFit(spec.Routes[j].Rules, chosen.with(route.Timeouts, route.Retry), at)...)
			}
			remarks = slices.Concat(remarks, retriedWrites(route.Retry, at), sweepingOptIn(spec.Routes[j], at), shadowed(spec.Routes[:j], spec.Routes[j], at),
				riskyQueue(spec.Routes[j], at), injectedFault(route.Fault, spec.Routes[j].Rules.Fault, now, at), idleHedge(route, spec.Routes[j], at),
				idleBreaker(route.CircuitBreaker, spec.Routes[j].Breaker, at))
		}
	}
	return remarks
}

// choices says which of the values that compete for a call's time were written.
type choices struct{ attempts, delay, response, total bool }

func (c choices) with(timeouts v1alpha1.Timeouts, retry v1alpha1.RetryRules) choices {
	return choices{c.attempts || retry.MaxAttempts != 0, c.delay || retry.InitialDelay != "", c.response || timeouts.Response != "", c.total || timeouts.Total != ""}
}

// attemptsThatCannotFit speaks of attempts that time out only where the author
// chose two of attempts, response and total: the built-in values leave room for
// three attempts only if they fail fast.
func attemptsThatCannotFit(rules agentconfig.Rules, chosen choices, at *field.Path) []remark {
	attempts, total, response := rules.Retry.MaxAttempts, rules.Timeouts.Total, rules.Timeouts.Response
	if total == 0 || chosen == (choices{}) {
		return nil
	}
	if fit := attemptsWithin(rules, 0); fit < attempts {
		return []remark{say(at, "the delays between attempts leave time for only %d of %d within timeouts.total %s: shorten the delays, or lower retry.maxAttempts",
			fit, attempts, display.Duration(total))}
	}
	deliberate := chosen.attempts && (chosen.response || chosen.total) || chosen.response && chosen.total
	if fit := attemptsWithin(rules, response); fit < attempts && deliberate {
		return []remark{say(at, "if attempts time out after %s, only %d of %d can start within timeouts.total %s: raise that, or lower timeouts.response or retry.maxAttempts",
			display.Duration(response), fit, attempts, display.Duration(total))}
	}
	return nil
}

// attemptsWithin counts those that start within the total timeout if each takes
// that long and no delay has jitter.
func attemptsWithin(rules agentconfig.Rules, each time.Duration) int {
	retry, left := rules.Retry.Retry, rules.Timeouts.Total
	retry.JitterPercent = 0
	for n := 1; n < rules.Retry.MaxAttempts; n++ {
		if left = max(0, left-each) - retry.Delay(n-1); left <= 0 {
			return n
		}
	}
	return rules.Retry.MaxAttempts
}

func retriedWrites(retry v1alpha1.RetryRules, at *field.Path) []remark {
	var methods []string
	for _, method := range retry.Methods {
		methods = append(methods, string(method))
	}
	if writes := display.Writes(methods); len(writes) > 0 && retry.MaxAttempts != 1 {
		return []remark{say(at.Child("retry", "methods"), "any %s may be sent twice: mark the routes that can bear it as idempotent, or set retry.idempotencyHeader", strings.Join(writes, " or "))}
	}
	return nil
}

func sweepingOptIn(route agentconfig.Route, at *field.Path) []remark {
	takesWrites := len(route.Methods) == 0 || len(display.Writes(route.Methods)) > 0
	if route.Idempotent && takesWrites && route.Rules.Retry.MaxAttempts > 1 && strings.Trim(route.PathPrefix, "/") == "" {
		return []remark{say(at.Child("idempotent"), "writes to any path may be sent twice: give the route a match.pathPrefix")}
	}
	return nil
}

func injectedFault(written *v1alpha1.Fault, fault rule.Fault, now time.Time, at *field.Path) []remark {
	switch {
	case written == nil || fault.Percent == 0:
		return nil
	case now.Before(fault.Until):
		return []remark{say(at.Child("fault"), "this injects %s wherever it is applied", display.Fault(fault))}
	}
	return []remark{say(at.Child("fault"), "it ended at %s: remove it", fault.Until.Format(time.RFC3339))}
}

// idleHedge finds a hedge on a route that takes only requests which must not be sent twice.
func idleHedge(written *v1alpha1.Route, route agentconfig.Route, at *field.Path) []remark {
	repeatable := func(method string) bool { return match.Routes{}.Idempotent(&route, match.Request{Method: method}) }
	if written.Hedge == nil || written.Hedge.Disabled || len(route.Methods) == 0 ||
		route.Rules.Retry.IdempotencyHeader != "" || slices.ContainsFunc(route.Methods, repeatable) {
		return nil
	}
	return []remark{say(at.Child("hedge"), "no request of this route is safe to send twice, so none is hedged: mark the route as idempotent if it is")}
}

func idleQuorum(dep *v1alpha1.Dependency, breaker agentconfig.Breaker, at *field.Path) []remark {
	if dep.CircuitBreaker.QuorumPercent == 0 || breaker.FleetQuorumPercent > 0 || breaker.Disabled {
		return nil
	}
	return []remark{say(at.Child("circuitBreaker", "quorumPercent"), "each pod decides alone, so this has no effect: set scope to Fleet")}
}

func idleQueue(bulkhead rule.Bulkhead, at *field.Path) []remark {
	if bulkhead.QueueSize == 0 || display.HasLimit(bulkhead) {
		return nil
	}
	return []remark{say(at.Child("bulkhead", "queue"), "the bulkhead has no limit, so no call ever waits in its queue: set bulkhead.maxConcurrent")}
}

// idleBreaker finds a route's breaker that inherits being switched off.
func idleBreaker(written *v1alpha1.BreakerRules, breaker *agentconfig.Breaker, at *field.Path) []remark {
	if written == nil || written.Disabled != nil || !breaker.Disabled {
		return nil
	}
	return []remark{say(at.Child("circuitBreaker"), "the route inherits disabled from its dependency, so this breaker never opens: set disabled to false")}
}

func missingFallback(dep *v1alpha1.Dependency, at *field.Path) []remark {
	if dep.Tier == v1alpha1.TierBestEffort && !render.HasFallback(dep) {
		return []remark{say(at.Child("fallback"), "a BestEffort dependency with no fallback gives the app every error: add cache or static, unless the app copes by itself")}
	}
	return nil
}

// shadowed asks the agent's matcher about the route's own prefix, with each of its methods.
func shadowed(earlier []agentconfig.Route, route agentconfig.Route, at *field.Path) []remark {
	methods := route.Methods
	if len(methods) == 0 {
		methods = []string{""} // which only a route for any method takes
	}
	var winner int
	for _, method := range methods {
		if winner = match.NewRoutes(earlier).Find(match.Request{Method: method, Target: route.PathPrefix + route.Path}); winner < 0 {
			return nil
		}
	}
	return []remark{say(at.Child("match"), "route %q comes first and takes these requests, so this route is never used: move it up", earlier[winner].Name)}
}
