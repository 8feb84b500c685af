package injector

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/breakwater-dev/breakwater/internal/render"
)

// Config is the same for every pod.
type Config struct {
	Image           string
	ImagePullPolicy corev1.PullPolicy
	// OperatorAddress is the "host:port" at which agents reach the stream.
	OperatorAddress   string
	OperatorNamespace string
}

// Surroundings are what a pod is created in.
type Surroundings struct {
	Namespace   *corev1.Namespace
	Settings    Settings
	LimitRanges []corev1.LimitRange
	Quotas      []corev1.ResourceQuota
	// OperatorCA holds the operator's roots, in PEM.
	OperatorCA string
}

// Mutation is the outcome for one pod.
type Mutation struct {
	// Patch touches only what it adds, so the pod keeps fields that this
	// build does not know.
	Patch    []jsonpatch.Operation
	Warnings []render.Warning
}

// Mutate returns the patch that gives a pod the agent. It is empty for a pod
// that no policy selects, that must be left alone, or that needs nothing more.
func (c Config) Mutate(pod *corev1.Pod, in Surroundings) (Mutation, error) {
	var m Mutation
	switch {
	case Injected(pod):
		m.followLaterWebhooks(pod, in.Namespace)
		m.repair(pod)
		return m, nil
	case len(in.Settings.Policies) == 0 || OptedOut(pod):
		return m, nil
	}
	if obstacle := c.Obstacle(pod, in.Namespace, in.Settings.Capture); obstacle != nil {
		return Mutation{Warnings: []render.Warning{*obstacle}}, nil
	}

	resources, warnings := resourcesFor(pod, in)
	m.Warnings = warnings
	// The pod's own init containers come first, and run without the agent.
	mode := modeFor(in.Settings.Capture, in.Namespace)
	containers := []corev1.Container{c.agent(pod, in, mode, resources)}
	record := Record{Capture: in.Settings.Capture}
	switch mode {
	case modeInitContainer:
		containers = slices.Insert(containers, 0, c.capture(pod, resources))
	case modeNodeInstaller:
		record.NodeInstaller = true
	case modeProxy:
		for i := range pod.Spec.Containers {
			m.useProxy(&pod.Spec.Containers[i], fmt.Sprint("/spec/containers/", i))
		}
	}
	appendAll(&m, "/spec/initContainers", len(pod.Spec.InitContainers), containers)
	m.makeRoom(pod, containers)
	appendAll(&m, "/spec/volumes", len(pod.Spec.Volumes), volumes(in.Settings))
	// A token volume is invalid without it, and ServiceAccount admission may be off.
	if pod.Spec.ServiceAccountName == "" {
		set(&m, "/spec/serviceAccountName", "default")
	}

	record.Skipped = m.Warnings
	for _, file := range in.Settings.Secrets {
		record.Secrets = append(record.Secrets, file.Path())
	}
	data, err := json.Marshal(record)
	if err != nil {
		return Mutation{}, err
	}
	if len(pod.Annotations) == 0 {
		set(&m, "/metadata/annotations", map[string]string{})
	}
	set(&m, "/metadata/annotations/"+strings.ReplaceAll(recordAnnotation, "/", "~1"), string(data))
	return m, nil
}

// followLaterWebhooks serves a second call for the same pod. Another webhook
// may have added a mesh's sidecar, whose traffic must not be captured, and may
// have edited the agent's containers, whose other fields therefore stay.
func (m *Mutation) followLaterWebhooks(pod *corev1.Pod, namespace *corev1.Namespace) {
	record, ours := RecordOf(pod)
	capture := indexOf(pod.Spec.InitContainers, CaptureContainer)
	switch {
	case ours && record.NodeInstaller:
		// The node installer reads the sidecars' UIDs from the finished pod.
		m.setAgentUID(pod, restrictedAgentUID(pod, namespace))
	case ours && capture >= 0:
		if args := captureArgs(pod); !slices.Equal(args, pod.Spec.InitContainers[capture].Args) {
			set(m, fmt.Sprintf("/spec/initContainers/%d/args", capture), args)
		}
		m.setAgentUID(pod, agentUID(pod))
	}
}

func (m *Mutation) setAgentUID(pod *corev1.Pod, uid int64) {
	agent := indexOf(pod.Spec.InitContainers, AgentContainer)
	if current, declared := ownUID(pod.Spec.InitContainers[agent]); declared && int64(current) != uid {
		set(m, fmt.Sprintf("/spec/initContainers/%d/securityContext/runAsUser", agent), uid)
	}
}

func set[T any](m *Mutation, path string, value T) {
	m.Patch = append(m.Patch, jsonpatch.NewOperation("add", path, value))
}

// appendAll adds to a list that is absent if it has no length.
func appendAll[T any](m *Mutation, path string, length int, values []T) {
	if length == 0 {
		set(m, path, values)
		return
	}
	for _, value := range values {
		set(m, path+"/-", value)
	}
}
