package override

import (
	"fmt"
	"slices"
	"strings"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// checkReach returns an error if the agents have the subject's override, and yet some of the
// calls that it is meant for do not pass through them. deps are those that the agents run.
func checkReach(policy *v1alpha1.ResiliencePolicy, deps []agentconfig.Dependency, subject string) error {
	_, overridden := policy.Annotations[annotation(subject)]
	if !overridden {
		return nil
	}
	name, _, _ := strings.Cut(subject, "/")
	var missed []string
	for i := range deps {
		dep := &deps[i]
		if (name == dep.Name || name == v1alpha1.OverrideAll) && goesAround(policy, dep) {
			missed = append(missed, dep.Name)
		}
	}
	if len(missed) == 0 {
		return nil
	}
	return fmt.Errorf("the agents have the override, but calls to %s go around them: `kubectl breakwater status -n %s %s` gives cause and cure",
		strings.Join(missed, ", "), policy.Namespace, policy.Name)
}

// goesAround reports whether some pod's agent does not get the calls to one of the policy's dependencies.
func goesAround(policy *v1alpha1.ResiliencePolicy, dep *agentconfig.Dependency) bool {
	// Status also says None of a bypassed dependency, and where no agent reports.
	if dep.Override != nil && dep.Override.State == agentconfig.OverrideBypass || policy.Status.Pods.Connected == 0 {
		return false
	}
	return slices.ContainsFunc(policy.Status.Dependencies, func(status v1alpha1.DependencyStatus) bool {
		return status.Name == dep.Name && status.Enforcement == v1alpha1.EnforcementNone
	})
}
