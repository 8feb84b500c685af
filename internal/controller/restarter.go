package controller

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/injector"
	"github.com/breakwater-dev/breakwater/internal/render"
)

// RestartAnnotation on a Deployment's pod template identifies the need that
// the Deployment was last rolled for.
const RestartAnnotation = "breakwater.dev/restarted-for"

// rolloutPoll is how often a rollout is checked. Deployments are not cached,
// since few clusters ever need them read.
const rolloutPoll = 5 * time.Second

// Restarter implements spec.agent.restartWorkloads. It reconciles a namespace
// at a time, which is what makes its rollouts take turns.
type Restarter struct {
	// Client reads from a cache made with CacheRules, and Live from the API server.
	Client   client.Client
	Live     client.Reader
	Events   events.EventRecorder
	Injector injector.Config
}

// need is a running pod that a restart would complete.
type need struct {
	pod      *corev1.Pod
	settings injector.Settings
}

// key is equal for needs that one rollout meets.
func (n need) key() string {
	sum := sha256.Sum256(fmt.Append(nil, n.settings.Capture, n.settings.Secrets))
	return hex.EncodeToString(sum[:6])
}

// SetupWithManager runs the restarter on the leader.
func (r *Restarter) SetupWithManager(mgr ctrl.Manager) error {
	enqueue := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []ctrl.Request {
		return []ctrl.Request{{NamespacedName: types.NamespacedName{Name: cmp.Or(object.GetNamespace(), object.GetName())}}}
	})
	return ctrl.NewControllerManagedBy(mgr).Named("restarter").
		Watches(&v1alpha1.ResiliencePolicy{}, enqueue, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&v1alpha1.ResilienceDefaults{}, handler.EnqueueRequestsFromMapFunc(r.allNamespaces), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&corev1.Namespace{}, enqueue, builder.WithPredicates(predicate.LabelChangedPredicate{})).
		Watches(&corev1.Pod{}, enqueue, builder.WithPredicates(podChanged)).
		Complete(r)
}

func (r *Restarter) allNamespaces(ctx context.Context, _ client.Object) []ctrl.Request {
	var namespaces corev1.NamespaceList
	if err := r.Client.List(ctx, &namespaces, client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "cannot list the namespaces that a change of defaults concerns")
	}
	requests := make([]ctrl.Request, len(namespaces.Items))
	for i := range namespaces.Items {
		requests[i].Name = namespaces.Items[i].Name
	}
	return requests
}

// Reconcile starts at most one rollout in the namespace that the request names.
func (r *Restarter) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	needs, err := r.needs(ctx, request.Name)
	if err != nil || len(needs) == 0 {
		return ctrl.Result{}, err
	}
	var deployments appsv1.DeploymentList
	if err := r.Live.List(ctx, &deployments, client.InNamespace(request.Name)); err != nil {
		return ctrl.Result{}, fmt.Errorf("list Deployments: %w", err)
	}
	var result ctrl.Result
	for i := range deployments.Items {
		deployment := &deployments.Items[i]
		j := slices.IndexFunc(needs, func(n need) bool { return owns(deployment, n.pod) })
		if j < 0 || deployment.Spec.Template.Annotations[RestartAnnotation] == needs[j].key() {
			continue
		}
		if cause := unsafeToRoll(deployment); cause != "" {
			r.record(needs[j], deployment, corev1.EventTypeWarning, "RestartSkipped", "Deployment %s is not restarted, since %s", deployment.Name, cause)
			result.RequeueAfter = time.Minute
			continue
		}
		// A rollout that never ends stops the rest: its cause may be the agent.
		if k := slices.IndexFunc(deployments.Items, rollingForUs); k >= 0 {
			r.record(needs[j], deployment, corev1.EventTypeNormal, "RestartWaiting", "Deployment %s waits for the rollout of %s", deployment.Name, deployments.Items[k].Name)
			return ctrl.Result{RequeueAfter: rolloutPoll}, nil
		}
		return ctrl.Result{RequeueAfter: rolloutPoll}, r.restart(ctx, deployment, needs[j])
	}
	return result, nil
}

