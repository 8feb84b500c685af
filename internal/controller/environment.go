package controller

import (
	"context"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/render"
)

// inputs are all that a policy is rendered against. The objects are the cache's own, and
// must not be changed.
type inputs struct {
	render.Environment
	// version changes whenever the rendering could. It is a sum of hashes, so the order in
	// which the cache lists objects does not matter.
	version uint64
	// overrideEndsIn is how soon one of the objects' overrides ends, or zero.
	overrideEndsIn time.Duration
}

var versionSeed = maphash.MakeSeed()

func hash[T comparable](value T) uint64 { return maphash.Comparable(versionSeed, value) }

// rulesVersion covers the identity, spec and overrides of an object of any of the three kinds.
func rulesVersion(object client.Object) uint64 {
	identity := hash(object.GetUID())
	version := hash([2]uint64{identity, uint64(object.GetGeneration())})
	for key, value := range object.GetAnnotations() {
		if strings.HasPrefix(key, v1alpha1.OverridePrefix) {
			version += hash([3]uint64{identity, hash(key), hash(value)})
		}
	}
	return version
}

// addRules takes account of an object of one of the three kinds.
func (in *inputs) addRules(object client.Object) {
	in.version += rulesVersion(object)
	if end := render.NextOverrideEnd(object.GetAnnotations(), in.Now); !end.IsZero() {
		in.version += hash(end)
		in.overrideEndsIn = soonest(in.overrideEndsIn, end.Sub(in.Now))
	}
}

// addObject takes account of a Service or a namespace.
func (in *inputs) addObject(object client.Object) {
	in.version += hash([2]string{string(object.GetUID()), object.GetResourceVersion()})
}

// readInputs reads the cache. last is the policy's last good edition, or nil.
func (r *Reconciler) readInputs(ctx context.Context, seen *observation, last *edition) (inputs, error) {
	policy := seen.policy
	namespace, err := namespaceOf(ctx, r.Client, policy.Namespace)
	if err != nil {
		return inputs{}, fmt.Errorf("read the namespace: %w", err)
	}
	var defaults v1alpha1.ResilienceDefaultsList
	if err := r.Client.List(ctx, &defaults, client.UnsafeDisableDeepCopy); err != nil {
		return inputs{}, fmt.Errorf("list ResilienceDefaults: %w", err)
	}
	services, err := r.servicesOf(ctx, policy)
	if err != nil {
		return inputs{}, err
	}
	owners, err := r.ownersOf(ctx, policy, last)
	if err != nil {
		return inputs{}, err
	}
	in := inputs{Environment: render.Environment{
		Services:        services,
		ServicePolicy:   func(name types.NamespacedName) *v1alpha1.ServicePolicy { return owners[name] },
		Defaults:        defaults.Items,
		NamespaceLabels: namespace.Labels,
		OperatorService: r.OperatorService,
		ClusterDomain:   r.ClusterDomain,
		Now:             seen.now,
	}}
	in.addRules(policy)
	in.addObject(namespace)
	for i := range defaults.Items {
		in.addRules(&defaults.Items[i])
	}
	for _, service := range services {
		in.addObject(service)
	}
	for _, owner := range owners {
		in.addRules(owner)
	}
	return in, nil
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
