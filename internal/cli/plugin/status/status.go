// Package status sums up what the operator reports of some policies.
package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/display"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/related"
	"github.com/breakwater-dev/breakwater/internal/render"
)

// ReasonNotObserved is the Problem of a generation that the operator has not seen.
const ReasonNotObserved = "NotObserved"

// Report holds policies, those that need attention first.
type Report struct {
	Policies []Policy `json:"items"`
	now      time.Time
}

// Policy is one policy's state.
type Policy struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Ready     bool   `json:"ready"`
	Enforced  bool   `json:"enforced"`
	Degraded  bool   `json:"degraded"`
	// Agents is connected agents over selected pods, such as "3/3".
	Agents       string       `json:"agents,omitempty"`
	Problems     []Problem    `json:"problems,omitempty"`
	Dependencies []Dependency `json:"dependencies,omitempty"`
	// Unlisted counts the dependencies of allServices that status leaves out, as it does those with no traffic.
	Unlisted int `json:"unlistedDependencies,omitempty"`
	// Unprotected is what the pods use with no rule.
	Unprotected []v1alpha1.UnprotectedTarget `json:"unprotected,omitempty"`
}

// Problem says why a condition is not true, and gives the cure.
type Problem struct {
	Condition string `json:"condition"`
	Reason    string `json:"reason"`
	Message   string `json:"message"`
}

// Dependency is a dependency's status, beside what its policy says of it.
type Dependency struct {
	v1alpha1.DependencyStatus
	// Target and Tier are empty if only an earlier generation has the dependency.
	Target   string                `json:"target,omitempty"`
	Tier     v1alpha1.Tier         `json:"tier,omitempty"`
	Override *agentconfig.Override `json:"override,omitempty"`
	// RouteOverrides holds those that routes have of their own, by route.
	RouteOverrides map[string]agentconfig.Override `json:"routeOverrides,omitempty"`
	// OverriddenBy names the ServicePolicy that some of these overrides are from.
	OverriddenBy string `json:"overriddenBy,omitempty"`
}

// NeedsCalled reports whether the report on a policy depends on the Services that it calls: it may
// have discovered dependencies, or their owners' overrides, which make Enforced false.
func NeedsCalled(policy *v1alpha1.ResiliencePolicy) bool {
	return policy.Spec.AllServices != nil || !meta.IsStatusConditionTrue(policy.Status.Conditions, v1alpha1.ConditionEnforced)
}

// Of returns the report on some policies. called has the Services and ServicePolicies of those that need them.
func Of(policies []v1alpha1.ResiliencePolicy, called *related.Objects, now time.Time) Report {
	report := Report{Policies: make([]Policy, len(policies)), now: now}
	for i := range policies {
		report.Policies[i] = summarise(&policies[i], called, now)
	}
	rank := func(p Policy) int { return slices.Index([]bool{p.Degraded, !p.Healthy(), true}, true) }
	slices.SortStableFunc(report.Policies, func(a, b Policy) int { return cmp.Compare(rank(a), rank(b)) })
	return report
}

// Healthy reports whether the policy is ready and enforced, with every breaker closed.
func (p *Policy) Healthy() bool { return p.Ready && p.Enforced && !p.Degraded }

// Unhealthy counts the policies that are not Healthy.
func (r Report) Unhealthy() (n int) {
	for i := range r.Policies {
		if !r.Policies[i].Healthy() {
			n++
		}
	}
	return n
}

func summarise(policy *v1alpha1.ResiliencePolicy, called *related.Objects, now time.Time) Policy {
	status := &policy.Status
	p := Policy{
		Namespace: policy.Namespace, Name: policy.Name, Agents: status.Agents,
		Degraded:    meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionDegraded),
		Unprotected: status.Unprotected,
	}
	p.addDependencies(policy, called, now)
	if status.ObservedGeneration != policy.Generation {
		p.Problems = []Problem{{v1alpha1.ConditionReady, ReasonNotObserved,
			fmt.Sprintf("the operator has not reported on generation %d: if this lasts, check that it is running", policy.Generation)}}
		return p
	}
	holds := func(kind string) bool {
		condition := meta.FindStatusCondition(status.Conditions, kind)
		if condition != nil && condition.Status != metav1.ConditionTrue {
			p.Problems = append(p.Problems, Problem{kind, condition.Reason, condition.Message})
		}
		return condition != nil && condition.Status == metav1.ConditionTrue
	}
	p.Ready = holds(v1alpha1.ConditionReady)
	p.Enforced = holds(v1alpha1.ConditionEnforced)
	return p
}

func (p *Policy) addDependencies(policy *v1alpha1.ResiliencePolicy, called *related.Objects, now time.Time) {
	expanded := called.Expand(policy)
	overrides := render.Overrides(expanded, now)
	written := map[string]*v1alpha1.Dependency{}
	all := called.Written(policy)
	for i := range all {
		written[string(all[i].Name)] = &all[i]
	}
	for _, name := range render.DependencyNames(policy) {
		dep := Dependency{DependencyStatus: v1alpha1.DependencyStatus{Name: name, State: v1alpha1.BreakerUnknown, Enforcement: v1alpha1.EnforcementNone}}
		if j := slices.IndexFunc(policy.Status.Dependencies, func(d v1alpha1.DependencyStatus) bool { return d.Name == name }); j >= 0 {
			dep.DependencyStatus = policy.Status.Dependencies[j]
		}
		if override, ok := overrides[name]; ok {
			dep.Override = &override
		}
		for _, route := range render.RouteNames(expanded, name) {
			if override, ok := overrides[render.RouteOverrideName(name, route)]; ok {
				dep.overrideRoute(route, override)
			}
		}
		if spec := written[name]; spec != nil {
			dep.Target = display.Destination(spec, policy.Namespace)
			dep.Tier = cmp.Or(spec.Tier, v1alpha1.TierStandard)
			if dep.Override == nil {
				dep.addOwnersOverrides(policy, spec, called, now)
			}
			delete(written, name)
		}
		p.Dependencies = append(p.Dependencies, dep)
	}
	p.Unlisted = len(written)
}

func (d *Dependency) addOwnersOverrides(policy *v1alpha1.ResiliencePolicy, spec *v1alpha1.Dependency, called *related.Objects, now time.Time) {
	whole, ofRoutes := called.OwnersOverrides(policy, spec, now)
	maps.DeleteFunc(ofRoutes, func(route string, _ agentconfig.Override) bool { _, own := d.RouteOverrides[route]; return own })
	if whole == nil && len(ofRoutes) == 0 {
		return
	}
	d.Override = whole
	d.OverriddenBy = display.Owner(called.Owner(policy, spec))
	for route, override := range ofRoutes {
		d.overrideRoute(route, override)
	}
}

func (d *Dependency) overrideRoute(route string, override agentconfig.Override) {
	if d.RouteOverrides == nil {
		d.RouteOverrides = map[string]agentconfig.Override{}
	}
	d.RouteOverrides[route] = override
}
