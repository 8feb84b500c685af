package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/injector"
	"github.com/breakwater-dev/breakwater/internal/render"
	"github.com/breakwater-dev/breakwater/internal/stream"
)

// podGrace is how long a new pod's agent may take to connect.
const podGrace = 30 * time.Second

// podView is one selected, running pod.
type podView struct {
	name, node string
	injected   bool
	// agent is nil unless it is connected.
	agent *stream.Agent
	// graceEnds is when a missing agent starts to count.
	graceEnds time.Time
	// warnings follow from the pod's spec.
	warnings []render.Warning
}

// observePods returns the policy's pods in the order of their names.
func (r *Reconciler) observePods(ctx context.Context, seen *observation) ([]podView, error) {
	if seen.edition == nil {
		return nil, nil
	}
	policy := seen.policy
	namespace, err := namespaceOf(ctx, r.Client, policy.Namespace)
	if err != nil {
		return nil, fmt.Errorf("read the namespace: %w", err)
	}
	var pods corev1.PodList
	if err := r.Client.List(ctx, &pods, client.InNamespace(policy.Namespace),
		client.MatchingLabelsSelector{Selector: seen.edition.publication.Selector}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list pods: %w", err)
	}
	var neighbours v1alpha1.ResiliencePolicyList
	if err := r.Client.List(ctx, &neighbours, client.InNamespace(policy.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list policies: %w", err)
	}
	defaults, err := injector.DefaultsIn(ctx, r.Client, namespace)
	if err != nil {
		return nil, err
	}
	var views []podView
	for i := range pods.Items {
		pod := &pods.Items[i]
		view := podView{name: pod.Name, node: pod.Spec.NodeName, agent: r.Hub.Agent(pod), graceEnds: runningSince(pod).Add(podGrace)}
		view.injected = injector.Injected(pod) || view.agent != nil
		starting := pod.Status.Phase == corev1.PodPending && view.agent != nil && pod.DeletionTimestamp == nil
		if !running(pod) && !starting || !view.injected && injector.OptedOut(pod) {
			continue
		}
		// An agent that was not injected is somebody's own arrangement.
		if injector.Injected(pod) || view.agent == nil {
			view.warnings = r.podWarnings(pod, namespace, policy, injector.SettingsFor(neighbours.Items, pod.Labels).WithDefaults(defaults))
		}
		views = append(views, view)
	}
	slices.SortFunc(views, func(a, b podView) int { return cmp.Compare(a.name, b.name) })
	return views, nil
}

func (r *Reconciler) podWarnings(pod *corev1.Pod, namespace *corev1.Namespace, policy *v1alpha1.ResiliencePolicy, settings injector.Settings) []render.Warning {
	record, _ := injector.RecordOf(pod)
	var warnings []render.Warning
	for _, skipped := range record.Skipped {
		// The annotation is the pod author's to forge, and a reason is API.
		if slices.Contains(reasonOrder, skipped.Reason) {
			warnings = append(warnings, skipped)
		}
	}
	for _, message := range settings.Overruled(policy) {
		warnings = append(warnings, render.Warning{Reason: v1alpha1.ReasonConflict, Message: message})
	}
	lack := settings.Lacks(pod)
	if lack == "" {
		return warnings
	}
	if obstacle := r.Injector.Obstacle(pod, namespace, settings.Capture); obstacle != nil {
		return append(warnings, *obstacle)
	}
	return append(warnings, render.Warning{
		Reason:  v1alpha1.ReasonPodsNeedRestart,
		Message: fmt.Sprintf("created without %s: run `kubectl rollout restart` on the workload", lack),
	})
}

func running(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil
}

// runningSince skips the time that went on images and init containers.
func runningSince(pod *corev1.Pod) metav1.Time {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodInitialized && condition.Status == corev1.ConditionTrue {
			return condition.LastTransitionTime
		}
	}
	return pod.CreationTimestamp
}
