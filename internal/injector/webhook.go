package injector

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
)

// timeout keeps the answer within the API server's timeout for the webhook.
const timeout = 3 * time.Second

// Webhook gives new pods the agent.
type Webhook struct {
	Config Config
	// Cache holds policies, ResilienceDefaults, Namespaces, LimitRanges and ResourceQuotas.
	Cache client.Reader
	// OperatorCA returns the operator's present roots, in PEM.
	OperatorCA func() string
}

// Handle allows every pod, with a warning if it had to be left as it was.
// failurePolicy covers only a webhook that gives no answer: an error in the
// answer would refuse the pod.
func (w *Webhook) Handle(ctx context.Context, request admission.Request) (response admission.Response) {
	failOpen := func(err error) admission.Response {
		ctrl.LoggerFrom(ctx).Error(err, "admitting a pod without the agent")
		return admission.Allowed("").WithWarnings("Breakwater added no agent: " + err.Error())
	}
	defer func() {
		if cause := recover(); cause != nil {
			response = failOpen(fmt.Errorf("panic: %v", cause))
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	mutation, err := w.mutate(ctx, request)
	if err != nil {
		return failOpen(err)
	}
	response = admission.Patched("", mutation.Patch...)
	for _, warning := range mutation.Warnings {
		response.Warnings = append(response.Warnings, "Breakwater: "+warning.Message)
	}
	return response
}

func (w *Webhook) mutate(ctx context.Context, request admission.Request) (Mutation, error) {
	if request.Operation != admissionv1.Create || request.Kind.Kind != "Pod" || request.SubResource != "" {
		return Mutation{}, nil
	}
	pod := &corev1.Pod{}
	if err := json.Unmarshal(request.Object.Raw, pod); err != nil {
		return Mutation{}, fmt.Errorf("decode the pod: %w", err)
	}
	in, err := w.surroundings(ctx, request.Namespace, pod)
	if err != nil {
		return Mutation{}, err
	}
	return w.Config.Mutate(pod, in)
}

// surroundings reads no more than the policies for a pod that none selects.
func (w *Webhook) surroundings(ctx context.Context, namespace string, pod *corev1.Pod) (Surroundings, error) {
	shared := []client.ListOption{client.InNamespace(namespace), client.UnsafeDisableDeepCopy}
	var policies v1alpha1.ResiliencePolicyList
	if err := w.Cache.List(ctx, &policies, shared...); err != nil {
		return Surroundings{}, fmt.Errorf("list policies: %w", err)
	}
	in := Surroundings{Namespace: &corev1.Namespace{}, Settings: SettingsFor(policies.Items, pod.Labels), OperatorCA: w.OperatorCA()}
	if len(in.Settings.Policies) > 0 {
		var ranges corev1.LimitRangeList
		var quotas corev1.ResourceQuotaList
		if err := errors.Join(
			w.Cache.Get(ctx, client.ObjectKey{Name: namespace}, in.Namespace),
			w.Cache.List(ctx, &ranges, shared...),
			w.Cache.List(ctx, &quotas, shared...),
		); err != nil {
			return Surroundings{}, fmt.Errorf("read the namespace's limits: %w", err)
		}
		in.LimitRanges, in.Quotas = ranges.Items, quotas.Items
		defaults, err := DefaultsIn(ctx, w.Cache, in.Namespace)
		if err != nil {
			return Surroundings{}, err
		}
		in.Settings = in.Settings.WithDefaults(defaults)
	}
	return in, nil
}
