package injector

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/render"
)

// OptedOut reports whether the pod asks to be left alone.
func OptedOut(pod *corev1.Pod) bool {
	return pod.Labels[v1alpha1.InjectKey] == "false" || pod.Annotations[v1alpha1.InjectKey] == "false"
}

// Obstacle says why a pod like this one must not be given the agent, or is nil.
func (c Config) Obstacle(pod *corev1.Pod, namespace *corev1.Namespace, capture v1alpha1.Capture) *render.Warning {
	if cause := c.exclusion(pod, namespace.Name); cause != "" {
		return &render.Warning{
			Reason:  v1alpha1.ReasonPodsExcluded,
			Message: fmt.Sprintf(`no agent is added, since %s: narrow the selector, or label the pod %s: "false"`, cause, v1alpha1.InjectKey),
		}
	}
	if modeFor(capture, namespace) == modeUnknown {
		return &render.Warning{
			Reason:  v1alpha1.ReasonCaptureRefused,
			Message: fmt.Sprintf("this operator does not know the capture mode %q: upgrade it, or set spec.agent.capture to Transparent or Proxy", capture),
		}
	}
	return nil
}

func (c Config) exclusion(pod *corev1.Pod, namespace string) string {
	switch {
	case namespace == metav1.NamespaceSystem || namespace == c.OperatorNamespace:
		return "pods in " + namespace + " must start whatever Breakwater does"
	case pod.Spec.HostNetwork:
		return "the pod uses the node's network"
	case isMirror(pod):
		return "it is a static pod"
	case onWindows(pod):
		return "the pod asks for a Windows node"
	case !Injected(pod) && slices.ContainsFunc(allContainers(pod), clashes):
		return fmt.Sprintf("a container has one of the agent's names or ports (%d to %d)", agentconfig.CapturePort, agentconfig.CanaryPort)
	case !Injected(pod) && slices.ContainsFunc(pod.Spec.Volumes, isAgentVolume):
		return "a volume has one of the agent's names"
	}
	return ""
}

func isMirror(pod *corev1.Pod) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return mirror
}

func clashes(container corev1.Container) bool {
	return isOurs(container) || slices.ContainsFunc(container.Ports, isAgentPort)
}

func isOurs(container corev1.Container) bool {
	return container.Name == AgentContainer || container.Name == CaptureContainer
}

func isAgentPort(port corev1.ContainerPort) bool {
	return port.ContainerPort >= agentconfig.CapturePort && port.ContainerPort <= agentconfig.CanaryPort
}

func isAgentVolume(volume corev1.Volume) bool {
	return slices.Contains([]string{configVolume, secretsVolume, stateVolume, tokenVolume}, volume.Name)
}

func allContainers(pod *corev1.Pod) []corev1.Container {
	return slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
}

// Essentials returns the parts of a pod's annotations and spec that OptedOut,
// Obstacle, RecordOf and Lacks read, so that a cache can drop the rest.
func Essentials(pod *corev1.Pod) (map[string]string, corev1.PodSpec) {
	var annotations map[string]string
	for _, key := range []string{v1alpha1.InjectKey, recordAnnotation, corev1.MirrorPodAnnotationKey} {
		if value, ok := pod.Annotations[key]; ok {
			if annotations == nil {
				annotations = map[string]string{}
			}
			annotations[key] = value
		}
	}
	spec := corev1.PodSpec{HostNetwork: pod.Spec.HostNetwork}
	if onWindows(pod) {
		spec.OS = &corev1.PodOS{Name: corev1.Windows}
	}
	if Injected(pod) {
		spec.InitContainers = []corev1.Container{{Name: AgentContainer}}
		return annotations, spec
	}
	for _, container := range allContainers(pod) {
		if clashes(container) {
			spec.Containers = append(spec.Containers, corev1.Container{Name: container.Name, Ports: container.Ports})
		}
	}
	for _, volume := range pod.Spec.Volumes {
		if isAgentVolume(volume) {
			spec.Volumes = append(spec.Volumes, corev1.Volume{Name: volume.Name})
		}
	}
	return annotations, spec
}
