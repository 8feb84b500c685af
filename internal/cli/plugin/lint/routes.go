package lint

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/breakwater-dev/breakwater/internal/agent/match"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/display"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/related"
)

// takesAnyPath reports whether nothing but the method narrows a route.
func takesAnyPath(route agentconfig.Route) bool {
	return strings.Trim(route.PathPrefix, "/") == "" && route.Path == "" && len(route.Headers)+len(route.Query) == 0
}

// anyValue is one that no route names.
const anyValue = "\x01"

// leastRequest returns a request that has no more than a route demands. A route with a prefix that
// takes it takes all of that route's requests of that method.
func leastRequest(route agentconfig.Route, method string) match.Request {
	request, query := match.Request{Method: method}, url.Values{}
	for _, header := range route.Headers {
		request.Fields = request.Fields.With(header.Name, cmp.Or(header.Value, anyValue))
	}
	for _, parameter := range route.Query {
		query.Add(parameter.Name, cmp.Or(parameter.Value, anyValue))
	}
	request.Target = route.PathPrefix + route.Path + "?" + query.Encode()
	return request
}

// shadowed asks the agent's matcher about the route's own requests, with each of its methods.
func shadowed(earlier []agentconfig.Route, route agentconfig.Route, at *field.Path) []remark {
	methods := route.Methods
	if len(methods) == 0 {
		methods = []string{""} // which only a route for any method takes
	}
	if route.Path == "" { // no whole path takes all that is below a prefix
		earlier = slices.DeleteFunc(slices.Clone(earlier), func(other agentconfig.Route) bool { return other.Path != "" })
	}
	routes, winner := match.NewRoutes(earlier), -1
	for _, method := range methods {
		winner = routes.Find(leastRequest(route, method))
		if winner < 0 {
			return nil
		}
	}
	return []remark{say(at.Child("match"), "route %q comes first and takes these requests, so this route is never used: move it up", earlier[winner].Name)}
}

// overruled finds a caller's route that declares idempotent what the owner declares is not.
func overruled(dep related.Dependency, i int, at *field.Path) []remark {
	route, owner := dep.Rendered.Routes[i], dep.Routes[len(dep.Routes)-1].Owner
	if !route.Idempotent || route.Owners || owner == nil {
		return nil
	}
	methods := route.Methods
	if len(methods) == 0 {
		methods = []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}
	}
	routes := match.NewRoutes(dep.Rendered.Routes)
	if !slices.ContainsFunc(methods, func(method string) bool { return routes.Unrepeatable(leastRequest(route, method)) }) {
		return nil
	}
	return []remark{say(at.Child("idempotent"), "%s says idempotent: false of such writes, and that wins: remove this, or ask its owner", display.Owner(owner))}
}
