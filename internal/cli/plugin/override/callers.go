package override

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/cluster"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/display"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/related"
	"github.com/breakwater-dev/breakwater/internal/render"
)

// maxWatches bounds the callers that are waited for at once.
const maxWatches = 16

// OwnersChange is what was done to a ServicePolicy.
type OwnersChange struct {
	Service types.NamespacedName
	// Route is all for the whole Service.
	Route string
	// State is empty for a reset.
	State agentconfig.OverrideState
}

// Reach says which callers have an owner's change.
type Reach struct {
	// Callers counts the policies that have the Service as a dependency, and Reached
	// those whose calls follow the change.
	Callers, Reached int
	// Exceptions name the callers that do not, and those that do in only some pods.
	Exceptions []string
}

// Callers returns once every connected agent of every policy that calls the Service has the change.
func (w Waiter) Callers(ctx context.Context, change OwnersChange) (Reach, error) {
	ctx, cancel := context.WithTimeout(ctx, w.Timeout)
	defer cancel()
	policies, err := w.Client.Policies(ctx, cluster.Scope{})
	if err != nil {
		return Reach{}, change.unconfirmed(err)
	}
	policies = slices.DeleteFunc(policies, func(p v1alpha1.ResiliencePolicy) bool { return !w.mayCall(&p, change.Service) })
	callers := make([]caller, len(policies))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxWatches)
	for i := range policies {
		scope, c := cluster.Scope{Namespace: policies[i].Namespace, Name: policies[i].Name}, &callers[i]
		group.Go(func() (err error) {
			c.policy, c.deps, err = w.await(ctx, scope, &change.Service)
			if err != nil {
				return fmt.Errorf("policy %s/%s: %w", scope.Namespace, scope.Name, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return Reach{}, change.unconfirmed(err)
	}
	return change.reach(callers)
}

func (c OwnersChange) unconfirmed(err error) error {
	if apierrors.IsForbidden(err) {
		err = fmt.Errorf("to confirm it takes the right to list and watch every namespace's policies, and to get their ConfigMaps\n"+
			"`kubectl get servicepolicy -n %s %s` counts the callers whose breaker is open\n%w", c.Service.Namespace, c.Service.Name, err)
	}
	return unconfirmed(err)
}

// mayCall reports whether a policy's agents may have the Service as a dependency.
func (w Waiter) mayCall(policy *v1alpha1.ResiliencePolicy, service types.NamespacedName) bool {
	if meta.IsStatusConditionTrue(policy.Status.Conditions, v1alpha1.ConditionStalled) {
		return policy.Status.Revision != "" // they run an earlier spec, if any
	}
	return slices.Contains(render.AllServicesNamespaces(policy), service.Namespace) ||
		slices.ContainsFunc(policy.Spec.Dependencies, func(dep v1alpha1.Dependency) bool {
			name, _ := related.ServiceOf(policy, &dep, w.ClusterDomain)
			return name == service
		})
}

// caller is a policy, and its delivered dependencies on one Service.
type caller struct {
	policy *v1alpha1.ResiliencePolicy
	deps   []agentconfig.Dependency
}

func (c OwnersChange) reach(callers []caller) (reach Reach, err error) {
	for _, caller := range callers {
		if len(caller.deps) == 0 {
			continue
		}
		policy, pods := caller.policy, caller.policy.Status.Pods
		name := policy.Namespace + "/" + policy.Name
		except := func(format string, args ...any) {
			reach.Exceptions = append(reach.Exceptions, "policy "+name+" "+fmt.Sprintf(format, args...))
		}
		reach.Callers++
		switch own := caller.ownOverrides(c); {
		case len(own) > 0:
			except("has an override of its own for %s, which wins", display.List(own))
		case policy.Spec.Mode == v1alpha1.ModeObserve:
			except("is in Observe mode, so none of its calls changes")
		case c.State != "" && c.Route != v1alpha1.OverrideAll && lacksRouteOverrides(policy):
			err = errors.Join(err, fmt.Errorf("policy %s has agents that miss it: %w", name, errOldAgents))
		case c.State != "" && c.State != agentconfig.OverrideBypass && caller.goesAround():
			err = errors.Join(err, fmt.Errorf("the agents of policy %s have the override, but it misses calls that go around them: `kubectl breakwater status -n %s %s` gives cause and cure",
				name, policy.Namespace, policy.Name))
		default:
			reach.Reached++
		}
		if pods.Connected < pods.Selected {
			except("has a connected agent in only %d of %d pods", pods.Connected, pods.Selected)
		}
	}
	return reach, err
}

// ownOverrides names the dependencies and routes whose overrides outrank the change.
func (c caller) ownOverrides(change OwnersChange) (subjects []string) {
	for _, dep := range render.WithOverrides(c.deps, c.policy, render.Environment{Now: time.Now()}) {
		if dep.Override != nil {
			subjects = append(subjects, dep.Name)
		}
		for _, route := range dep.Routes {
			changed := change.Route == v1alpha1.OverrideAll || route.Owners && (route.Name == change.Route || strings.HasSuffix(route.Name, "."+change.Route))
			if route.Override != nil && changed {
				subjects = append(subjects, dep.Name+"/"+route.Name)
			}
		}
	}
	return subjects
}

func (c caller) goesAround() bool {
	return slices.ContainsFunc(c.deps, func(dep agentconfig.Dependency) bool { return goesAround(c.policy, &dep) })
}
