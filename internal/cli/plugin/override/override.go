// Package override works the incident switch: the annotations that force a
// breaker open or closed, or bypass a dependency's rules, for a time. It takes policies as
// related.Objects.Expand returns them, so that discovered dependencies and owners' routes can be named.
package override

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/display"
	"github.com/breakwater-dev/breakwater/internal/render"
)

// FieldManager owns the annotations. It must not start with "kubectl": Flux
// takes over the fields of every such manager, and drops those that Git lacks.
const FieldManager = "breakwater-override"

// Annotations is a change to a policy's annotations. A nil value removes one.
type Annotations = map[string]*string

// Set returns the change that gives a subject an override: a dependency, a route as
// "dependency/route", or all. It replaces the narrower ones, which would outrank it.
func Set(policy *v1alpha1.ResiliencePolicy, subject string, override agentconfig.Override) (Annotations, error) {
	if err := checkName(policy, subject); err != nil {
		return nil, err
	}
	change := removeWithin(policy, subject)
	change[annotation(subject)] = new(render.OverrideValue(override))
	return change, nil
}

// Reset returns the change that ends the overrides of a subject, and those within it.
// It is empty if there are none.
func Reset(policy *v1alpha1.ResiliencePolicy, subject string, now time.Time) (Annotations, error) {
	change := removeWithin(policy, subject)
	// An annotation is removed even if its subject has since been.
	if err := checkName(policy, subject); err != nil && len(change) == 0 {
		return nil, err
	}
	dependency, _, isRoute := strings.Cut(subject, "/")
	if subject == v1alpha1.OverrideAll {
		return change, nil
	}
	rest := policy.DeepCopy()
	maps.DeleteFunc(rest.Annotations, func(key, _ string) bool { _, removed := change[key]; return removed })
	remaining := render.Overrides(rest, now)
	_, covered := remaining[dependency]
	if isRoute && covered && len(change) == 0 {
		return nil, fmt.Errorf("route %s has no override of its own: reset %s", subject, dependency)
	}

	// An override of all gives way to one for each of the other dependencies.
	if covered && !isRoute {
		change[v1alpha1.OverridePrefix+v1alpha1.OverrideAll] = nil
		delete(remaining, dependency)
		for name, override := range remaining {
			if tooLong(name) {
				return nil, fmt.Errorf("the override of all cannot be split, since %q is too long for an annotation's name: reset all, and then override what you need", name)
			}
			change[v1alpha1.OverridePrefix+name] = new(render.OverrideValue(override))
		}
	}
	return change, nil
}

// Inherited returns the override that a route has from its dependency, if it has none
// of its own. Any other subject has none.
func Inherited(policy *v1alpha1.ResiliencePolicy, subject string, now time.Time) (override agentconfig.Override, ok bool) {
	dependency, _, isRoute := strings.Cut(subject, "/")
	override, ok = render.Overrides(policy, now)[dependency]
	return override, ok && isRoute
}

// annotation returns the name of the one that holds a subject's override.
func annotation(subject string) string {
	if dependency, route, isRoute := strings.Cut(subject, "/"); isRoute {
		subject = render.RouteOverrideName(dependency, route)
	}
	return v1alpha1.OverridePrefix + subject
}

// removeWithin returns the change that removes a subject's annotation, and those of
// the dependencies and routes within it.
func removeWithin(policy *v1alpha1.ResiliencePolicy, subject string) Annotations {
	keys := []string{annotation(subject)}
	for _, route := range render.RouteNames(policy, subject) {
		if !slices.Contains(render.DependencyNames(policy), render.RouteOverrideName(subject, route)) {
			keys = append(keys, annotation(subject+"/"+route))
		}
	}
	change := Annotations{}
	for key := range policy.Annotations {
		if slices.Contains(keys, key) || subject == v1alpha1.OverrideAll && strings.HasPrefix(key, v1alpha1.OverridePrefix) {
			change[key] = nil
		}
	}
	return change
}

// Subjects lists what a policy can have overrides for.
func Subjects(policy *v1alpha1.ResiliencePolicy) (subjects []string) {
	for _, dependency := range render.DependencyNames(policy) {
		subjects = append(subjects, dependency)
		for _, route := range render.RouteNames(policy, dependency) {
			subjects = append(subjects, dependency+"/"+route)
		}
	}
	return append(subjects, v1alpha1.OverrideAll)
}

func checkName(policy *v1alpha1.ResiliencePolicy, subject string) error {
	names := append(render.DependencyNames(policy), v1alpha1.OverrideAll)
	dependency, route, isRoute := strings.Cut(subject, "/")
	routes, joined := render.RouteNames(policy, dependency), render.RouteOverrideName(dependency, route)
	switch {
	case !slices.Contains(names, dependency):
		return fmt.Errorf("policy %s has no dependency %q: name one of %s", policy.Name, dependency, display.List(names))
	case tooLong(dependency):
		return fmt.Errorf("%q is longer than the 63 characters of an annotation's name: name the dependency in the policy, or override service/NAME", dependency)
	case !isRoute:
		return nil
	case !slices.Contains(routes, route):
		return fmt.Errorf("dependency %s has no route %q (it has %s): to override only some of its calls, add a route for them to the policy",
			dependency, route, cmp.Or(strings.Join(routes, ", "), "none"))
	case slices.Contains(names, joined):
		return fmt.Errorf("the annotation for route %s is that of dependency %s: rename one of them", subject, joined)
	case tooLong(subject):
		return fmt.Errorf("%q is longer than the 63 characters of an annotation's name: shorten the route's name", joined)
	}
	return nil
}

func tooLong(subject string) bool { return len(validation.IsQualifiedName(annotation(subject))) > 0 }

// Ended returns the values that a change removes from some annotations, or replaces.
func Ended(annotations map[string]string, change Annotations) (values []string) {
	for key := range change {
		if value, ok := annotations[key]; ok {
			values = append(values, value)
		}
	}
	return values
}

var effects = map[agentconfig.OverrideState]string{
	agentconfig.OverrideOpen:   "Calls get their fallback at once, and fail where none applies.",
	agentconfig.OverrideClosed: "The breaker rejects no call. Timeouts, retries and the bulkhead still apply.",
	agentconfig.OverrideBypass: "Calls go through with no timeout, retry, breaker, bulkhead or fallback.",
}

// Effect says what an override does to the calls to a subject.
func Effect(policy *v1alpha1.ResiliencePolicy, subject string, state agentconfig.OverrideState) string {
	switch {
	case policy.Spec.Mode == v1alpha1.ModeObserve:
		return "The policy is in Observe mode, so no call changes."
	case state != agentconfig.OverrideOpen:
		return effects[state]
	}
	dependency, route, isRoute := strings.Cut(subject, "/")
	for i := range policy.Spec.Dependencies {
		dep := policy.Spec.Dependencies[i].DeepCopy()
		dep.Routes = slices.DeleteFunc(dep.Routes, func(r v1alpha1.Route) bool { return isRoute && string(r.Name) != route })
		named := dependency == v1alpha1.OverrideAll || dependency == string(dep.Name)
		if named && render.HasFallback(dep) {
			return effects[state]
		}
	}
	return "There is no fallback, so calls fail at once."
}