func (r *Restarter) needs(ctx context.Context, name string) ([]need, error) {
	var policies v1alpha1.ResiliencePolicyList
	if err := r.Client.List(ctx, &policies, client.InNamespace(name), client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list policies: %w", err)
	}
	if len(policies.Items) == 0 {
		return nil, nil
	}
	namespace, err := namespaceOf(ctx, r.Client, name)
	if err != nil {
		return nil, fmt.Errorf("read the namespace: %w", err)
	}
	defaults, err := injector.DefaultsIn(ctx, r.Client, namespace)
	if err != nil {
		return nil, err
	}
	asks := func(p v1alpha1.ResiliencePolicy) bool {
		return *render.AgentSettings([]*v1alpha1.ResiliencePolicy{&p}, defaults).RestartWorkloads
	}
	if !slices.ContainsFunc(policies.Items, asks) {
		return nil, nil
	}
	var pods corev1.PodList
	if err := r.Client.List(ctx, &pods, client.InNamespace(name), client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list pods: %w", err)
	}
	var needs []need
	for i := range pods.Items {
		pod := &pods.Items[i]
		if !running(pod) || injector.OptedOut(pod) || replicaSetOf(pod) == "" {
			continue
		}
		settings := injector.SettingsFor(policies.Items, pod.Labels).WithDefaults(defaults)
		if len(settings.Policies) > 0 && settings.RestartWorkloads && settings.Lacks(pod) != "" && r.Injector.Obstacle(pod, namespace, settings.Capture) == nil {
			needs = append(needs, need{pod: pod, settings: settings})
		}
	}
	return needs, nil
}

func (r *Restarter) restart(ctx context.Context, deployment *appsv1.Deployment, n need) error {
	patch := client.MergeFromWithOptions(deployment.DeepCopy(), client.MergeFromWithOptimisticLock{})
	metav1.SetMetaDataAnnotation(&deployment.Spec.Template.ObjectMeta, RestartAnnotation, n.key())
	if err := r.Client.Patch(ctx, deployment, patch); err != nil {
		return fmt.Errorf("restart Deployment %s: %w", deployment.Name, err)
	}
	r.record(n, deployment, corev1.EventTypeNormal, "Restarted", "Deployment %s is rolled, since its pods lack %s", deployment.Name, n.settings.Lacks(n.pod))
	return nil
}

// record tells the policy that asked for the restart, or the pod's first if ResilienceDefaults did.
func (r *Restarter) record(n need, deployment *appsv1.Deployment, kind, reason, format string, args ...any) {
	asker := slices.IndexFunc(n.settings.Policies, func(p *v1alpha1.ResiliencePolicy) bool { return p.Spec.Agent.RestartWorkloads != nil })
	r.Events.Eventf(n.settings.Policies[max(asker, 0)], deployment, kind, reason, "Restart", format, args...)
}

func replicaSetOf(pod *corev1.Pod) string {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "ReplicaSet" {
		return owner.Name
	}
	return ""
}

// owns follows the name that a Deployment gives its ReplicaSets: its own, cut
// short if need be, and the hash of their template.
func owns(deployment *appsv1.Deployment, pod *corev1.Pod) bool {
	replicaSet := replicaSetOf(pod)
	name, hashed := strings.CutSuffix(replicaSet, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	cutShort := len(replicaSet) == validation.DNS1123SubdomainMaxLength && strings.HasPrefix(deployment.Name, name)
	selector, err := metav1.LabelSelectorAsSelector(deployment.Spec.Selector)
	return hashed && (name == deployment.Name || cutShort) && err == nil && selector.Matches(labels.Set(pod.Labels))
}

func unsafeToRoll(deployment *appsv1.Deployment) string {
	switch {
	case deployment.Spec.Paused:
		return "it is paused"
	case deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType:
		return "its Recreate strategy would stop all its pods at once"
	}
	return ""
}

// rollingForUs reports whether a Deployment that was restarted here has yet to
// finish a rollout. A pod that fails after that does not count.
func rollingForUs(d appsv1.Deployment) bool {
	_, restarted := d.Spec.Template.Annotations[RestartAnnotation]
	// Without a progress deadline, a Deployment has no such condition.
	finished := d.Status.AvailableReplicas >= ptr.Deref(d.Spec.Replicas, 1) || slices.ContainsFunc(d.Status.Conditions, func(c appsv1.DeploymentCondition) bool {
		return c.Type == appsv1.DeploymentProgressing && c.Reason == "NewReplicaSetAvailable"
	})
	return restarted && (!finished || d.Status.ObservedGeneration < d.Generation || d.Status.Replicas > d.Status.UpdatedReplicas)
}
