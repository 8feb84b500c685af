package controller

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/render"
)

// servicePolicies writes the status of ServicePolicies. Their rules reach agents through the
// policies that call them. It has one worker, so memories needs no lock.
type servicePolicies struct {
	*Reconciler
	memories map[types.NamespacedName]*ownerMemory
}

type ownerMemory struct {
	pace
	// caughtUp means that the callers which the last leader counted have come back.
	caughtUp bool
}

func (r *Reconciler) setupServicePolicies(mgr ctrl.Manager) error {
	callers := source.Func(func(_ context.Context, q queue) error {
		r.layerPacer.begin(time.Now())
		r.callers.onChange(func(service types.NamespacedName) { q.AddAfter(ctrl.Request{NamespacedName: service}, reportBatch) })
		return nil
	})
	return ctrl.NewControllerManagedBy(mgr).
		WithOptions(controller.Options{RateLimiter: newRateLimiter()}).
		For(&v1alpha1.ServicePolicy{}).
		Watches(&corev1.Service{}, &handler.EnqueueRequestForObject{}, builder.WithPredicates(cameOrWent)).
		WatchesRawSource(callers).
		Complete(&servicePolicies{Reconciler: r, memories: map[types.NamespacedName]*ownerMemory{}})
}

func (r *servicePolicies) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	name := request.NamespacedName
	owner := &v1alpha1.ServicePolicy{}
	if err := r.Client.Get(ctx, name, owner); err != nil {
		delete(r.memories, name)
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	err := r.Client.Get(ctx, name, &corev1.Service{}, client.UnsafeDisableDeepCopy)
	if client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, fmt.Errorf("read the Service: %w", err)
	}
	if r.memories[name] == nil {
		r.memories[name] = &ownerMemory{}
	}
	memory := r.memories[name]
	previous := owner.Status
	seen := ownerObservation{owner: owner, serviceExists: err == nil, now: time.Now()}
	seen.callers, seen.pods = r.callers.count(name)
	wait := soonest(render.NextOverrideEnd(owner.Annotations, seen.now).Sub(seen.now))

	// A new leader keeps the last one's counts until the callers are back.
	memory.caughtUp = memory.caughtUp || seen.callers >= previous.Callers && allPods(seen.pods) >= allPods(previous.Pods)
	if patience := r.layerPacer.patienceLeft(seen.now); !memory.caughtUp && patience > 0 {
		seen.callers = previous.Callers
		seen.pods = previous.Pods
		wait = soonest(wait, patience)
	}

	owner.Status = seen.status()
	if equality.Semantic.DeepEqual(previous, owner.Status) {
		memory.turn = time.Time{}
	} else if turn := r.layerPacer.book(&memory.pace, seen.now); turn > 0 {
		wait = soonest(wait, turn)
	} else if err := r.updateStatus(ctx, owner, &memory.pace, ownerTransitions(previous.Conditions, owner.Status.Conditions)); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: wait}, nil
}

// ownerObservation is all that a ServicePolicy's status follows from.
type ownerObservation struct {
	owner         *v1alpha1.ServicePolicy
	serviceExists bool
	callers       int32
	pods          v1alpha1.BreakerCounts
	now           time.Time
}

func (o *ownerObservation) status() v1alpha1.ServicePolicyStatus {
	status := v1alpha1.ServicePolicyStatus{
		ObservedGeneration: o.owner.Generation,
		Conditions:         slices.Clone(o.owner.Status.Conditions),
		Callers:            o.callers,
		Pods:               o.pods,
	}
	warnings, invalid := render.CheckServicePolicy(o.owner, o.now)
	conditions := conditions{list: &status.Conditions, generation: o.owner.Generation, now: o.now}
	conditions.setValid(invalid)
	conditions.set(v1alpha1.ConditionApplied, o.applied(warnings, invalid))
	conditions.set(v1alpha1.ConditionDegraded, o.degraded())
	return status
}

func (o *ownerObservation) applied(w warnings, invalid error) verdict {
	if invalid != nil {
		w.add(v1alpha1.ReasonInvalidPolicy, "callers are given only the valid fields: see the Ready condition")
	}
	if !o.serviceExists {
		w.add(v1alpha1.ReasonServiceMissing, "Service %s does not exist: create it, or give the ServicePolicy the name of its Service", client.ObjectKeyFromObject(o.owner))
	}
	var findings []*finding
	for _, warning := range w {
		findings = append(findings, &finding{Warning: warning})
	}
	switch {
	case len(findings) > 0:
		return falseFor(findings)
	case o.callers == 0:
		return verdict{metav1.ConditionFalse, v1alpha1.ReasonNoCallers, "no ResiliencePolicy has the Service as a dependency"}
	}
	return verdict{metav1.ConditionTrue, v1alpha1.ReasonApplied, "every policy that has the Service as a dependency inherits these rules"}
}

func (o *ownerObservation) degraded() verdict {
	dep := v1alpha1.DependencyStatus{Name: o.owner.Name, Pods: o.pods}
	switch {
	case o.pods.Open > 0:
		dep.State = v1alpha1.BreakerOpen
	case o.pods.HalfOpen > 0:
		dep.State = v1alpha1.BreakerHalfOpen
	case o.pods.Closed > 0:
		return verdict{metav1.ConditionFalse, v1alpha1.ReasonBreakerClosed, "every caller's breaker is closed"}
	default:
		return verdict{metav1.ConditionUnknown, v1alpha1.ReasonNoAgents, "no connected agent reports on the Service"}
	}
	return verdict{metav1.ConditionTrue, breakerReasons[dep.State], describeBreaker(dep)}
}

// ownerTransitions returns the Events that a change of a ServicePolicy's status calls for.
func ownerTransitions(previous, next []metav1.Condition) []notice {
	notices := stallNotices(previous, next)
	applied := began(previous, next, v1alpha1.ConditionApplied, metav1.ConditionFalse)
	if applied != nil && applied.Reason != v1alpha1.ReasonNoCallers && applied.Reason != v1alpha1.ReasonInvalidPolicy {
		notices = append(notices, notice{corev1.EventTypeWarning, applied.Reason, "Apply", applied.Message})
	}
	// A closed breaker is news only after one that was not.
	breaker := began(previous, next, v1alpha1.ConditionDegraded, metav1.ConditionTrue)
	if breaker == nil && meta.IsStatusConditionTrue(previous, v1alpha1.ConditionDegraded) {
		breaker = began(previous, next, v1alpha1.ConditionDegraded, metav1.ConditionFalse)
	}
	if breaker == nil {
		return notices
	}
	kind := corev1.EventTypeNormal
	if breaker.Reason == v1alpha1.ReasonBreakerOpen {
		kind = corev1.EventTypeWarning
	}
	return append(notices, notice{kind, breaker.Reason, "Call", breaker.Message})
}
