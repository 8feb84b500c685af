package render

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

// Route is one of a dependency's routes: the caller's own, or its Service's owner's.
type Route struct {
	v1alpha1.Route
	// Owner, unless nil, is the ServicePolicy that writes it.
	Owner *v1alpha1.ServicePolicy
	// Unrepeatable says that the owner wrote "idempotent: false".
	Unrepeatable bool

	at *field.Path // as in Layer
}

// Routes lists a dependency's routes in the order in which they match.
func Routes(policy *v1alpha1.ResiliencePolicy, dep *v1alpha1.Dependency, env Environment) []Route {
	return newRenderer(policy, env).routes(dep, field.NewPath("spec"))
}

func (r *renderer) routes(dep *v1alpha1.Dependency, at *field.Path) []Route {
	var routes []Route
	for i, route := range dep.Routes {
		routes = append(routes, Route{Route: route, at: at.Child("routes").Index(i)})
	}
	owner := r.owner(dep)
	if owner == nil || dep.Protocol == v1alpha1.ProtocolTCP {
		return routes
	}
	for _, written := range owner.Spec.Routes {
		route := ownersRoute(owner, written)
		for slices.ContainsFunc(routes, func(other Route) bool { return other.Name == route.Name }) {
			route.Name = ownerPrefix + route.Name
		}
		routes = append(routes, route)
	}
	return routes
}

// ownerPrefix goes before the name of an owner's route if the caller has one of that name.
const ownerPrefix = "owner."

func ownersRoute(owner *v1alpha1.ServicePolicy, written v1alpha1.ServiceRoute) Route {
	return Route{
		Route: v1alpha1.Route{
			Name: written.Name, Match: written.Match, Streaming: written.Streaming,
			Idempotent: written.Idempotent != nil && *written.Idempotent,
			Timeouts:   written.Timeouts, Retry: written.Retry, CircuitBreaker: written.CircuitBreaker,
		},
		Owner:        owner,
		Unrepeatable: written.Idempotent != nil && !*written.Idempotent,
	}
}

func (route *Route) layer() Layer {
	layer := Layer{Name: "route " + string(route.Name), origin: fromRoute, at: route.at}
	if route.Owner != nil {
		layer.Name += " of " + ownerLayer(route.Owner)
	}
	layer.Written = v1alpha1.Dependency{Hedge: route.Hedge, Fault: route.Fault, Fallback: route.Fallback}
	layer.Written.Timeouts = route.Timeouts
	layer.Written.Retry.RetryRules = route.Retry
	if route.CircuitBreaker != nil {
		layer.Written.CircuitBreaker.BreakerRules = *route.CircuitBreaker
	}
	return layer
}

// route lays a route over its dependency's settings.
func (r *renderer) route(route *Route, s settings, dependency *agentconfig.Dependency) agentconfig.Route {
	layer := route.layer()
	layer.Written.CircuitBreaker.Scope = v1alpha1.BreakerScopePod
	r.apply(&s, &layer, dependency.Target)
	if route.Fallback.Static != nil {
		s.fallback.Static.AnyMethod = true
	}
	if route.Streaming {
		s.timeouts, s.hedge = s.timeouts.streaming(), rule.Hedge{}
	}
	out := agentconfig.Route{
		Name:         string(route.Name),
		Match:        match(route.Match),
		Idempotent:   route.Idempotent,
		Streaming:    route.Streaming,
		Owners:       route.Owner != nil,
		Unrepeatable: route.Unrepeatable,
		Rules:        s.rules(),
	}
	if route.CircuitBreaker != nil {
		out.Breaker = new(s.breaker.final())
	}
	if route.at != nil {
		r.checkMatch(route.Match, route.at.Child("match"))
	}
	if route.Fallback.Queue != nil {
		r.applyQueue(&out, route.Fallback.Queue, dependency, route.at.Child("fallback", "queue"))
	}
	return out
}

func match(written v1alpha1.RouteMatch) agentconfig.Match {
	return agentconfig.Match{
		PathPrefix: written.PathPrefix,
		Path:       written.Path,
		Methods:    convert(written.Methods, text),
		Headers: convert(written.Headers, func(m v1alpha1.HeaderMatch) agentconfig.ValueMatch {
			return agentconfig.ValueMatch{Name: string(m.Name), Value: m.Value}
		}),
		Query: convert(written.Query, func(m v1alpha1.QueryMatch) agentconfig.ValueMatch {
			return agentconfig.ValueMatch{Name: m.Name, Value: m.Value}
		}),
	}
}

// checkMatch warns of patterns that are taken literally, and so match nothing that was meant.
func (r *renderer) checkMatch(written v1alpha1.RouteMatch, at *field.Path) {
	wholeSegments := !slices.ContainsFunc(strings.Split(written.Path, "/"), func(segment string) bool {
		name, opened := strings.CutPrefix(segment, "{")
		name, closed := strings.CutSuffix(name, "}")
		return opened != closed || strings.ContainsAny(name, "{}*")
	})
	switch {
	case strings.ContainsAny(written.PathPrefix, "{}"):
		r.warn(v1alpha1.ReasonRulesInactive, "%s: %q is taken literally: write it as path, where {name} stands for a segment", at.Child("pathPrefix"), written.PathPrefix)
	case strings.Contains(written.PathPrefix, "*"):
		r.warn(v1alpha1.ReasonRulesInactive, "%s: %q is taken literally: a prefix needs no *, and path takes {name} for a segment", at.Child("pathPrefix"), written.PathPrefix)
	case !wholeSegments:
		r.warn(v1alpha1.ReasonRulesInactive, "%s: %q is taken literally: {name} stands only for a whole segment, and pathPrefix matches all below a path", at.Child("path"), written.Path)
	}
}
