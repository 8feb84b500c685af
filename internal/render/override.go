package render

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// applyOverrides gives each dependency and route its unexpired override: the policy's, or
// else the owner's.
func (r *renderer) applyOverrides(lists ...[]agentconfig.Dependency) {
	var deps []*agentconfig.Dependency
	known := sets.New(v1alpha1.OverrideAll)
	for _, list := range lists {
		for i := range list {
			deps = append(deps, &list[i])
			known.Insert(list[i].Name)
		}
	}
	dependencyNames := known.Clone()
	for _, dep := range deps {
		for _, route := range dep.Routes {
			known.Insert(RouteOverrideName(dep.Name, route.Name))
		}
	}
	own := r.overrides(r.policy.Annotations, known, "the policy has no dependency or route")

	for _, dep := range deps {
		dep.Override = cmp.Or(own[dep.Name], own[v1alpha1.OverrideAll])
		owners := r.inheritOverrides(dep)
		dep.Override = cmp.Or(dep.Override, owners[v1alpha1.OverrideAll])
		dep.Routes = slices.Clone(dep.Routes) // they may be shared with an earlier rendering
		for i := range dep.Routes {
			route := &dep.Routes[i]
			route.Override = nil
			// A dependency's name may hold a dot, and then wins over a route's.
			if name := RouteOverrideName(dep.Name, route.Name); !dependencyNames.Has(name) {
				route.Override = own[name]
			}
			if route.Owners {
				route.Override = cmp.Or(route.Override, owners[route.Name], owners[strings.TrimPrefix(route.Name, ownerPrefix)])
			}
		}
	}
}

// inheritOverrides returns the owner's overrides, unless the dependency has one from its policy.
func (r *renderer) inheritOverrides(dep *agentconfig.Dependency) map[string]*agentconfig.Override {
	owner := r.ownerOfHost(dep.Target.Host)
	if owner == nil || dep.Override != nil {
		return nil
	}
	quiet := renderer{Environment: r.Environment} // the owner's mistakes are reported on the owner's object
	overrides := quiet.ownersOverrides(owner)
	for _, name := range slices.Sorted(maps.Keys(overrides)) {
		r.warn(v1alpha1.ReasonOverridden, "%s forces %s on %s until %s: its owner can end that sooner",
			ownerLayer(owner), overrides[name].State, name, overrides[name].Until.Format(time.RFC3339))
	}
	return overrides
}

func (r *renderer) ownersOverrides(owner *v1alpha1.ServicePolicy) map[string]*agentconfig.Override {
	known := sets.New(v1alpha1.OverrideAll)
	for i := range owner.Spec.Routes {
		known.Insert(string(owner.Spec.Routes[i].Name))
	}
	return r.overrides(owner.Annotations, known, "the ServicePolicy has no route")
}

// overrides returns the unexpired ones by the name that their annotation ends in. A mistyped
// one is a warning and not an error: in an incident it must not hold up the rest.
func (r *renderer) overrides(annotations map[string]string, known sets.Set[string], lacks string) map[string]*agentconfig.Override {
	found := map[string]*agentconfig.Override{}
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		name, ok := strings.CutPrefix(key, v1alpha1.OverridePrefix)
		if !ok {
			continue
		}
		override, err := parseOverride(annotations[key])
		switch {
		case err != nil:
			r.warn(v1alpha1.ReasonInvalidOverride, "annotation %s is ignored: %v", key, err)
		case !override.Until.After(r.Now):
		case !known.Has(name):
			r.warn(v1alpha1.ReasonInvalidOverride, "annotation %s is ignored: %s %q", key, lacks, name)
		default:
			found[name] = &override
			r.warn(v1alpha1.ReasonOverridden, "annotation %s forces %s until %s: remove it to end that sooner", key, override.State, override.Until.Format(time.RFC3339))
		}
	}
	return found
}

// NextOverrideEnd returns when the first of an object's unexpired overrides ends, or the zero
// time. Until then, time alone changes nothing that is rendered from the object.
func NextOverrideEnd(annotations map[string]string, now time.Time) (end time.Time) {
	for key, value := range annotations {
		if !strings.HasPrefix(key, v1alpha1.OverridePrefix) {
			continue
		}
		override, err := parseOverride(value)
		if err == nil && override.InForce(now) && (end.IsZero() || override.Until.Before(end)) {
			end = override.Until
		}
	}
	return end
}

// RouteOverrideName returns what the name of a route's override annotation ends in.
func RouteOverrideName(dependency, route string) string { return dependency + "." + route }

func parseOverride(value string) (agentconfig.Override, error) {
	words := strings.Fields(value)
	if len(words) != 3 || !strings.EqualFold(words[1], "until") {
		return agentconfig.Override{}, errors.New(`write "<Open|Closed|Bypass> until <time>"`)
	}
	states := []agentconfig.OverrideState{agentconfig.OverrideOpen, agentconfig.OverrideClosed, agentconfig.OverrideBypass}
	i := slices.IndexFunc(states, func(state agentconfig.OverrideState) bool { return strings.EqualFold(words[0], string(state)) })
	if i < 0 {
		return agentconfig.Override{}, errors.New("the state must be Open, Closed or Bypass")
	}
	until, err := time.Parse(time.RFC3339, words[2])
	if until = until.UTC(); err != nil || until.Year() > 9999 || until.Year() < 0 {
		return agentconfig.Override{}, errors.New("the time must be in RFC 3339 form, such as 2030-01-02T15:04:05Z")
	}
	return agentconfig.Override{State: states[i], Until: until}, nil
}
