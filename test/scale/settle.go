package main

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

const settleInterval = 200 * time.Millisecond

// status returns the workload's policy as it was last seen.
func (f *fleet) status(ctx context.Context, w *workload) (*v1alpha1.ResiliencePolicy, error) {
	policy := &v1alpha1.ResiliencePolicy{}
	return policy, f.watched.Get(ctx, client.ObjectKeyFromObject(w.policy), policy, client.UnsafeDisableDeepCopy)
}

// settle waits until every status says that all is well.
func (f *fleet) settle(ctx context.Context) error {
	if err := f.settlePolicies(ctx); err != nil {
		return err
	}
	for _, t := range append([]*team{f.wide}, f.teams...) {
		if err := f.settleOwners(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

// settlePolicies fails if the wide policy has had to leave Services out.
func (f *fleet) settlePolicies(ctx context.Context) error {
	return await(ctx, settleInterval, func(ctx context.Context) (bool, error) {
		for _, w := range f.everyWorkload() {
			policy, err := f.status(ctx, w)
			if err != nil {
				return false, err
			}
			s := policy.Status
			if s.ObservedGeneration != w.policy.Generation || s.Pods.Current != agentsPerPolicy || s.Open != "" {
				return false, nil
			}
			if c := meta.FindStatusCondition(s.Conditions, v1alpha1.ConditionEnforced); c.Reason == v1alpha1.ReasonTooManyServices {
				return false, errors.New(c.Message)
			}
			shown := func(p *agentconfig.Policy) bool { return p.Revision == s.Revision }
			if !meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionEnforced) || !w.runs(shown) {
				return false, nil
			}
		}
		return true, nil
	})
}

func (f *fleet) settleOwners(ctx context.Context, t *team) error {
	return await(ctx, settleInterval, func(ctx context.Context) (bool, error) {
		for i, owner := range t.owners {
			var pods v1alpha1.BreakerCounts
			if i < t.called {
				pods.Closed = int32(len(t.workloads) * agentsPerPolicy)
			}
			seen := &v1alpha1.ServicePolicy{}
			err := f.watched.Get(ctx, client.ObjectKeyFromObject(owner), seen, client.UnsafeDisableDeepCopy)
			if s := seen.Status; err != nil || s.ObservedGeneration != owner.Generation || int(s.Callers) != len(t.workloads) || s.Pods != pods {
				return false, err
			}
		}
		return true, nil
	})
}

func await(ctx context.Context, interval time.Duration, done wait.ConditionWithContextFunc) error {
	return wait.PollUntilContextTimeout(ctx, interval, patience, true, done)
}
