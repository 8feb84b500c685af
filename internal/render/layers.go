package render

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// BuiltInLayer is the name of the first layer.
const BuiltInLayer = "built-in"

// Layer is one step of inheritance.
type Layer struct {
	// Name is such as "defaults", "tier Critical" or "route quote".
	Name string
	// Written holds the rules and fallbacks that the layer sets.
	Written v1alpha1.Dependency
	// Result is the dependency as it would be if this layer were the last. The
	// layer of a route gives it that route and no other.
	Result agentconfig.Dependency
}

// Layers renders a dependency of a valid policy once for each layer that it has,
// from the built-in values up to the route. The route may be nil.
func Layers(policy *v1alpha1.ResiliencePolicy, dep *v1alpha1.Dependency, route *v1alpha1.Route, env Environment) []Layer {
	r, at := &renderer{Environment: env, policy: policy}, field.NewPath("spec")
	inherited := builtIn()
	partial := v1alpha1.Dependency{Name: dep.Name, Destination: dep.Destination, Port: dep.Port, Protocol: dep.Protocol}
	var layers []Layer
	add := func(name string, written v1alpha1.Dependency) {
		layers = append(layers, Layer{Name: name, Written: written, Result: r.dependency(&partial, inherited, at)})
	}

	add(BuiltInLayer, v1alpha1.Dependency{})
	r.applyRules(&inherited, policy.Spec.Defaults, fromDefaults, at)
	add("defaults", v1alpha1.Dependency{Rules: policy.Spec.Defaults})
	if partial.Tier = dep.Tier; dep.Tier != "" {
		add(fmt.Sprint("tier ", dep.Tier), v1alpha1.Dependency{Rules: tiers[dep.Tier]})
	}
	if partial.Profile = dep.Profile; dep.Profile != "" {
		add(fmt.Sprint("profile ", dep.Profile), v1alpha1.Dependency{Rules: v1alpha1.Rules{Timeouts: profiles[dep.Profile]}})
	}
	partial = *dep
	partial.Routes = nil
	add("dependency", partial)
	if route != nil {
		partial.Routes = []v1alpha1.Route{*route}
		written := v1alpha1.Dependency{Hedge: route.Hedge, Fault: route.Fault, Fallback: route.Fallback}
		written.Timeouts, written.Retry.RetryRules = route.Timeouts, route.Retry
		if route.CircuitBreaker != nil {
			written.CircuitBreaker.BreakerRules = *route.CircuitBreaker
		}
		add(fmt.Sprint("route ", route.Name), written)
	}
	return layers
}

// GRPCCode returns the name of a status that a rendered policy holds as a number.
func GRPCCode(number int) v1alpha1.GRPCCode {
	if number < 0 || number >= len(grpcCodes) {
		return v1alpha1.GRPCCode(fmt.Sprint(number))
	}
	return grpcCodes[number]
}

// HasFallback reports whether a dependency or any of its routes has a fallback.
func HasFallback(dep *v1alpha1.Dependency) bool {
	return slices.ContainsFunc(dep.Fallbacks(), func(f v1alpha1.Fallback) bool { return f != v1alpha1.Fallback{} })
}
