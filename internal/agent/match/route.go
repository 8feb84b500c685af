// Package match decides which dependency and route a call belongs to. It touches
// no socket, so that the kubectl plugin can give the agent's answers on any system.
package match

import (
	"iter"
	"net/url"
	"slices"
	"strings"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/classify"
	"github.com/breakwater-dev/breakwater/internal/header"
)

// Request is what a route may depend on.
type Request struct {
	Method string
	// Target is the path and query, as they were sent.
	Target string
	// Host is the authority, which HTTP/2 and a stored write do not have among their Fields.
	Host   string
	Fields header.List
}

// Routes are a dependency's routes, ready for matching. The zero value has none.
type Routes struct {
	all []route
	// owners are the owner's, up to the last that is Unrepeatable.
	owners []route
}

type route struct {
	*agentconfig.Route
	pattern pattern
}

// NewRoutes keeps the slice, which must not change.
func NewRoutes(routes []agentconfig.Route) Routes {
	var r Routes
	needed := 0
	for i := range routes {
		next := route{&routes[i], newPattern(routes[i].Path, routes[i].PathPrefix)}
		r.all = append(r.all, next)
		if next.Owners || next.Unrepeatable {
			r.owners = append(r.owners, next)
		}
		if next.Unrepeatable {
			needed = len(r.owners)
		}
	}
	r.owners = r.owners[:needed]
	return r
}

// Find returns the index of the first route that takes the request, or -1.
func (r Routes) Find(request Request) int {
	if len(r.all) == 0 {
		return -1
	}
	path, query, _ := strings.Cut(request.Target, "?")
	path = canonical(path)
	for i := range r.all {
		if r.all[i].pattern.takes(path) && r.all[i].takesRest(&request, query) {
			return i
		}
	}
	return -1
}

// Idempotent reports whether a request may be repeated once it has been sent. taken is its
// route, or one with the dependency's own rules.
func (r Routes) Idempotent(taken *agentconfig.Route, request Request) bool {
	rules := classify.Rules{RetryMethods: taken.Rules.Retry.Methods, IdempotencyHeader: taken.Rules.Retry.IdempotencyHeader}
	return (taken.Idempotent || rules.Idempotent(request.Method, request.Fields.Get)) && !r.Unrepeatable(request)
}

// Unrepeatable reports whether the request is a write that its Service's owner forbids
// repeating. Servers read requests in different ways, so it is one if any of them might say so.
func (r Routes) Unrepeatable(request Request) bool {
	if len(r.owners) == 0 || !agentconfig.Queueable(request.Method) {
		return false
	}
	path, query, _ := strings.Cut(request.Target, "?")
	if ambiguous(path) {
		found := words(path)
		return slices.ContainsFunc(r.owners, func(owners route) bool {
			return owners.Unrepeatable && owners.pattern.mayBeAmong(found) && owners.mayTakeRest(&request, query)
		})
	}
	path = canonical(path)
	for _, owners := range r.owners {
		if owners.Unrepeatable && owners.pattern.resembles(path) && owners.mayTakeRest(&request, query) {
			return true
		}
		if owners.pattern.takes(path) && owners.takesRest(&request, query) {
			return false
		}
	}
	return false
}

// takesRest looks at all but the path. A header or parameter that is repeated must have the
// value each time, since servers differ on which one counts.
func (r *route) takesRest(request *Request, query string) bool {
	if len(r.Methods) > 0 && !slices.Contains(r.Methods, request.Method) {
		return false
	}
	for _, wanted := range r.Headers {
		if !allAre(request.headerValues(wanted.Name), wanted.Value) {
			return false
		}
	}
	for _, wanted := range r.Query {
		if !allAre(queryValues(query, wanted.Name), wanted.Value) {
			return false
		}
	}
	return true
}

// mayTakeRest is takesRest for the most lenient server: any of the values counts, in any
// case, and a semicolon may part parameters.
func (r *route) mayTakeRest(request *Request, query string) bool {
	if len(r.Methods) > 0 && !slices.ContainsFunc(r.Methods, func(method string) bool { return strings.EqualFold(method, request.Method) }) {
		return false
	}
	for _, wanted := range r.Headers {
		if !anyIs(request.headerValues(wanted.Name), wanted.Value) && !request.Fields.Has(wanted.Name, wanted.Value) {
			return false
		}
	}
	for _, wanted := range r.Query {
		if !anyIs(queryValues(query, wanted.Name), wanted.Value) && !looselyHas(query, wanted) {
			return false
		}
	}
	return true
}

// looselyHas reports whether a query has the parameter for a server that ignores the case of
// names, or ends a value at a semicolon or a number sign.
func looselyHas(query string, wanted agentconfig.ValueMatch) bool {
	for parameter := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' || r == ';' || r == '#' }) {
		key, value, _ := strings.Cut(parameter, "=")
		if strings.EqualFold(unescape(key, url.QueryUnescape), wanted.Name) &&
			(wanted.Value == "" || strings.EqualFold(unescape(value, url.QueryUnescape), wanted.Value)) {
			return true
		}
	}
	return false
}

// allAre reports whether there are values, and all are wanted. An empty one stands for any.
func allAre(values iter.Seq[string], wanted string) (found bool) {
	for value := range values {
		if wanted != "" && value != wanted {
			return false
		}
		found = true
	}
	return found
}

func anyIs(values iter.Seq[string], wanted string) bool {
	for value := range values {
		if wanted == "" || strings.EqualFold(value, wanted) {
			return true
		}
	}
	return false
}

func (r *Request) headerValues(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		if header.Is(name, "host") {
			yield(r.Host)
			return
		}
		for _, field := range r.Fields {
			if header.Is(field.Name, name) && !yield(field.Value) {
				return
			}
		}
	}
}

func queryValues(query, name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for parameter := range strings.SplitSeq(query, "&") {
			key, value, _ := strings.Cut(parameter, "=")
			if unescape(key, url.QueryUnescape) == name && !yield(unescape(value, url.QueryUnescape)) {
				return
			}
		}
	}
}
