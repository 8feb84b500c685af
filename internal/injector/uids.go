package injector

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// UIDRangeAnnotation is where OpenShift lists the UIDs that it admits in a
// namespace, as "first/count" or "first-last".
const UIDRangeAnnotation = "openshift.io/sa.scc.uid-range"

// agentUID returns one that no other container has: capture knows the agent's
// own connections by it.
func agentUID(pod *corev1.Pod) int64 { return freeUID(pod, agentconfig.DefaultUID) }

// restrictedAgentUID is agentUID for a namespace that may admit only a range of UIDs.
func restrictedAgentUID(pod *corev1.Pod, namespace *corev1.Namespace) int64 {
	var first uint32
	_, err := fmt.Sscanf(namespace.Annotations[UIDRangeAnnotation], "%d", &first)
	if err != nil {
		return agentUID(pod)
	}
	// The first goes to every container that names none.
	return freeUID(pod, int64(first)+1)
}

// freeUID returns the lowest UID, from uid up, that none of the pod's own containers has.
func freeUID(pod *corev1.Pod, uid int64) int64 {
	taken := map[int64]bool{}
	if inherited := podUID(pod); inherited != nil {
		taken[*inherited] = true
	}
	for _, container := range allContainers(pod) {
		own, declared := ownUID(container)
		if declared && container.Name != AgentContainer {
			taken[int64(own)] = true
		}
	}
	for taken[uid] {
		uid++
	}
	return uid
}

func podUID(pod *corev1.Pod) *int64 {
	return cmp.Or(pod.Spec.SecurityContext, &corev1.PodSecurityContext{}).RunAsUser
}

// meshSidecars are the containers whose traffic has already been through the
// agent, and would loop if it were captured again.
var meshSidecars = []string{"istio-proxy", "linkerd-proxy", "kuma-sidecar", "consul-dataplane"}

// meshUIDs leaves out a UID that is inherited from the pod, which is the app's too.
func meshUIDs(pod *corev1.Pod) (uids []uint32) {
	for _, container := range allContainers(pod) {
		uid, ok := ownUID(container)
		if ok && slices.Contains(meshSidecars, container.Name) {
			uids = append(uids, uid)
		}
	}
	return uids
}

// ownUID returns the UID that the container itself declares, if it is a valid one.
func ownUID(container corev1.Container) (uint32, bool) {
	security := container.SecurityContext
	if security == nil || security.RunAsUser == nil || *security.RunAsUser < 0 || *security.RunAsUser > math.MaxInt32 {
		return 0, false
	}
	return uint32(*security.RunAsUser), true
}
