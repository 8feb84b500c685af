package controller

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/endpoints"
	"github.com/breakwater-dev/breakwater/internal/injector"
)

// CacheRules lists what the reconcilers and the webhook read, cut down to the
// objects and fields that they need.
func CacheRules() map[client.Object]cache.ByObject {
	return map[client.Object]cache.ByObject{
		&corev1.ConfigMap{}:          {Label: labels.SelectorFromSet(labels.Set{managedByLabel: managedByValue})},
		&corev1.LimitRange{}:         {},
		&corev1.Pod{}:                {Transform: trimming(trimPod)},
		&corev1.Service{}:            {Transform: trimming(trimService)},
		&corev1.Namespace{}:          {Transform: trimming(trimNamespace)},
		&corev1.ResourceQuota{}:      {Transform: trimming(func(q *corev1.ResourceQuota) { *q = corev1.ResourceQuota{ObjectMeta: identify(q), Spec: q.Spec} })},
		&v1alpha1.ResiliencePolicy{}: {Transform: trimming(trimPolicy)},

		&v1alpha1.ResilienceDefaults{}: {},
		&v1alpha1.ServicePolicy{}:      {},
	}
}

func trimming[T client.Object](trim func(T)) toolscache.TransformFunc {
	return func(object any) (any, error) {
		if typed, ok := object.(T); ok {
			trim(typed)
		}
		return object, nil
	}
}

func identify(object client.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID(),
		ResourceVersion: object.GetResourceVersion(), Labels: object.GetLabels(),
	}
}

func trimNamespace(namespace *corev1.Namespace) {
	uids, limited := namespace.Annotations[injector.UIDRangeAnnotation]
	*namespace = corev1.Namespace{ObjectMeta: identify(namespace)}
	if limited {
		namespace.Annotations = map[string]string{injector.UIDRangeAnnotation: uids}
	}
}

func trimPod(pod *corev1.Pod) {
	trimmed := corev1.Pod{ObjectMeta: identify(pod), Status: corev1.PodStatus{Phase: pod.Status.Phase, PodIPs: pod.Status.PodIPs}}
	// With no conditions left, runningSince falls back on this field.
	trimmed.CreationTimestamp, trimmed.DeletionTimestamp = runningSince(pod), pod.DeletionTimestamp
	if owner := metav1.GetControllerOf(pod); owner != nil {
		trimmed.OwnerReferences = []metav1.OwnerReference{*owner}
	}
	trimmed.Annotations, trimmed.Spec = injector.Essentials(pod)
	trimmed.Spec.NodeName = pod.Spec.NodeName
	*pod = trimmed
}

func trimService(service *corev1.Service) {
	spec := service.Spec
	trimmed := corev1.Service{
		ObjectMeta: identify(service),
		Spec:       corev1.ServiceSpec{Type: spec.Type, ClusterIP: spec.ClusterIP, ClusterIPs: spec.ClusterIPs, Ports: spec.Ports},
	}
	trimmed.CreationTimestamp = service.CreationTimestamp
	endpoints.CopyRouting(&trimmed, service)
	if spec.ClusterIP == corev1.ClusterIPNone {
		trimmed.Spec.Selector = spec.Selector
	}
	*service = trimmed
}

// trimPolicy is safe because a status update ignores changes to metadata.
func trimPolicy(policy *v1alpha1.ResiliencePolicy) {
	policy.ManagedFields = nil
	delete(policy.Annotations, corev1.LastAppliedConfigAnnotation)
}
