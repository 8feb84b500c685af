package injector

import (
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/render"
)

// recordAnnotation holds a pod's Record, in JSON.
const recordAnnotation = "breakwater.dev/injected"

// Record is what a pod was given when it was made, which only a new pod changes.
type Record struct {
	Capture v1alpha1.Capture `json:"capture"`
	// NodeInstaller says that the pod has no init container to load its capture rules.
	NodeInstaller bool `json:"nodeInstaller,omitempty"`
	// Secrets are the paths of the mounted render.SecretFiles.
	Secrets []string `json:"secrets,omitempty"`
	// Skipped is what the policies asked for and the pod did not get.
	Skipped []render.Warning `json:"skipped,omitempty"`
}

// Injected reports whether the pod has the agent.
func Injected(pod *corev1.Pod) bool { return indexOf(pod.Spec.InitContainers, AgentContainer) >= 0 }

// RecordOf returns the pod's record. It has none if its agent was added by
// other means, or the annotation was damaged.
func RecordOf(pod *corev1.Pod) (record Record, ok bool) {
	ok = Injected(pod) && json.Unmarshal([]byte(pod.Annotations[recordAnnotation]), &record) == nil
	return record, ok
}

// Lacks names what a new pod would have and this one does not, or is empty.
func (s Settings) Lacks(pod *corev1.Pod) string {
	record, recorded := RecordOf(pod)
	switch {
	case !Injected(pod):
		return "the agent"
	case !recorded:
		return ""
	case record.Capture != s.Capture:
		return fmt.Sprintf("%s capture", s.Capture)
	}
	for _, file := range s.Secrets {
		if !slices.Contains(record.Secrets, file.Path()) {
			return fmt.Sprintf("Secret %q", file.Secret)
		}
	}
	return ""
}

func indexOf(containers []corev1.Container, name string) int {
	return slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == name })
}
