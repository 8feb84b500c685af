package controller

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/render"
)

// environment reads from the cache all that a policy is rendered against. last is its
// last good edition, or nil. The objects are the cache's own, and must not be changed.
func (r *Reconciler) environment(ctx context.Context, seen *observation, last *edition) (render.Environment, error) {
	policy := seen.policy
	namespace, err := namespaceOf(ctx, r.Client, policy.Namespace)
	if err != nil {
		return render.Environment{}, fmt.Errorf("read the namespace: %w", err)
	}
	var defaults v1alpha1.ResilienceDefaultsList
	if err := r.Client.List(ctx, &defaults, client.UnsafeDisableDeepCopy); err != nil {
		return render.Environment{}, fmt.Errorf("list ResilienceDefaults: %w", err)
	}
	services, err := r.servicesOf(ctx, policy)
	if err != nil {
		return render.Environment{}, err
	}
	owners, err := r.ownersOf(ctx, policy, last)
	if err != nil {
		return render.Environment{}, err
	}
	return render.Environment{
		Services:        services,
		ServicePolicy:   func(name types.NamespacedName) *v1alpha1.ServicePolicy { return owners[name] },
		Defaults:        defaults.Items,
		NamespaceLabels: namespace.Labels,
		OperatorService: r.OperatorService,
		ClusterDomain:   r.ClusterDomain,
		Now:             seen.now,
	}, nil
}

func (r *Reconciler) servicesOf(ctx context.Context, policy *v1alpha1.ResiliencePolicy) (map[types.NamespacedName]*corev1.Service, error) {
	services := map[types.NamespacedName]*corev1.Service{}
	for _, namespace := range render.AllServicesNamespaces(policy) {
		var list corev1.ServiceList
		if err := r.Client.List(ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
			return nil, fmt.Errorf("list Services: %w", err)
		}
		for i := range list.Items {
			services[client.ObjectKeyFromObject(&list.Items[i])] = &list.Items[i]
		}
	}
	for _, name := range render.ServiceNames(policy) {
		service := &corev1.Service{}
		switch err := r.Client.Get(ctx, name, service, client.UnsafeDisableDeepCopy); {
		case err == nil:
			services[name] = service
		case !apierrors.IsNotFound(err):
			return nil, fmt.Errorf("read Service %s: %w", name, err)
		}
	}
	return services, nil
}

// ownersOf returns the ServicePolicies of the Services that the spec or the last good
// edition calls. The two differ while the spec is invalid.
func (r *Reconciler) ownersOf(ctx context.Context, policy *v1alpha1.ResiliencePolicy, last *edition) (map[types.NamespacedName]*v1alpha1.ServicePolicy, error) {
	owners := map[types.NamespacedName]*v1alpha1.ServicePolicy{}
	namespaces := render.AllServicesNamespaces(policy)
	for _, namespace := range namespaces {
		var list v1alpha1.ServicePolicyList
		if err := r.Client.List(ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
			return nil, fmt.Errorf("list ServicePolicies: %w", err)
		}
		for i := range list.Items {
			owners[client.ObjectKeyFromObject(&list.Items[i])] = &list.Items[i]
		}
	}
	names := sets.New(r.namedServices(policy)...)
	if last != nil {
		names.Insert(slices.Collect(maps.Values(last.services))...)
	}
	for name := range names {
		if slices.Contains(namespaces, name.Namespace) {
			continue
		}
		owner := &v1alpha1.ServicePolicy{}
		switch err := r.Client.Get(ctx, name, owner, client.UnsafeDisableDeepCopy); {
		case err == nil:
			owners[name] = owner
		case !apierrors.IsNotFound(err):
			return nil, fmt.Errorf("read ServicePolicy %s: %w", name, err)
		}
	}
	return owners, nil
}

// namedServices lists the Services that a policy names, by reference or by their DNS name.
func (r *Reconciler) namedServices(policy *v1alpha1.ResiliencePolicy) []types.NamespacedName {
	names := render.ServiceNames(policy)
	for i := range policy.Spec.Dependencies {
		host := strings.ToLower(strings.TrimSuffix(policy.Spec.Dependencies[i].Host, "."))
		if name, ok := render.ServiceOf(host, r.ClusterDomain); ok {
			names = append(names, name)
		}
	}
	return names
}
