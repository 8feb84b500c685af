package lint

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/related"
	"github.com/breakwater-dev/breakwater/internal/render"
)

var (
	specField    = field.NewPath("spec")
	defaults     = specField.Child("defaults")
	dependencies = specField.Child("dependencies")
)

// adviser works on one dependency, for the author of one object.
type adviser struct {
	policy *v1alpha1.ResiliencePolicy
	dep    related.Dependency
	env    render.Environment
	// inherited says that the object is a ServicePolicy or a ResilienceDefaults, and not the policy.
	inherited bool
}

// writes reports whether the object writes a layer. Nobody is advised on another's values alone.
func (a adviser) writes(layer *render.Layer) bool { return layer.Inherited() == a.inherited }

func adviseOnPolicy(policy *v1alpha1.ResiliencePolicy, deps []related.Dependency, env render.Environment) []remark {
	remarks := retriedWrites(policy.Spec.Defaults.Retry.RetryRules, defaults)
	for _, dep := range deps {
		at := dependencies.Index(dep.Index)
		if dep.Discovered() {
			at = defaults // which is all that the policy writes for it
		}
		remarks = append(remarks, adviser{policy: policy, dep: dep, env: env}.advise(at)...)
	}
	return remarks
}

func adviseOnOwner(owner *v1alpha1.ServicePolicy) []remark {
	env := render.Environment{ServicePolicy: func(types.NamespacedName) *v1alpha1.ServicePolicy { return owner }}
	return slices.Concat(retriedWrites(owner.Spec.Retry.RetryRules, specField), adviseOnBareCaller(env, specField))
}

func adviseOnDefaults(object *v1alpha1.ResilienceDefaults) []remark {
	everywhere := *object
	everywhere.Spec.NamespaceSelector = nil
	env := render.Environment{Defaults: []v1alpha1.ResilienceDefaults{everywhere}}
	return slices.Concat(retriedWrites(object.Spec.Defaults.Retry.RetryRules, defaults), adviseOnBareCaller(env, defaults))
}

// adviseOnBareCaller advises on what a dependency that writes no rule inherits from the environment.
func adviseOnBareCaller(env render.Environment, at *field.Path) (remarks []remark) {
	policy := &v1alpha1.ResiliencePolicy{}
	policy.Namespace = "any"
	policy.Name = "any"
	policy.Spec.Dependencies = []v1alpha1.Dependency{{Name: "any", Destination: v1alpha1.Destination{Service: &v1alpha1.ServiceReference{Name: "any"}}, Port: 80}}
	result, err := render.Policy(policy, env)
	if err != nil {
		return []remark{say(at, "no caller can use these rules: %v", err)}
	}
	for _, dep := range related.Dependencies(policy, &result.Policy, env) {
		remarks = append(remarks, adviser{policy: policy, dep: dep, env: env, inherited: true}.advise(at)...)
	}
	return remarks
}

func (a adviser) advise(at *field.Path) []remark {
	dep, spec := a.dep.Written, a.dep.Rendered
	layers := render.Layers(a.policy, dep, nil, a.env)
	remarks := slices.Concat(injectedFault(dep.Fault, spec.Rules.Fault, a.env.Now, at), idleQuorum(dep, spec.Breaker, at))
	// An inherited queue may be meant for the limits that callers set.
	if slices.ContainsFunc(layers, func(layer render.Layer) bool { return !layer.Inherited() && layer.Written.Bulkhead.Queue != nil }) {
		remarks = append(remarks, idleQueue(spec.Bulkhead, at)...)
	}
	if spec.TCP {
		return remarks
	}
	remarks = slices.Concat(remarks, attemptsThatCannotFit(spec.Rules, layers, a.writes, at), retriedWrites(dep.Retry.RetryRules, at), missingFallback(dep, at))
	// The policy's routes come first, and an owner is advised with a caller that has none.
	for i, route := range a.dep.Routes {
		if (route.Owner != nil) == a.inherited {
			remarks = append(remarks, a.adviseOnRoute(i, at.Child("routes").Index(i))...)
		}
	}
	return remarks
}

func (a adviser) adviseOnRoute(i int, at *field.Path) []remark {
	written, routes := &a.dep.Routes[i].Route, a.dep.Rendered.Routes
	route := routes[i]
	layers := render.Layers(a.policy, a.dep.Written, written, a.env)
	isRoutes := func(layer *render.Layer) bool { return layer == &layers[len(layers)-1] }
	return slices.Concat(
		attemptsThatCannotFit(route.Rules, layers, isRoutes, at), retriedWrites(written.Retry, at), sweepingOptIn(route, at),
		shadowed(routes[:i], route, at), overruled(a.dep, i, at), riskyQueue(route, at),
		injectedFault(written.Fault, route.Rules.Fault, a.env.Now, at), idleHedge(written, route, at), idleBreaker(written.CircuitBreaker, route.Breaker, at))
}
