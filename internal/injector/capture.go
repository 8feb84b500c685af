package injector

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

const (
	podSecurityLabel = "pod-security.kubernetes.io/enforce"
	// installerLabel, set to "node" on a namespace, asks for the node installer where
	// something other than podSecurityLabel would refuse the init container.
	installerLabel = "breakwater.dev/installer"
)

// captureMode is how a pod's calls come to reach its agent.
type captureMode int

const (
	modeUnknown captureMode = iota
	// modeInitContainer is Transparent, with rules that an init container loads.
	modeInitContainer
	// modeNodeInstaller is Transparent, with rules that the node installer loads.
	modeNodeInstaller
	modeProxy
)

// modeFor does not ask whether the node installer runs: a pod that starts
// without it is captured as soon as it does. The init container depends on
// nothing outside the pod, so it is used wherever it is allowed.
func modeFor(capture v1alpha1.Capture, namespace *corev1.Namespace) captureMode {
	switch capture {
	case v1alpha1.CaptureProxy:
		return modeProxy
	case v1alpha1.CaptureTransparent:
		level := namespace.Labels[podSecurityLabel]
		if level != "" && level != "privileged" || namespace.Labels[installerLabel] == agentconfig.InstallerNode {
			return modeNodeInstaller
		}
		return modeInitContainer
	}
	return modeUnknown
}

// CaptureUIDs are all that the node installer takes from a pod's spec.
type CaptureUIDs struct {
	Agent uint32
	// Exempt belong to mesh sidecars.
	Exempt []uint32
}

// ForNodeInstaller reports whether the pod was injected to be captured by the
// node installer. A pod's author can copy what the webhook writes, so the UIDs
// must never have an effect outside that pod.
func ForNodeInstaller(pod *corev1.Pod) (CaptureUIDs, bool) {
	record, recorded := RecordOf(pod)
	if !recorded || !record.NodeInstaller || pod.Spec.HostNetwork {
		return CaptureUIDs{}, false
	}
	agent := pod.Spec.InitContainers[indexOf(pod.Spec.InitContainers, AgentContainer)]
	uid, declared := ownUID(agent)
	// The record can be edited on a running pod, and the container cannot.
	if !declared || uid == 0 || !slices.Contains(agent.Env, nodeInstallerVariable) {
		return CaptureUIDs{}, false
	}
	return CaptureUIDs{Agent: uid, Exempt: meshUIDs(pod)}, true
}

// nodeInstallerVariable is no flag, since an older agent would refuse that.
var nodeInstallerVariable = corev1.EnvVar{Name: agentconfig.InstallerVariable, Value: agentconfig.InstallerNode}
