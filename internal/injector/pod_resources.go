package injector

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

// podAllotment is what a pod's own spec.resources say of one resource. The sum of
// the containers' requests, and each container's limit, must fit within it.
type podAllotment struct {
	allotment
	// taken is what the containers request, apart from Breakwater's.
	taken int64
}

// podAllotmentOf reports false if spec.resources do not name the resource.
func podAllotmentOf(pod *corev1.Pod, name corev1.ResourceName) (podAllotment, bool) {
	if pod.Spec.Resources == nil {
		return podAllotment{}, false
	}
	request, hasRequest := pod.Spec.Resources.Requests[name]
	limit, hasLimit := pod.Spec.Resources.Limits[name]
	others := slices.DeleteFunc(slices.Clone(pod.Spec.InitContainers), isOurs)
	taken, anyTaken := requested(others, pod.Spec.Containers)[name]
	// These are the API server's defaults. Newer releases apply them after admission.
	if !hasRequest && anyTaken {
		request = taken
	} else if !hasRequest {
		request = limit
	}
	return podAllotment{allotment{request: request.MilliValue(), limit: limit.MilliValue()}, taken.MilliValue()}, hasRequest || hasLimit
}

func requested(initContainers, containers []corev1.Container) corev1.ResourceList {
	pod := &corev1.Pod{Spec: corev1.PodSpec{InitContainers: initContainers, Containers: containers}}
	return resourcehelper.AggregateContainerRequests(pod, resourcehelper.PodResourcesOptions{})
}

// inside shrinks the allotment to what the pod has left. A request of zero is
// still written: a LimitRange would fill in a missing one, and an autoscaler that
// sums containers would stop at it.
func (a allotment) inside(pod podAllotment) allotment {
	if pod.limit != 0 {
		a.limit = min(a.limit, pod.limit)
	}
	a.request = min(a.request, max(pod.request-pod.taken, 0))
	return a
}

// makeRoom raises the pod's own spec.resources if they cannot hold the added init
// containers: when a LimitRange demands more than is left, or when a later webhook's
// sidecar needs what the agent took.
func (m *Mutation) makeRoom(pod *corev1.Pod, added []corev1.Container) {
	if pod.Spec.Resources == nil {
		return
	}
	needs := requested(slices.Concat(pod.Spec.InitContainers, added), pod.Spec.Containers)
	requests := corev1.ResourceList{}
	maps.Copy(requests, pod.Spec.Resources.Requests)
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		own, named := podAllotmentOf(pod, name)
		// A pod that exceeds its limit without the agent is the API server's to refuse.
		if !named || own.limit != 0 && own.taken > own.limit {
			continue
		}
		need := needs[name]
		request := max(own.request, need.MilliValue())
		requests[name] = quantity(name, request)
		if own.limit != 0 && request > own.limit {
			set(m, "/spec/resources/limits/"+string(name), requests[name])
		}
	}
	if !maps.EqualFunc(requests, pod.Spec.Resources.Requests, resource.Quantity.Equal) {
		set(m, "/spec/resources/requests", requests)
	}
}
