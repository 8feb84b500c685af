// Package controller delivers each ResiliencePolicy to its agents, through a
// ConfigMap and their streams, and reports in its status what they do. It also
// writes the status of the two kinds that policies inherit from.
package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/endpoints"
	"github.com/breakwater-dev/breakwater/internal/injector"
	"github.com/breakwater-dev/breakwater/internal/stream"
)

// recheckInterval applies to faults whose end no watch would show.
const recheckInterval = 15 * time.Second

// Reconciler reconciles ResiliencePolicies.
type Reconciler struct {
	// Client reads from a cache made with CacheRules, and Live from the API server.
	Client client.Client
	Live   client.Reader
	Events events.EventRecorder
	Hub    *stream.Hub
	// Endpoints delivers to Hub.
	Endpoints *endpoints.Watcher
	// Injector explains why a pod has no agent.
	Injector      injector.Config
	ClusterDomain string
	// OperatorService is left out of allServices.
	OperatorService types.NamespacedName
	// OperatorCA returns the operator's present roots, in PEM.
	OperatorCA func() string

	ledger  ledger
	pacer   pacer
	callers callers
	// layerPacer paces the other two kinds, so that they take no turn from a policy.
	layerPacer pacer
}

// Reconcile delivers one policy and brings its status up to date.
func (r *Reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	policy := &v1alpha1.ResiliencePolicy{}
	err := r.Client.Get(ctx, request.NamespacedName, policy)
	if client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	}
	// The garbage collector removes the ConfigMap, so no finalizer can hold up
	// a deletion while the operator is down.
	if err != nil || policy.DeletionTimestamp != nil {
		r.withdraw(request.NamespacedName)
		r.ledger.forget(request.NamespacedName)
		return ctrl.Result{}, nil
	}

	memory := r.ledger.recall(policy)
	seen := observation{policy: policy, now: time.Now()}
	deliveryErr := r.publish(ctx, &seen, memory)
	if wait := r.pacer.pauseLeft(seen.now); wait > 0 {
		return ctrl.Result{RequeueAfter: wait}, nil
	}
	if deliveryErr == nil {
		deliveryErr = r.store(ctx, &seen)
	}
	if seen.pods, err = r.observePods(ctx, &seen); err != nil {
		return ctrl.Result{}, errors.Join(deliveryErr, err)
	}
	seen.unprotected, err = r.listUnprotected(ctx, &seen, memory)
	if err != nil {
		return ctrl.Result{}, errors.Join(deliveryErr, err)
	}
	r.countFleet(&seen)
	r.callers.set(request.NamespacedName, seen.calls())
	wait, err := r.writeStatus(ctx, &seen, memory)
	// An error's backoff could outlast a status that is due, which retries too.
	if err := errors.Join(deliveryErr, err); err != nil && wait == 0 {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: soonest(wait, seen.nextChange())}, nil
}

// writeStatus writes a changed status, or returns how long that must wait.
func (r *Reconciler) writeStatus(ctx context.Context, seen *observation, memory *memory) (time.Duration, error) {
	policy, status := seen.policy, seen.status()
	previous := policy.Status
	memory.countAgents(&previous, &status)
	if equality.Semantic.DeepEqual(previous, status) {
		memory.turn = time.Time{}
		return 0, nil
	}
	if wait := r.pacer.delay(memory, &previous, &status, time.Now()); wait > 0 {
		return wait, nil
	}
	policy.Status = status
	return 0, r.updateStatus(ctx, policy, &memory.pace, transitions(&previous, &status))
}

// updateStatus writes an object's status, and then records the Events that go with it.
func (r *Reconciler) updateStatus(ctx context.Context, object client.Object, pace *pace, notices []notice) error {
	switch err := r.Client.Status().Update(ctx, object); {
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		return nil // the newer object's event brings another pass
	case err != nil:
		return fmt.Errorf("write status: %w", err)
	}
	pace.written = time.Now()
	for _, event := range notices {
		r.Events.Eventf(object, nil, event.kind, event.reason, event.action, "%s", truncate(event.note, maxNoteBytes))
	}
	return nil
}

// namespaceOf returns the namespace as the cache has it. One that is too new
// to be there has no labels yet, and its arrival brings another pass.
func namespaceOf(ctx context.Context, cache client.Reader, name string) (*corev1.Namespace, error) {
	namespace := &corev1.Namespace{}
	err := cache.Get(ctx, client.ObjectKey{Name: name}, namespace)
	namespace.Name = name
	return namespace, client.IgnoreNotFound(err)
}

// soonest returns the shortest of the positive waits, or zero.
func soonest(waits ...time.Duration) (least time.Duration) {
	for _, wait := range waits {
		if wait > 0 && (least == 0 || wait < least) {
			least = wait
		}
	}
	return least
}
