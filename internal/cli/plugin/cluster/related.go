package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/related"
	"github.com/breakwater-dev/breakwater/internal/manifest"
	"github.com/breakwater-dev/breakwater/internal/render"
)

// Related returns all that the policies are rendered against. What the user may not read, and
// a kind that the cluster lacks, is no error: Unread says so.
func (c *Client) Related(ctx context.Context, policies []*v1alpha1.ResiliencePolicy, clusterDomain string) (*related.Objects, error) {
	return c.related(ctx, policies, &manifest.Set{}, clusterDomain)
}

// RelatedToFiles is Related for the policies of some files, whose objects replace the cluster's.
func (c *Client) RelatedToFiles(ctx context.Context, files *manifest.Set, clusterDomain string) (*related.Objects, error) {
	return c.related(ctx, files.ResiliencePolicies(), files, clusterDomain)
}

func (c *Client) related(ctx context.Context, policies []*v1alpha1.ResiliencePolicy, files *manifest.Set, clusterDomain string) (*related.Objects, error) {
	r := c.newRelatedReader(clusterDomain)
	r.group.Go(func() error { return r.readDefaults(ctx) })
	r.readCalled(ctx, policies)
	if err := r.group.Wait(); err != nil {
		return nil, err
	}
	r.objects.AddFiles(files)
	if r.objects.NeedLabels() != nil {
		r.readNamespaces(ctx, policies)
	}
	return r.finish()
}

// Called is Related for only the Services and their ServicePolicies, which is enough to name
// every dependency, route and override. With an error it returns what it could read.
func (c *Client) Called(ctx context.Context, policies []*v1alpha1.ResiliencePolicy, clusterDomain string) (*related.Objects, error) {
	r := c.newRelatedReader(clusterDomain)
	r.readCalled(ctx, policies)
	return r.finish()
}

const (
	serviceKind   = "Service"
	namespaceKind = "Namespace"
)

type relatedReader struct {
	*Client
	group errgroup.Group

	mu      sync.Mutex // guards the rest
	objects *related.Objects
	// hidden holds, by kind, the namespaces in which the user may not read it.
	hidden  map[string][]string
	missing sets.Set[string]
}

func (c *Client) newRelatedReader(clusterDomain string) *relatedReader {
	r := &relatedReader{Client: c, objects: related.New(clusterDomain), hidden: map[string][]string{}, missing: sets.New[string]()}
	r.group.SetLimit(concurrency)
	return r
}

func (r *relatedReader) finish() (*related.Objects, error) {
	err := r.group.Wait()
	r.reportUnread()
	return r.objects, err
}

func (r *relatedReader) readCalled(ctx context.Context, policies []*v1alpha1.ResiliencePolicy) {
	namespaces := sets.New[string]()
	for _, policy := range policies {
		namespaces.Insert(render.AllServicesNamespaces(policy)...)
		for _, name := range render.ServiceNames(policy) {
			namespaces.Insert(name.Namespace)
		}
		for i := range policy.Spec.Dependencies {
			if name, ok := related.ServiceOf(policy, &policy.Spec.Dependencies[i], r.objects.ClusterDomain); ok {
				namespaces.Insert(name.Namespace)
			}
		}
	}
	for namespace := range namespaces {
		r.group.Go(func() error { return r.readServices(ctx, namespace) })
		r.group.Go(func() error { return r.readServicePolicies(ctx, namespace) })
	}
}

func (r *relatedReader) readNamespaces(ctx context.Context, policies []*v1alpha1.ResiliencePolicy) {
	names := sets.New[string]()
	for _, policy := range policies {
		if _, known := r.objects.NamespaceLabels[policy.Namespace]; !known {
			names.Insert(policy.Namespace)
		}
	}
	for name := range names {
		r.group.Go(func() error {
			namespace, err := r.core.Namespaces().Get(ctx, name, metav1.GetOptions{})
			return r.record(namespaceKind, name, err, func() { r.objects.NamespaceLabels[name] = namespace.Labels })
		})
	}
}

// record calls add unless the request for a kind failed.
func (r *relatedReader) record(kind, namespace string, err error, add func()) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case apierrors.IsForbidden(err):
		r.hidden[kind] = append(r.hidden[kind], namespace)
	case apierrors.IsNotFound(err):
		r.missing.Insert(kind)
	case err != nil:
		return fmt.Errorf("read the kind %s: %w", kind, err)
	default:
		add()
	}
	return nil
}

func (r *relatedReader) readServices(ctx context.Context, namespace string) error {
	list, err := r.core.Services(namespace).List(ctx, metav1.ListOptions{})
	return r.record(serviceKind, namespace, err, func() {
		r.objects.Listed.Insert(namespace)
		for i := range list.Items {
			r.objects.AddService(&list.Items[i])
		}
	})
}

func (r *relatedReader) readServicePolicies(ctx context.Context, namespace string) error {
	owners, err := r.ServicePolicies(ctx, namespace)
	return r.record(v1alpha1.ServicePolicyKind, namespace, err, func() {
		for i := range owners {
			r.objects.AddServicePolicy(&owners[i])
		}
	})
}

func (r *relatedReader) readDefaults(ctx context.Context) error {
	var list v1alpha1.ResilienceDefaultsList
	err := r.policies.Get().Resource("resiliencedefaults").Do(ctx).Into(&list)
	return r.record(v1alpha1.DefaultsKind, "", err, func() { r.objects.Defaults = list.Items })
}

// reportUnread leaves a Namespace to Objects.Gaps, which knows whether it matters.
func (r *relatedReader) reportUnread() {
	say := func(format string, args ...any) {
		r.objects.Unread = append(r.objects.Unread, fmt.Sprintf(format, args...))
	}
	where := func(kind string) string { return strings.Join(slices.Sorted(slices.Values(r.hidden[kind])), ", ") }
	if kinds := sets.List(r.missing.Delete(namespaceKind)); len(kinds) > 0 {
		say("the cluster has no %s kind, so no such object applies: upgrade Breakwater's CRDs to use one", strings.Join(kinds, " or "))
	}
	if r.hidden[serviceKind] != nil {
		say("you may not list Services in %s, so those are matched by name alone, and allServices finds none there", where(serviceKind))
	}
	if r.hidden[v1alpha1.ServicePolicyKind] != nil {
		say("you may not list ServicePolicies in %s, so their owners' rules are left out", where(v1alpha1.ServicePolicyKind))
	}
	if r.hidden[v1alpha1.DefaultsKind] != nil {
		say("you may not list ResilienceDefaults, so the cluster's defaults are left out")
	}
}

// Delivered returns the rendering of a policy that the operator last gave its agents.
func (c *Client) Delivered(ctx context.Context, policy *v1alpha1.ResiliencePolicy) (agentconfig.Policy, error) {
	name := render.ConfigMapName(policy.Name)
	configMap, err := c.core.ConfigMaps(policy.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return agentconfig.Policy{}, err
	}
	doc, err := agentconfig.Decode(strings.NewReader(configMap.Data[render.DocumentKey]))
	switch {
	case err != nil:
		return agentconfig.Policy{}, fmt.Errorf("read ConfigMap %s: %w", name, err)
	case len(doc.Policies) != 1:
		return agentconfig.Policy{}, fmt.Errorf("read ConfigMap %s: it holds %d policies", name, len(doc.Policies))
	}
	return doc.Policies[0], nil
}
