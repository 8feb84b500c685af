package controller

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/render"
)

const (
	workers = 8
	// reportBatch lets the reports of a policy's agents arrive together.
	reportBatch = 25 * time.Millisecond
	// serviceIndex finds policies by the "namespace/name" of their Services.
	serviceIndex = "services"
)

type queue = workqueue.TypedRateLimitingInterface[ctrl.Request]

// SetupWithManager runs the reconciler on the leader.
func (r *Reconciler) SetupWithManager(ctx context.Context, mgr ctrl.Manager) error {
	err := mgr.GetFieldIndexer().IndexField(ctx, &v1alpha1.ResiliencePolicy{}, serviceIndex, func(object client.Object) []string {
		var keys []string
		for _, name := range render.ServiceNames(object.(*v1alpha1.ResiliencePolicy)) {
			keys = append(keys, name.String())
		}
		return keys
	})
	if err != nil {
		return fmt.Errorf("watch ResiliencePolicies (is the CRD installed?): %w", err)
	}
	err = indexClusterIPs(ctx, mgr.GetFieldIndexer())
	if err != nil {
		return fmt.Errorf("watch Services: %w", err)
	}
	agents := source.Func(func(ctx context.Context, q queue) error {
		r.pacer.begin(time.Now())
		changed := func(policy types.NamespacedName) { q.AddAfter(ctrl.Request{NamespacedName: policy}, reportBatch) }
		r.Hub.OnChange(changed)
		r.Endpoints.Begin(ctx, changed)
		return nil
	})
	return ctrl.NewControllerManagedBy(mgr).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workers,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](50*time.Millisecond, recheckInterval),
		}).
		For(&v1alpha1.ResiliencePolicy{}).
		Owns(&corev1.ConfigMap{}).
		Watches(&v1alpha1.ResiliencePolicy{}, handler.EnqueueRequestsFromMapFunc(r.neighbours), builder.WithPredicates(agentSettingsChanged)).
		Watches(&corev1.Service{}, handler.EnqueueRequestsFromMapFunc(r.policiesOfService)).
		Watches(&corev1.Namespace{}, handler.EnqueueRequestsFromMapFunc(r.policiesOfNamespace), builder.WithPredicates(predicate.LabelChangedPredicate{})).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(r.policiesOfPod), builder.WithPredicates(podChanged)).
		WatchesRawSource(agents).
		Complete(r)
}

// AwaitPolicies returns once every policy has been given to the hub.
func (r *Reconciler) AwaitPolicies(ctx context.Context) error {
	return wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		var policies v1alpha1.ResiliencePolicyList
		err := r.Client.List(ctx, &policies, client.UnsafeDisableDeepCopy)
		return err == nil && r.ledger.allSettled(policies.Items), err
	})
}

// podChanged passes changes to what trimPod keeps.
var podChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	before := *e.ObjectOld.(*corev1.Pod)
	before.ResourceVersion = e.ObjectNew.GetResourceVersion()
	return !equality.Semantic.DeepEqual(&before, e.ObjectNew)
}}

// agentSettingsChanged passes what could overrule another policy's settings, or
// stop doing so. Conflicts over targets come from the agents' reports.
var agentSettingsChanged = predicate.Funcs{
	CreateFunc: func(e event.CreateEvent) bool { return !e.IsInInitialList && writesAgent(e.Object) },
	DeleteFunc: func(e event.DeleteEvent) bool { return writesAgent(e.Object) },
	UpdateFunc: func(e event.UpdateEvent) bool {
		before, after := e.ObjectOld.(*v1alpha1.ResiliencePolicy).Spec, e.ObjectNew.(*v1alpha1.ResiliencePolicy).Spec
		return !equality.Semantic.DeepEqual(before.Agent, after.Agent) || writesAgent(e.ObjectNew) && !equality.Semantic.DeepEqual(before.Selector, after.Selector)
	},
}

func writesAgent(policy client.Object) bool {
	return policy.(*v1alpha1.ResiliencePolicy).Spec.Agent != v1alpha1.Agent{}
}

func (r *Reconciler) policiesOfPod(ctx context.Context, pod client.Object) []ctrl.Request {
	r.Hub.SyncPod(ctx, client.ObjectKeyFromObject(pod))
	var requests []ctrl.Request
	for _, name := range r.Hub.Selecting(pod.(*corev1.Pod)) {
		requests = append(requests, ctrl.Request{NamespacedName: types.NamespacedName{Namespace: pod.GetNamespace(), Name: name}})
	}
	return requests
}

func (r *Reconciler) neighbours(ctx context.Context, policy client.Object) []ctrl.Request {
	return r.requestsFor(ctx, client.InNamespace(policy.GetNamespace()))
}

func (r *Reconciler) policiesOfNamespace(ctx context.Context, namespace client.Object) []ctrl.Request {
	return r.requestsFor(ctx, client.InNamespace(namespace.GetName()))
}

func (r *Reconciler) policiesOfService(ctx context.Context, service client.Object) []ctrl.Request {
	return r.requestsFor(ctx, client.MatchingFields{serviceIndex: client.ObjectKeyFromObject(service).String()})
}

func (r *Reconciler) requestsFor(ctx context.Context, filter client.ListOption) []ctrl.Request {
	var policies v1alpha1.ResiliencePolicyList
	if err := r.Client.List(ctx, &policies, filter, client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "cannot list the policies that a change concerns")
	}
	requests := make([]ctrl.Request, len(policies.Items))
	for i := range policies.Items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&policies.Items[i])
	}
	return requests
}
