package controller

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/render"
)

// resilienceDefaults writes the status of ResilienceDefaults. It has one worker, so paces
// needs no lock.
type resilienceDefaults struct {
	*Reconciler
	paces map[string]*pace
}

func (r *Reconciler) setupDefaults(mgr ctrl.Manager) error {
	all := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) []ctrl.Request {
		var list v1alpha1.ResilienceDefaultsList
		if err := r.Client.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "cannot list the ResilienceDefaults that a change concerns")
		}
		requests := make([]ctrl.Request, len(list.Items))
		for i := range list.Items {
			requests[i].Name = list.Items[i].Name
		}
		return requests
	})
	return ctrl.NewControllerManagedBy(mgr).
		WithOptions(controller.Options{RateLimiter: newRateLimiter()}).
		For(&v1alpha1.ResilienceDefaults{}).
		Watches(&v1alpha1.ResiliencePolicy{}, all, builder.WithPredicates(cameOrWent)).
		Watches(&corev1.Namespace{}, all, builder.WithPredicates(predicate.LabelChangedPredicate{})).
		Complete(&resilienceDefaults{Reconciler: r, paces: map[string]*pace{}})
}

func (r *resilienceDefaults) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	defaults := &v1alpha1.ResilienceDefaults{}
	if err := r.Client.Get(ctx, request.NamespacedName, defaults); err != nil {
		delete(r.paces, request.Name)
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	policies, err := r.inheritors(ctx, defaults)
	if err != nil {
		return ctrl.Result{}, err
	}
	now := time.Now()
	previous := defaults.Status
	defaults.Status = v1alpha1.ResilienceDefaultsStatus{
		ObservedGeneration: defaults.Generation,
		Conditions:         slices.Clone(previous.Conditions),
		Policies:           int32(len(policies)),
	}
	conditions{list: &defaults.Status.Conditions, generation: defaults.Generation, now: now}.setValid(render.CheckDefaults(defaults))

	if r.paces[request.Name] == nil {
		r.paces[request.Name] = &pace{}
	}
	pace := r.paces[request.Name]
	if equality.Semantic.DeepEqual(previous, defaults.Status) {
		pace.turn = time.Time{}
		return ctrl.Result{}, nil
	}
	if wait := r.layerPacer.book(pace, now); wait > 0 {
		return ctrl.Result{RequeueAfter: wait}, nil
	}
	return ctrl.Result{}, r.updateStatus(ctx, defaults, pace, stallNotices(previous.Conditions, defaults.Status.Conditions))
}

// inheritors returns the policies of the namespaces that the defaults select.
func (r *Reconciler) inheritors(ctx context.Context, defaults *v1alpha1.ResilienceDefaults) ([]ctrl.Request, error) {
	var namespaces corev1.NamespaceList
	selector := client.MatchingLabelsSelector{Selector: selectorOrAll(defaults.Spec.NamespaceSelector)}
	if err := r.Client.List(ctx, &namespaces, selector, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list namespaces: %w", err)
	}
	var requests []ctrl.Request
	for i := range namespaces.Items {
		requests = append(requests, r.policiesOfNamespace(ctx, &namespaces.Items[i])...)
	}
	return requests, nil
}
