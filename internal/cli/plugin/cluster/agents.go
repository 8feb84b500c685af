package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/traffic"
	"github.com/breakwater-dev/breakwater/internal/injector"
)

const (
	// agentTimeout keeps a pod on a dead node from holding up the answer.
	agentTimeout  = 3 * time.Second
	maxAgentBytes = 32 << 20
)

// Agents lists the running pods that have the agent and that some of the
// policies select. The policies must be all of one scope.
func (c *Client) Agents(ctx context.Context, scope Scope, policies []v1alpha1.ResiliencePolicy) ([]types.NamespacedName, error) {
	options := metav1.ListOptions{FieldSelector: "status.phase=Running", ResourceVersion: fromCache}
	if len(policies) == 1 {
		if selector, err := metav1.LabelSelectorAsSelector(&policies[0].Spec.Selector); err == nil {
			options.LabelSelector = selector.String()
		}
	}
	pods, err := c.core.Pods(scope.Namespace).List(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("list pods: %w", err)
	}
	inNamespace := map[string][]v1alpha1.ResiliencePolicy{}
	for _, policy := range policies {
		inNamespace[policy.Namespace] = append(inNamespace[policy.Namespace], policy)
	}
	var agents []types.NamespacedName
	for i := range pods.Items {
		pod := &pods.Items[i]
		if injector.Injected(pod) && len(injector.SettingsFor(inNamespace[pod.Namespace], pod.Labels).Policies) > 0 {
			agents = append(agents, types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name})
		}
	}
	return agents, nil
}

// Scrape reads the agents' metrics. Those that do not answer have an Err.
func (c *Client) Scrape(ctx context.Context, agents []types.NamespacedName) []traffic.Sample {
	samples := make([]traffic.Sample, len(agents))
	var group errgroup.Group
	group.SetLimit(concurrency)
	for i, pod := range agents {
		group.Go(func() error {
			sample := &samples[i]
			sample.Pod = pod
			sample.Err = c.askAgent(ctx, pod, "metrics", func(body io.Reader) (err error) {
				sample.Time = time.Now()
				sample.Series, err = traffic.Parse(body)
				return err
			})
			if sample.Degraded() {
				if state, err := c.state(ctx, pod); err == nil { // the counts are of use without it
					sample.AddState(state)
				}
			}
			return nil
		})
	}
	_ = group.Wait() // the errors are in the samples
	return samples
}

// State returns what a pod's agent reports.
func (c *Client) State(ctx context.Context, pod *corev1.Pod) (agentconfig.State, error) {
	return c.state(ctx, types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name})
}

func (c *Client) state(ctx context.Context, pod types.NamespacedName) (state agentconfig.State, err error) {
	err = c.askAgent(ctx, pod, "state", func(body io.Reader) error {
		return json.NewDecoder(body).Decode(&state)
	})
	return state, err
}

// askAgent reads from an agent's admin port, through the API server.
func (c *Client) askAgent(ctx context.Context, pod types.NamespacedName, path string, read func(io.Reader) error) error {
	ctx, cancel := context.WithTimeout(ctx, agentTimeout)
	defer cancel()
	body, err := c.core.Pods(pod.Namespace).ProxyGet("http", pod.Name, strconv.Itoa(agentconfig.AdminPort), path, nil).Stream(ctx)
	switch {
	case apierrors.IsForbidden(err):
		return errors.New("reading an agent takes the right to get pods/proxy")
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("no answer in %s: the API server must be able to reach port %d of the pod", agentTimeout, agentconfig.AdminPort)
	case err != nil:
		return err
	}
	defer body.Close()
	limited := &io.LimitedReader{R: body, N: maxAgentBytes}
	if err = read(limited); limited.N == 0 {
		return fmt.Errorf("/%s is larger than %d MiB", path, maxAgentBytes>>20)
	}
	return err
}
