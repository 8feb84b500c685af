package override

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/cluster"
	"github.com/breakwater-dev/breakwater/internal/render"
)

var errDelivered = errors.New("delivered")

// Waiter waits until agents have a change that has been saved.
type Waiter struct {
	Client        *cluster.Client
	ClusterDomain string
	Timeout       time.Duration
	// Ended holds the values of the annotations that the change removed or replaced.
	Ended []string
}

// Policy returns a policy's pods once every connected agent runs the overrides
// that its annotations hold. subject is the one that was changed.
func (w Waiter) Policy(ctx context.Context, scope cluster.Scope, subject string) (*v1alpha1.PodCounts, error) {
	ctx, cancel := context.WithTimeout(ctx, w.Timeout)
	defer cancel()
	policy, deps, err := w.await(ctx, scope, nil)
	if err == nil && droppedByOldAgents(policy, subject) {
		err = errOldAgents
	}
	if err != nil {
		return nil, unconfirmed(err)
	}
	return policy.Status.Pods, checkReach(policy, deps, subject)
}

var errOldAgents = errors.New("some are too old for a route's override: restart their pods, or override the whole dependency")

func unconfirmed(err error) error {
	return fmt.Errorf("the annotation is saved, but agents may not have it: %w", err)
}

// await returns a policy once its agents run the overrides that hold now, and the dependencies that it
// looked at: those of one Service, or with nil all.
func (w Waiter) await(ctx context.Context, scope cluster.Scope, service *types.NamespacedName) (policy *v1alpha1.ResiliencePolicy, deps []agentconfig.Dependency, err error) {
	err = w.Client.Watch(ctx, scope, func(policies []v1alpha1.ResiliencePolicy) error {
		if len(policies) == 0 {
			return errors.New("the policy has been deleted")
		}
		policy = &policies[0]
		pods := policy.Status.Pods
		if policy.Status.Revision == "" || pods == nil {
			return nil
		}
		// The status may be of any earlier annotation, so look at what its revision holds.
		delivered, err := w.Client.Delivered(ctx, policy)
		if err != nil {
			return err
		}
		domain := cmp.Or(clusterDomainOf(&delivered), w.ClusterDomain)
		deps = nil
		for dep := range delivered.All() {
			if name, _ := render.ServiceOf(dep.Target.Host, domain); service == nil || name == *service {
				deps = append(deps, *dep)
			}
		}
		if service != nil && deps == nil {
			return errDelivered
		}
		if policy.Status.Revision != delivered.Revision || pods.Current != pods.Connected {
			return nil
		}
		current, err := w.areCurrent(ctx, policy, deps, domain)
		if current {
			return errDelivered
		}
		return err
	})
	switch {
	case errors.Is(err, errDelivered):
		return policy, deps, nil
	case err == nil:
		err = fmt.Errorf("no confirmation in %s: check that the operator is running", w.Timeout)
	}
	return nil, nil, err
}

// clusterDomainOf returns the one that the operator gave a policy's Services, if it has any.
func clusterDomainOf(policy *agentconfig.Policy) string {
	for dep := range policy.All() {
		if labels := strings.SplitN(dep.Target.Host, ".", 4); len(labels) == 4 && len(dep.Target.Aliases) > 0 {
			return labels[3]
		}
	}
	return ""
}

// areCurrent reports whether delivered dependencies have the overrides of their policy and their owners.
func (w Waiter) areCurrent(ctx context.Context, policy *v1alpha1.ResiliencePolicy, delivered []agentconfig.Dependency, domain string) (bool, error) {
	owners := w.Client.Owners(ctx)
	wanted := render.WithOverrides(delivered, policy, render.Environment{ServicePolicy: owners.Get, ClusterDomain: domain, Now: time.Now()})
	if err := owners.Err(); err != nil {
		return false, err
	}
	for i, dep := range wanted {
		service, _ := render.ServiceOf(dep.Target.Host, domain)
		same := func(want, have *agentconfig.Override) bool {
			if want == nil && have != nil {
				// It may be from an owner that the user cannot read.
				return owners.Hidden(service) && !slices.Contains(w.Ended, render.OverrideValue(*have))
			}
			return want == nil || have != nil && want.State == have.State && want.Until.Equal(have.Until)
		}
		sameRoutes := slices.EqualFunc(dep.Routes, delivered[i].Routes, func(want, have agentconfig.Route) bool { return same(want.Override, have.Override) })
		if !sameRoutes || !same(dep.Override, delivered[i].Override) {
			return false, nil
		}
	}
	return true, nil
}

// droppedByOldAgents reports whether the subject is a route with an override that some
// agents were not sent. They run the revision all the same, and only the Enforced
// condition names the fields that they lack.
func droppedByOldAgents(policy *v1alpha1.ResiliencePolicy, subject string) bool {
	_, overridden := policy.Annotations[annotation(subject)]
	return strings.Contains(subject, "/") && overridden && lacksRouteOverrides(policy)
}

func lacksRouteOverrides(policy *v1alpha1.ResiliencePolicy) bool {
	enforced := meta.FindStatusCondition(policy.Status.Conditions, v1alpha1.ConditionEnforced)
	return enforced != nil && strings.Contains(enforced.Message, "dependencies.routes.override")
}
