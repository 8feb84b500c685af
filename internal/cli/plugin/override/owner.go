package override

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/display"
	"github.com/breakwater-dev/breakwater/internal/render"
)

// SetOnOwner returns the change that gives an override to a route of a ServicePolicy, or with
// all to its whole Service. That replaces those of the routes, which would outrank it.
func SetOnOwner(owner *v1alpha1.ServicePolicy, route string, override agentconfig.Override) (Annotations, error) {
	if err := checkRoute(owner, route); err != nil {
		return nil, err
	}
	change := removeFromOwner(owner, route)
	change[v1alpha1.OverridePrefix+route] = new(render.OverrideValue(override))
	return change, nil
}

// ResetOnOwner is Reset for a route of a ServicePolicy, or for all.
func ResetOnOwner(owner *v1alpha1.ServicePolicy, route string, now time.Time) (Annotations, error) {
	if change := removeFromOwner(owner, route); len(change) > 0 {
		return change, nil
	}
	if err := checkRoute(owner, route); err != nil {
		return nil, err
	}
	if render.OwnersOverrides(owner, now)[v1alpha1.OverrideAll] != nil {
		return nil, fmt.Errorf("route %s has no override of its own: reset service/%s", route, owner.Name)
	}
	return nil, nil
}

func removeFromOwner(owner *v1alpha1.ServicePolicy, route string) Annotations {
	change := Annotations{}
	for key := range owner.Annotations {
		if name, ok := strings.CutPrefix(key, v1alpha1.OverridePrefix); ok && (name == route || route == v1alpha1.OverrideAll) {
			change[key] = nil
		}
	}
	return change
}

func checkRoute(owner *v1alpha1.ServicePolicy, route string) error {
	var routes []string
	for i := range owner.Spec.Routes {
		routes = append(routes, string(owner.Spec.Routes[i].Name))
	}
	if route == v1alpha1.OverrideAll || slices.Contains(routes, route) {
		return nil
	}
	return fmt.Errorf("%s has no route %q (it has %s): to override only some of its calls, add a route for them there",
		display.Owner(owner), route, cmp.Or(display.List(routes), "none"))
}

// EffectOnCallers says what an owner's override does.
func EffectOnCallers(state agentconfig.OverrideState) string { return effects[state] }
