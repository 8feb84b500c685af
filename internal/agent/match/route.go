// Package match decides which dependency and route a call belongs to. It touches
// no socket, so that the kubectl plugin can give the agent's answers on any system.
package match

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/classify"
	"github.com/breakwater-dev/breakwater/internal/header"
)

// Route returns the index of the first route that takes a request, or -1. target
// is the request's path and query.
func Route(routes []agentconfig.Route, method, target string) int {
	if len(routes) == 0 {
		return -1
	}
	requested := pathOf(target)
	for i := range routes {
		prefix, methods := strings.TrimSuffix(routes[i].PathPrefix, "/"), routes[i].Methods
		rest, ok := strings.CutPrefix(requested, prefix)
		if ok && (prefix == "" || rest == "" || rest[0] == '/') && (len(methods) == 0 || slices.Contains(methods, method)) {
			return i
		}
	}
	return -1
}

// pathOf resolves dot segments, escaped or not. A server may take
// "/quote/../charge" for a charge, so it must not get the rules of a quote.
func pathOf(target string) string {
	written, _, _ := strings.Cut(target, "?")
	decoded, err := url.PathUnescape(written)
	if err != nil {
		decoded = written
	}
	if strings.Contains(decoded, "/.") {
		return path.Clean(decoded)
	}
	return written
}

// Idempotent reports whether a request of the route may be repeated once it has been sent.
func Idempotent(route *agentconfig.Route, method string, fields header.List) bool {
	rules := classify.Rules{RetryMethods: route.Rules.Retry.Methods, IdempotencyHeader: route.Rules.Retry.IdempotencyHeader}
	return route.Idempotent || rules.Idempotent(method, fields.Get)
}
