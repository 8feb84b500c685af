package render

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// applyOverrides gives each dependency and route its unexpired override. A mistyped
// one is a warning and not an error: in an incident it must not hold up the rest.
func (r *renderer) applyOverrides(deps []agentconfig.Dependency) {
	places := overridePlaces(deps)
	var all *agentconfig.Override
	places[v1alpha1.OverrideAll] = &all
	for _, key := range slices.Sorted(maps.Keys(r.policy.Annotations)) {
		name, ok := strings.CutPrefix(key, v1alpha1.OverridePrefix)
		if !ok {
			continue
		}
		override, err := parseOverride(r.policy.Annotations[key])
		switch {
		case err != nil:
			r.warn(v1alpha1.ReasonInvalidOverride, "annotation %s is ignored: %v", key, err)
		case !override.Until.After(r.Now):
		case places[name] == nil:
			r.warn(v1alpha1.ReasonInvalidOverride, "annotation %s is ignored: the policy has no dependency or route %q", key, name)
		default:
			*places[name] = &override
			r.warn(v1alpha1.ReasonOverridden, "annotation %s forces %s until %s: remove it to end that sooner", key, override.State, override.Until.Format(time.RFC3339))
		}
	}
	for i := range deps {
		deps[i].Override = cmp.Or(deps[i].Override, all)
	}
}

// overridePlaces clears the overrides of deps, and returns where each goes by the
// name that its annotation ends in. A dependency's name may hold a dot, and then
// wins over a route's.
func overridePlaces(deps []agentconfig.Dependency) map[string]**agentconfig.Override {
	places := map[string]**agentconfig.Override{}
	for i := range deps {
		dep := &deps[i]
		dep.Routes = slices.Clone(dep.Routes) // they may be shared with an earlier rendering
		for j := range dep.Routes {
			dep.Routes[j].Override = nil
			places[RouteOverrideName(dep.Name, dep.Routes[j].Name)] = &dep.Routes[j].Override
		}
	}
	for i := range deps {
		deps[i].Override = nil
		places[deps[i].Name] = &deps[i].Override
	}
	return places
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
