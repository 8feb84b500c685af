package render

import (
	"fmt"
	"slices"
	"time"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// OverrideValue returns an override as its annotation holds it.
func OverrideValue(override agentconfig.Override) string {
	return fmt.Sprintf("%s until %s", override.State, override.Until.UTC().Format(time.RFC3339))
}

// Overrides returns the override that holds now for each dependency that has one,
// and for each route that has one of its own, by RouteOverrideName.
func Overrides(policy *v1alpha1.ResiliencePolicy, now time.Time) map[string]agentconfig.Override {
	var deps []agentconfig.Dependency
	for _, name := range DependencyNames(policy) {
		dep := agentconfig.Dependency{Name: name}
		for _, route := range RouteNames(policy, name) {
			dep.Routes = append(dep.Routes, agentconfig.Route{Name: route})
		}
		deps = append(deps, dep)
	}
	newRenderer(policy, Environment{Now: now}).applyOverrides(deps)
	overrides := map[string]agentconfig.Override{}
	for _, dep := range deps {
		if dep.Override != nil {
			overrides[dep.Name] = *dep.Override
		}
		for _, route := range dep.Routes {
			if route.Override != nil {
				overrides[RouteOverrideName(dep.Name, route.Name)] = *route.Override
			}
		}
	}
	return overrides
}

// OwnersOverrides returns those that hold now, by the name that their annotation ends in.
func OwnersOverrides(owner *v1alpha1.ServicePolicy, now time.Time) map[string]*agentconfig.Override {
	return (&renderer{Environment: Environment{Now: now}}).ownersOverrides(owner)
}

// WithOverrides returns some of a policy's rendered dependencies with the overrides that hold now.
func WithOverrides(deps []agentconfig.Dependency, policy *v1alpha1.ResiliencePolicy, env Environment) []agentconfig.Dependency {
	deps = slices.Clone(deps)
	newRenderer(policy, env).applyOverrides(deps)
	return deps
}

// RouteNames lists the routes that the spec gives a dependency.
func RouteNames(policy *v1alpha1.ResiliencePolicy, dependency string) (names []string) {
	for i := range policy.Spec.Dependencies {
		if dep := &policy.Spec.Dependencies[i]; string(dep.Name) == dependency {
			for j := range dep.Routes {
				names = append(names, string(dep.Routes[j].Name))
			}
		}
	}
	return names
}

// DependencyNames lists the dependencies of the spec, and then any others that
// agents run, as they do while the spec is invalid.
func DependencyNames(policy *v1alpha1.ResiliencePolicy) []string {
	var names []string
	listed := map[string]bool{}
	for i := range policy.Spec.Dependencies {
		name := string(policy.Spec.Dependencies[i].Name)
		names, listed[name] = append(names, name), true
	}
	for _, dep := range policy.Status.Dependencies {
		if !listed[dep.Name] {
			names = append(names, dep.Name)
		}
	}
	return names
}
