package related

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/render"
)

// Dependency is one that a policy names, or that its allServices stands for.
type Dependency struct {
	Written  *v1alpha1.Dependency
	Rendered *agentconfig.Dependency
	// Index is its place in spec.dependencies, or -1 if it was discovered.
	Index int
	// Routes match Rendered.Routes one for one: the policy's, and then the owner's.
	Routes []render.Route
}

// Dependencies pairs each dependency of a policy's rendering with what it was rendered from.
// Their places differ, since one whose named ports are all unknown is not rendered.
func Dependencies(policy *v1alpha1.ResiliencePolicy, rendered *agentconfig.Policy, env render.Environment) (deps []Dependency) {
	results := map[string]*agentconfig.Dependency{}
	for dep := range rendered.All() {
		results[dep.Name] = dep
	}
	all := allDependencies(policy, env)
	for i := range all {
		dep := Dependency{Written: &all[i], Rendered: results[string(all[i].Name)], Index: i}
		if dep.Rendered == nil {
			continue
		}
		if i >= len(policy.Spec.Dependencies) {
			dep.Index = -1
		}
		dep.Routes = render.Routes(policy, dep.Written, env)
		deps = append(deps, dep)
	}
	return deps
}

// Discovered reports whether allServices stands for the dependency.
func (d *Dependency) Discovered() bool { return d.Index < 0 }

// allDependencies returns the named ones, and then the discovered ones.
func allDependencies(policy *v1alpha1.ResiliencePolicy, env render.Environment) []v1alpha1.Dependency {
	if policy.Spec.AllServices == nil {
		return policy.Spec.Dependencies
	}
	return slices.Concat(policy.Spec.Dependencies, render.Discovered(policy, env))
}

// Expand returns a copy of a policy that spells out its discovered dependencies and its
// owners' routes, so that they can be named. The policy need not be valid.
func (o *Objects) Expand(policy *v1alpha1.ResiliencePolicy) *v1alpha1.ResiliencePolicy {
	env, expanded := o.Environment(policy.Namespace, time.Time{}), policy.DeepCopy()
	expanded.Spec.Dependencies = allDependencies(expanded, env)
	for i := range expanded.Spec.Dependencies {
		dep := &expanded.Spec.Dependencies[i]
		for _, route := range render.Routes(policy, dep, env)[len(dep.Routes):] {
			dep.Routes = append(dep.Routes, route.Route)
		}
	}
	return expanded
}

// ServiceOf returns the Service that a dependency names, by reference or by its DNS name.
func ServiceOf(policy *v1alpha1.ResiliencePolicy, dep *v1alpha1.Dependency, clusterDomain string) (types.NamespacedName, bool) {
	if dep.Service != nil {
		return types.NamespacedName{Namespace: cmp.Or(dep.Service.Namespace, policy.Namespace), Name: dep.Service.Name}, true
	}
	return render.ServiceOf(strings.ToLower(strings.TrimSuffix(dep.Host, ".")), clusterDomain)
}

// Owner returns the ServicePolicy of a dependency's Service, or nil.
func (o *Objects) Owner(policy *v1alpha1.ResiliencePolicy, dep *v1alpha1.Dependency) *v1alpha1.ServicePolicy {
	name, _ := ServiceOf(policy, dep, o.ClusterDomain)
	return o.ServicePolicies[name]
}

// OwnersOverrides returns those that a dependency's ServicePolicy has now: that of the whole
// Service, or nil, and those of routes, by the names that they have in the dependency.
// The policy's own overrides outrank them.
func (o *Objects) OwnersOverrides(policy *v1alpha1.ResiliencePolicy, dep *v1alpha1.Dependency, now time.Time) (*agentconfig.Override, map[string]agentconfig.Override) {
	owner := o.Owner(policy, dep)
	if owner == nil {
		return nil, nil
	}
	overrides, ofRoutes := render.OwnersOverrides(owner, now), map[string]agentconfig.Override{}
	for i, route := range render.Routes(policy, dep, o.Environment(policy.Namespace, now))[len(dep.Routes):] {
		if override := overrides[string(owner.Spec.Routes[i].Name)]; override != nil {
			ofRoutes[string(route.Name)] = *override
		}
	}
	return overrides[v1alpha1.OverrideAll], ofRoutes
}

// Written returns a policy's named dependencies, and then its discovered ones.
func (o *Objects) Written(policy *v1alpha1.ResiliencePolicy) []v1alpha1.Dependency {
	return allDependencies(policy, o.Environment(policy.Namespace, time.Time{}))
}

// LeavesCallsOut reports whether a warning says that the policy misses calls which it seems to cover.
func LeavesCallsOut(warning render.Warning) bool {
	return slices.Contains([]string{v1alpha1.ReasonRulesInactive, v1alpha1.ReasonNoDependencies, v1alpha1.ReasonTooManyServices}, warning.Reason)
}
