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

// remark is a piece of advice.
type remark struct {
	at   *field.Path
	text string
}

func (r remark) Error() string { return r.at.String() + ": " + r.text }

func say(at *field.Path, format string, args ...any) remark {
	return remark{at, fmt.Sprintf(format, args...)}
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
	if route.Idempotent && takesWrites && route.Rules.Retry.MaxAttempts > 1 && takesAnyPath(route) {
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
