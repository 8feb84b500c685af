package injector

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// repair undoes what a later webhook did that would have the pod refused for the agent's sake.
func (m *Mutation) repair(pod *corev1.Pod) {
	if _, ours := RecordOf(pod); !ours {
		return
	}
	// A webhook that was built before native sidecars drops the field that makes one.
	agent := indexOf(pod.Spec.InitContainers, AgentContainer)
	if pod.Spec.InitContainers[agent].RestartPolicy == nil {
		set(m, fmt.Sprintf("/spec/initContainers/%d/restartPolicy", agent), corev1.ContainerRestartPolicyAlways)
		pod = pod.DeepCopy()
		pod.Spec.InitContainers[agent].RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	}
	m.makeRoom(pod, nil)
}
