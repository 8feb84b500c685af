package cluster

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
)

const servicePolicies = "servicepolicies"

// ServicePolicies returns those of a namespace. The error is NotFound if the cluster lacks the kind.
func (c *Client) ServicePolicies(ctx context.Context, namespace string) ([]v1alpha1.ServicePolicy, error) {
	var list v1alpha1.ServicePolicyList
	err := c.policies.Get().Namespace(namespace).Resource(servicePolicies).Do(ctx).Into(&list)
	return list.Items, err
}

// ServicePolicy returns that of a Service, or nil if it has none.
func (c *Client) ServicePolicy(ctx context.Context, service Scope) (*v1alpha1.ServicePolicy, error) {
	owners, err := c.ServicePolicies(ctx, service.Namespace)
	switch {
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("the cluster has no %s kind: upgrade Breakwater, or override the dependency in each caller's policy", v1alpha1.ServicePolicyKind)
	case err != nil:
		return nil, fmt.Errorf("list ServicePolicies: %w", err)
	}
	if i := slices.IndexFunc(owners, func(owner v1alpha1.ServicePolicy) bool { return owner.Name == service.Name }); i >= 0 {
		return &owners[i], nil
	}
	return nil, nil
}

// AnnotateServicePolicy is Annotate for the ServicePolicy of a Service.
func (c *Client) AnnotateServicePolicy(ctx context.Context, service Scope, manager string, annotations map[string]*string) error {
	return c.annotate(ctx, servicePolicies, service, manager, annotations)
}

// LacksService reports whether a Service is known not to exist.
func (c *Client) LacksService(ctx context.Context, service Scope) bool {
	_, err := c.core.Services(service.Namespace).Get(ctx, service.Name, metav1.GetOptions{})
	return apierrors.IsNotFound(err)
}

// Owners reads ServicePolicies as they are asked for, a namespace at a time.
type Owners struct {
	list   func(namespace string) ([]v1alpha1.ServicePolicy, error)
	read   sets.Set[string]
	hidden sets.Set[string]
	byName map[types.NamespacedName]*v1alpha1.ServicePolicy
	err    error
}

// Owners returns a reader that has read none yet.
func (c *Client) Owners(ctx context.Context) *Owners {
	return &Owners{
		list:   func(namespace string) ([]v1alpha1.ServicePolicy, error) { return c.ServicePolicies(ctx, namespace) },
		read:   sets.New[string](),
		hidden: sets.New[string](),
		byName: map[types.NamespacedName]*v1alpha1.ServicePolicy{},
	}
}

// Get returns a Service's, or nil if it has none or it cannot be read.
func (o *Owners) Get(service types.NamespacedName) *v1alpha1.ServicePolicy {
	if o.read.Has(service.Namespace) {
		return o.byName[service]
	}
	o.read.Insert(service.Namespace)
	all, err := o.list(service.Namespace)
	switch {
	case apierrors.IsForbidden(err):
		o.hidden.Insert(service.Namespace)
	case err != nil && !apierrors.IsNotFound(err):
		o.err = fmt.Errorf("list ServicePolicies: %w", err)
	}
	for i := range all {
		o.byName[types.NamespacedName{Namespace: service.Namespace, Name: all[i].Name}] = &all[i]
	}
	return o.byName[service]
}

// Hidden reports whether Get found that the user may not read a Service's.
func (o *Owners) Hidden(service types.NamespacedName) bool { return o.hidden.Has(service.Namespace) }

// Err returns any other failure of Get.
func (o *Owners) Err() error { return o.err }
