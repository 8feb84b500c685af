package override

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/cluster"
	"github.com/breakwater-dev/breakwater/internal/render"
)

var errDelivered = errors.New("delivered")

// Await returns a policy's pods once every connected agent runs the overrides
// that its annotations hold. subject is the one that was changed.
func Await(ctx context.Context, client *cluster.Client, scope cluster.Scope, subject string, timeout time.Duration) (pods *v1alpha1.PodCounts, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var unreached error
	err = client.Watch(ctx, scope, func(policies []v1alpha1.ResiliencePolicy) error {
		if len(policies) == 0 {
			return errors.New("the policy has been deleted")
		}
		policy := &policies[0]
		if policy.Status.Revision == "" || policy.Status.Pods == nil {
			return nil
		}
		// The status may be of any earlier annotation, so work out which revision to wait for.
		delivered, err := client.Delivered(ctx, policy)
		if err != nil {
			return err
		}
		wanted, err := render.Reissue(delivered, policy, render.Environment{Now: time.Now()})
		pods = policy.Status.Pods
		switch {
		case err != nil || policy.Status.Revision != wanted.Policy.Revision || pods.Current != pods.Connected:
			return err
		case droppedByOldAgents(policy, subject):
			return errors.New("some are too old for a route's override: restart their pods, or override the whole dependency")
		}
		unreached = checkReach(policy, &wanted.Policy, subject)
		return errDelivered
	})
	switch {
	case errors.Is(err, errDelivered):
		return pods, unreached
	case err == nil:
		err = fmt.Errorf("no confirmation in %s: check that the operator is running", timeout)
	}
	return pods, fmt.Errorf("the annotation is saved, but agents may not have it: %w", err)
}

// droppedByOldAgents reports whether the subject is a route with an override that some
// agents were not sent. They run the revision all the same, and only the Enforced
// condition names the fields that they lack.
func droppedByOldAgents(policy *v1alpha1.ResiliencePolicy, subject string) bool {
	enforced := meta.FindStatusCondition(policy.Status.Conditions, v1alpha1.ConditionEnforced)
	_, overridden := policy.Annotations[annotation(subject)]
	return strings.Contains(subject, "/") && overridden && enforced != nil && strings.Contains(enforced.Message, "dependencies.routes.override")
}
