package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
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
	workers      = 8
	manyPolicies = 4 * workers
	// reportBatch lets the reports of a policy's agents arrive together.
	reportBatch = 25 * time.Millisecond
	// serviceIndex finds policies by the "namespace/name" of the Services that they name, and
	// allServicesIndex by the namespaces that their allServices looks at.
	serviceIndex     = "services"
	allServicesIndex = "allServices"
)

type queue = workqueue.TypedRateLimitingInterface[ctrl.Request]

// SetupWithManager runs the reconciler on the leader.
func (r *Reconciler) SetupWithManager(ctx context.Context, mgr ctrl.Manager) error {
	err := errors.Join(
		mgr.GetFieldIndexer().IndexField(ctx, &v1alpha1.ResiliencePolicy{}, serviceIndex, func(object client.Object) []string {
			var keys []string
			for _, name := range r.namedServices(object.(*v1alpha1.ResiliencePolicy)) {
				keys = append(keys, name.String())
			}
			return keys
		}),
		mgr.GetFieldIndexer().IndexField(ctx, &v1alpha1.ResiliencePolicy{}, allServicesIndex, func(object client.Object) []string {
			return render.AllServicesNamespaces(object.(*v1alpha1.ResiliencePolicy))
		}),
	)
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
	if err := errors.Join(r.setupServicePolicies(mgr), r.setupDefaults(mgr)); err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workers,
			RateLimiter:             newRateLimiter(),
		}).
		For(&v1alpha1.ResiliencePolicy{}).
		Owns(&corev1.ConfigMap{}).
		Watches(&v1alpha1.ResiliencePolicy{}, handler.EnqueueRequestsFromMapFunc(r.neighbours), builder.WithPredicates(agentSettingsChanged)).
		Watches(&corev1.Service{}, handler.EnqueueRequestsFromMapFunc(r.policiesOfService), builder.WithPredicates(serviceChanged)).
		Watches(&v1alpha1.ServicePolicy{}, r.streamsFirst(r.policiesOfOwner), builder.WithPredicates(rulesChanged)).
		Watches(&v1alpha1.ResilienceDefaults{}, r.streamsFirst(r.policiesOfDefaults), builder.WithPredicates(rulesChanged)).
		Watches(&corev1.Namespace{}, handler.EnqueueRequestsFromMapFunc(r.policiesOfNamespace), builder.WithPredicates(predicate.LabelChangedPredicate{})).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(r.policiesOfPod), builder.WithPredicates(podChanged)).
		WatchesRawSource(agents).
		Complete(r)
}

func newRateLimiter() workqueue.TypedRateLimiter[ctrl.Request] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](50*time.Millisecond, recheckInterval)
}

// streamsFirst wakes the policies that a change concerns. If they are many, it pauses writes,
// or the last one's agents would wait for the ConfigMaps of all the others.
func (r *Reconciler) streamsFirst(concerned handler.MapFunc) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []ctrl.Request {
		requests := sets.New(concerned(ctx, object)...)
		if len(requests) > manyPolicies {
			r.pacer.pause(time.Now())
		}
		return requests.UnsortedList()
	})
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

// serviceChanged passes changes to what trimService keeps.
var serviceChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	before := *e.ObjectOld.(*corev1.Service)
	before.ResourceVersion = e.ObjectNew.GetResourceVersion()
	return !equality.Semantic.DeepEqual(&before, e.ObjectNew)
}}

// cameOrWent passes creations and deletions.
var cameOrWent = predicate.Funcs{UpdateFunc: func(event.UpdateEvent) bool { return false }}

// rulesChanged passes changes to an object's spec and overrides, and not to its status.
var rulesChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	return rulesVersion(e.ObjectOld) != rulesVersion(e.ObjectNew)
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
	requests := r.requestsFor(ctx, client.MatchingFields{serviceIndex: client.ObjectKeyFromObject(service).String()})
	policies := r.listPolicies(ctx, client.MatchingFields{allServicesIndex: service.GetNamespace()})
	for i := range policies {
		if selectorOrAll(policies[i].Spec.AllServices.Selector).Matches(labels.Set(service.GetLabels())) {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&policies[i])})
		}
	}
	return requests
}

// policiesOfOwner adds to those whose spec calls the Service those whose last good edition does.
func (r *Reconciler) policiesOfOwner(ctx context.Context, owner client.Object) []ctrl.Request {
	name := client.ObjectKeyFromObject(owner)
	var requests []ctrl.Request
	service := &corev1.Service{}
	if r.Client.Get(ctx, name, service, client.UnsafeDisableDeepCopy) == nil {
		requests = r.policiesOfService(ctx, service)
	} else {
		requests = r.requestsFor(ctx, client.MatchingFields{serviceIndex: name.String()})
	}
	for _, policy := range r.callers.policies(name) {
		requests = append(requests, ctrl.Request{NamespacedName: policy})
	}
	return requests
}

func (r *Reconciler) policiesOfDefaults(ctx context.Context, defaults client.Object) []ctrl.Request {
	requests, err := r.inheritors(ctx, defaults.(*v1alpha1.ResilienceDefaults))
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "cannot list the policies that a change concerns")
	}
	return requests
}

// selectorOrAll selects everything if the selector is absent, and nothing if it is invalid.
func selectorOrAll(selector *metav1.LabelSelector) labels.Selector {
	if selector == nil {
		return labels.Everything()
	}
	compiled, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return compiled
}

func (r *Reconciler) requestsFor(ctx context.Context, filter client.ListOption) []ctrl.Request {
	policies := r.listPolicies(ctx, filter)
	requests := make([]ctrl.Request, len(policies))
	for i := range policies {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&policies[i])
	}
	return requests
}

func (r *Reconciler) listPolicies(ctx context.Context, filter client.ListOption) []v1alpha1.ResiliencePolicy {
	var policies v1alpha1.ResiliencePolicyList
	if err := r.Client.List(ctx, &policies, filter, client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "cannot list the policies that a change concerns")
	}
	return policies.Items
}
