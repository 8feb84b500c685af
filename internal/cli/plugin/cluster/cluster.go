// Package cluster is all that the plugin asks of an API server. It uses no
// discovery, so a command's first request is already a useful one.
package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
)

const resource = "resiliencepolicies"

// fromCache, as a list's resourceVersion, lets the API server answer from memory
// as it does for an informer. What a command changes is read without it.
const fromCache = "0"

// concurrency bounds the requests that one command has under way.
const concurrency = 16

// Client is a connection to an API server.
type Client struct {
	policies rest.Interface
	core     corev1client.CoreV1Interface
}

// New returns a client. It makes no request.
func New(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // concurrency is the limit
	connection, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	c := &Client{}
	if c.core, err = corev1client.NewForConfigAndClient(config, connection); err != nil {
		return nil, err
	}
	config.APIPath, config.GroupVersion = "/apis", &v1alpha1.GroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	c.policies, err = rest.RESTClientForConfigAndClient(config, connection)
	return c, err
}

// Scope selects policies. An empty field stands for all.
type Scope struct{ Namespace, Name string }

func (s Scope) String() string {
	where := fmt.Sprintf("in namespace %q", s.Namespace)
	if s.Namespace == "" {
		where = "in any namespace"
	}
	if s.Name != "" {
		return fmt.Sprintf("named %q %s", s.Name, where)
	}
	return where
}

// Policies returns those in scope, sorted by namespace and name. It is an error
// if the scope has a name and no policy does.
func (c *Client) Policies(ctx context.Context, scope Scope) ([]v1alpha1.ResiliencePolicy, error) {
	list, err := c.list(ctx, scope)
	return list.Items, err
}

func (c *Client) list(ctx context.Context, scope Scope) (list v1alpha1.ResiliencePolicyList, err error) {
	request := c.request(scope)
	if scope.Name == "" {
		request.Param("resourceVersion", fromCache)
	}
	result := request.Do(ctx)
	if err = result.Error(); err == nil {
		body, _ := result.Raw()
		err = json.Unmarshal(body, &list) // the client's own decoder would parse it twice
	}
	switch {
	case apierrors.IsNotFound(err):
		return list, fmt.Errorf("the cluster has no %s kind: install Breakwater, or check --context", v1alpha1.Kind)
	case err != nil:
		return list, fmt.Errorf("list policies: %w", err)
	case len(list.Items) == 0 && scope.Name != "":
		return list, fmt.Errorf("no policy %s", scope)
	}
	sortPolicies(list.Items)
	return list, nil
}

func sortPolicies(policies []v1alpha1.ResiliencePolicy) {
	slices.SortFunc(policies, func(a, b v1alpha1.ResiliencePolicy) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

// Annotate sets one policy's annotations as manager, and removes those whose value is nil.
func (c *Client) Annotate(ctx context.Context, policy Scope, manager string, annotations map[string]*string) error {
	return c.annotate(ctx, resource, policy, manager, annotations)
}

func (c *Client) annotate(ctx context.Context, resource string, object Scope, manager string, annotations map[string]*string) error {
	patch, err := json.Marshal(map[string]map[string]map[string]*string{"metadata": {"annotations": annotations}})
	if err != nil {
		return err
	}
	return c.policies.Patch(types.MergePatchType).Namespace(object.Namespace).Resource(resource).Name(object.Name).
		Param("fieldManager", manager).Body(patch).Do(ctx).Error()
}

// Pod returns one pod.
func (c *Client) Pod(ctx context.Context, namespace, name string) (*corev1.Pod, error) {
	return c.core.Pods(namespace).Get(ctx, name, metav1.GetOptions{})
}
