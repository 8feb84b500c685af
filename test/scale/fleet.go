package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/yaml"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agent/source"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/injector"
	"github.com/breakwater-dev/breakwater/test/controlplane"
)

const (
	agentsPerPolicy      = 5
	policiesPerNamespace = 20
	servicePort          = 80
	// patience bounds every wait.
	patience = 10 * time.Minute
)

var services = []string{"payments", "inventory", "recommendations"}

// fleet is everything that the operator looks after.
type fleet struct {
	plane *controlplane.ControlPlane
	dir   string
	// watched follows the statuses, as a user's `kubectl get --watch` would.
	watched  cache.Cache
	template corev1.Pod
	defaults *v1alpha1.ResilienceDefaults
	// teams name their dependencies, and workloads are all of theirs.
	teams     []*team
	workloads []*workload
	// wide has one policy, with allServices.
	wide *team
}

// team is a namespace of workloads that call the Services of another namespace.
type team struct {
	namespace string
	workloads []*workload
	// owners holds the ServicePolicy of each Service. Agents report on the first few, the called.
	owners []*v1alpha1.ServicePolicy
	called int
}

// workload is one policy, its pods' tokens and their agents.
type workload struct {
	policy *v1alpha1.ResiliencePolicy
	tokens []string
	agents []*controlplane.Agent
}

// everyWorkload includes the wide one, once that exists.
func (f *fleet) everyWorkload() []*workload {
	if f.wide == nil {
		return f.workloads
	}
	return slices.Concat(f.workloads, f.wide.workloads)
}

func (f *fleet) pod(w *workload, name string) *corev1.Pod {
	pod := f.template.DeepCopy()
	pod.Namespace = w.policy.Namespace
	pod.Name = name
	maps.Copy(pod.Labels, w.policy.Spec.Selector.MatchLabels)
	return pod
}

// populate creates the policies, and then their pods through the webhook.
func (f *fleet) populate(ctx context.Context, policies, wideServices int) error {
	text, err := os.ReadFile(controlplane.Path("test/podcache/pod.yaml"))
	if err := errors.Join(err, yaml.UnmarshalStrict(text, &f.template)); err != nil {
		return err
	}
	f.defaults = &v1alpha1.ResilienceDefaults{ObjectMeta: metav1.ObjectMeta{Name: "org"}}
	f.defaults.Spec.Defaults.Timeouts.Response = "3s"
	if err := f.plane.Client.Create(ctx, f.defaults); err != nil {
		return err
	}
	if err := f.createWide(ctx, wideServices); err != nil {
		return err
	}
	for left := policies; left > 0; left -= policiesPerNamespace {
		if err := f.addTeam(ctx, min(left, policiesPerNamespace)); err != nil {
			return err
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for _, w := range f.everyWorkload() {
		group.Go(func() error { return f.createPods(ctx, w) })
	}
	return group.Wait()
}

func (f *fleet) addTeam(ctx context.Context, policies int) error {
	t, err := f.createTeam(ctx, services)
	if err != nil {
		return err
	}
	var spec v1alpha1.ResiliencePolicySpec
	for _, owner := range t.owners {
		spec.Dependencies = append(spec.Dependencies, v1alpha1.Dependency{
			Name:        v1alpha1.Name(owner.Name),
			Destination: v1alpha1.Destination{Service: &v1alpha1.ServiceReference{Name: owner.Name, Namespace: owner.Namespace}},
			Port:        servicePort,
			Routes:      []v1alpha1.Route{{Name: "search", Match: v1alpha1.RouteMatch{PathPrefix: "/search"}, Idempotent: true}},
		})
	}
	for i := range policies {
		if err := f.createPolicy(ctx, t, fmt.Sprint("app-", i), *spec.DeepCopy()); err != nil {
			return err
		}
	}
	f.teams = append(f.teams, t)
	f.workloads = append(f.workloads, t.workloads...)
	return nil
}

// createTeam makes its two namespaces, and the Services with a ServicePolicy each.
func (f *fleet) createTeam(ctx context.Context, names []string) (*team, error) {
	callers, err := f.plane.CreateNamespace(ctx, nil)
	if err != nil {
		return nil, err
	}
	called, err := f.plane.CreateNamespace(ctx, nil)
	if err != nil {
		return nil, err
	}
	t := &team{namespace: callers, called: len(names)}
	for _, name := range names {
		identity := metav1.ObjectMeta{Namespace: called, Name: name}
		service := &corev1.Service{ObjectMeta: identity, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Name: "http", Port: servicePort}}}}
		owner := &v1alpha1.ServicePolicy{ObjectMeta: identity}
		owner.Spec.Timeouts.Response = "2s"
		owner.Spec.Routes = []v1alpha1.ServiceRoute{
			{Name: "quote", Match: v1alpha1.RouteMatch{Path: "/accounts/{id}/quote"}, Idempotent: new(true)},
			{Name: "charge", Match: v1alpha1.RouteMatch{Path: "/accounts/{id}/charge"}, Idempotent: new(false)},
		}
		if err := errors.Join(f.plane.Client.Create(ctx, service), f.plane.Client.Create(ctx, owner)); err != nil {
			return nil, err
		}
		t.owners = append(t.owners, owner)
	}
	return t, nil
}

func (f *fleet) createPolicy(ctx context.Context, t *team, name string, spec v1alpha1.ResiliencePolicySpec) error {
	policy := &v1alpha1.ResiliencePolicy{ObjectMeta: metav1.ObjectMeta{Namespace: t.namespace, Name: name}, Spec: spec}
	policy.Spec.Selector.MatchLabels = map[string]string{"app.kubernetes.io/name": name}
	t.workloads = append(t.workloads, &workload{policy: policy})
	return f.plane.Client.Create(ctx, policy)
}

func (f *fleet) createPods(ctx context.Context, w *workload) error {
	for i := range agentsPerPolicy {
		pod := f.pod(w, fmt.Sprint(w.policy.Name, "-", i))
		if err := f.plane.RunPod(ctx, pod, time.Now()); err != nil {
			return err
		}
		if !injector.Injected(pod) {
			return fmt.Errorf("pod %s got no agent", pod.Name)
		}
		token, err := f.plane.Token(ctx, pod, agentconfig.TokenAudience)
		if err != nil {
			return err
		}
		w.tokens = append(w.tokens, token)
	}
	return nil
}

func (f *fleet) startAgents(ctx context.Context, operator string) error {
	ca, err := f.plane.OperatorCA(ctx)
	if err != nil {
		return err
	}
	for _, w := range f.everyWorkload() {
		for _, token := range w.tokens {
			dir, err := os.MkdirTemp(f.dir, "agent")
			if err != nil {
				return err
			}
			agent := &controlplane.Agent{}
			if err := agent.Start(source.Options{Operator: operator, OperatorCA: ca}, dir, token, slog.New(slog.DiscardHandler)); err != nil {
				return err
			}
			w.agents = append(w.agents, agent)
		}
	}
	return nil
}

func (f *fleet) stopAgents() {
	var group errgroup.Group
	for _, w := range f.everyWorkload() {
		for _, agent := range w.agents {
			group.Go(func() error { agent.Stop(); return nil })
		}
	}
	_ = group.Wait() // none fails
}
