package injector

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
)

// Require refuses a pod that has the label v1alpha1.RequiredKey and no agent. It
// is a validating webhook, so it sees the pod as every other webhook has left it.
func (w *Webhook) Require(ctx context.Context, request admission.Request) admission.Response {
	pod := &corev1.Pod{}
	if err := json.Unmarshal(request.Object.Raw, pod); err != nil {
		return admission.Errored(http.StatusBadRequest, fmt.Errorf("decode the pod: %w", err))
	}
	// A static pod runs already. To refuse its mirror would only hide it.
	if pod.Labels[v1alpha1.RequiredKey] != "true" || Injected(pod) || isMirror(pod) {
		return admission.Allowed("")
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return admission.Denied(fmt.Sprintf("the pod is labelled %s and has no agent: %s", v1alpha1.RequiredKey, w.whyNoAgent(ctx, request.Namespace, pod)))
}

func (w *Webhook) whyNoAgent(ctx context.Context, namespace string, pod *corev1.Pod) string {
	if OptedOut(pod) {
		return fmt.Sprintf(`it also has %s: "false", so remove one of the two`, v1alpha1.InjectKey)
	}
	in, err := w.surroundings(ctx, namespace, pod)
	if err != nil {
		return err.Error()
	}
	if len(in.Settings.Policies) == 0 {
		return "no ResiliencePolicy in its namespace selects it"
	}
	if cause := w.Config.exclusion(pod, namespace); cause != "" {
		return cause
	}
	if obstacle := w.Config.Obstacle(pod, in.Namespace, in.Settings.Capture); obstacle != nil {
		return obstacle.Message
	}
	return "try again. If this lasts, the webhook inject.breakwater.dev leaves out the namespace, or another webhook removes the agent"
}
