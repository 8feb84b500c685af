package override

import (
	"fmt"
	"strings"
	"time"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/render"
)

// checkReach returns an error if the agents have the subject's override, and yet some of the
// calls that it is meant for do not pass through them.
func checkReach(policy *v1alpha1.ResiliencePolicy, subject string) error {
	_, overridden := policy.Annotations[annotation(subject)]
	if !overridden || policy.Status.Pods.Connected == 0 {
		return nil
	}
	name, _, _ := strings.Cut(subject, "/")
	overrides := render.Overrides(policy, time.Now())
	var missed []string
	for _, dep := range policy.Status.Dependencies {
		bypassed := overrides[dep.Name].State == agentconfig.OverrideBypass || strings.HasPrefix(policy.Annotations[annotation(subject)], string(agentconfig.OverrideBypass))
		if (name == dep.Name || name == v1alpha1.OverrideAll) && dep.Enforcement == v1alpha1.EnforcementNone && !bypassed {
			missed = append(missed, dep.Name)
		}
	}
	if len(missed) == 0 {
		return nil
	}
	return fmt.Errorf("the agents have the override, but it misses calls to %s that go around them: `kubectl breakwater status %s` gives cause and cure",
		strings.Join(missed, ", "), policy.Name)
}
