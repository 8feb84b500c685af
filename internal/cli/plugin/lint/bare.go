package lint

import (
	"errors"
	"slices"
	"strings"

	"github.com/breakwater-dev/breakwater/internal/cli/plugin/related"
	"github.com/breakwater-dev/breakwater/internal/manifest"
)

const httpsPort = 443

// plaintext refuses what would have the agent send in plain text the requests that are meant for TLS.
func plaintext(policy manifest.Policy, deps []related.Dependency) error {
	var errs []error
	var explained []string
	for _, key := range policy.BareKeys {
		if key.Key == "tls" {
			errs = append(errs, say(key.At, "an API server drops a key with no value, so there would be no TLS: write tls: {}, or remove the key"))
			explained = append(explained, key.At.String())
		}
	}
	for _, dep := range deps {
		spec, at := dep.Rendered, dependencies.Index(dep.Index).Child("tls")
		if spec.LocalPort != 0 && spec.Target.Port == httpsPort && spec.TLS == nil && !spec.TCP && !slices.Contains(explained, at.String()) {
			errs = append(errs, say(at, "plain HTTP to the localPort is not encrypted on its way to port 443: write tls: {}, or protocol: TCP if the app speaks TLS itself"))
		}
	}
	return errors.Join(errs...)
}

var (
	// groups only hold other fields, so that an empty one means the same as none.
	groups = []string{"agent", "budget", "bulkhead", "defaults", "dependencies", "fallback", "limits", "requests", "resources", "retry", "routes", "timeouts"}
	// filters, and the fields within them, narrow what a rule applies to.
	filters = []string{"match", "namespaceSelector", "namespaces", "selector"}
)

// bareKeys remarks on the keys with no value, as a template or a wrong indent leaves them.
func bareKeys(keys []manifest.BareKey) (remarks []remark) {
	const dropped = "an API server drops a key with no value, so "
	for _, key := range keys {
		steps := strings.Split(key.At.String(), ".")
		switch {
		case slices.Contains(groups, key.Key):
		case key.Key == "circuitBreaker" && !strings.Contains(key.At.String(), "routes["): // on a route, it makes a breaker
		case slices.ContainsFunc(steps, func(step string) bool { return slices.Contains(filters, step) }):
			remarks = append(remarks, say(key.At, dropped+"this narrows nothing: fill it in, or remove it"))
		case key.Type == "object":
			remarks = append(remarks, say(key.At, dropped+"this switches nothing on: fill it in, write {} for its defaults, or remove it"))
		default:
			remarks = append(remarks, say(key.At, dropped+"this sets nothing: fill it in, or remove it"))
		}
	}
	return remarks
}
