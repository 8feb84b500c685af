package injector

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/render"
)

// The containers that a pod is given.
const (
	AgentContainer   = "breakwater-agent"
	CaptureContainer = "breakwater-capture"
)

const (
	configVolume  = "breakwater-config"
	secretsVolume = "breakwater-secrets"
	stateVolume   = "breakwater-state"
	tokenVolume   = "breakwater-token"

	executable = "/breakwater-agent"
	// tokenDir is where Kubernetes would mount the pod's API token. Taking the
	// place keeps that token, and the app's rights, out of the agent.
	tokenDir  = "/var/run/secrets/kubernetes.io/serviceaccount"
	tokenFile = "breakwater-token"
)

var tokenMount = corev1.VolumeMount{Name: tokenVolume, MountPath: tokenDir, ReadOnly: true}

func (c Config) container(name string, args []string, resources corev1.ResourceRequirements) corev1.Container {
	return corev1.Container{
		Name:                     name,
		Image:                    c.Image,
		ImagePullPolicy:          c.ImagePullPolicy,
		Command:                  []string{executable},
		Args:                     args,
		Resources:                resources,
		VolumeMounts:             []corev1.VolumeMount{tokenMount},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		SecurityContext: &corev1.SecurityContext{
			RunAsNonRoot:             new(true),
			AllowPrivilegeEscalation: new(false),
			ReadOnlyRootFilesystem:   new(true),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}
}

func (c Config) capture(pod *corev1.Pod, resources corev1.ResourceRequirements) corev1.Container {
	container := c.container(CaptureContainer, captureArgs(pod), resources)
	container.SecurityContext.RunAsUser = new(int64(0))
	container.SecurityContext.RunAsNonRoot = new(false)
	container.SecurityContext.Capabilities.Add = []corev1.Capability{"NET_ADMIN"}
	return container
}

func captureArgs(pod *corev1.Pod) []string {
	args := []string{"install-capture", "--uid", fmt.Sprint(agentUID(pod))}
	for _, uid := range meshUIDs(pod) {
		args = append(args, "--exempt-uid", fmt.Sprint(uid))
	}
	return args
}

func (c Config) agent(pod *corev1.Pod, in Surroundings, mode captureMode, resources corev1.ResourceRequirements) corev1.Container {
	agent := c.container(AgentContainer, []string{
		"supervise", "run",
		"--config", agentconfig.ConfigDir,
		"--admin-listen", fmt.Sprint(":", agentconfig.AdminPort),
		"--state-dir", agentconfig.StateDir,
		"--operator", c.OperatorAddress,
		"--token-file", path.Join(tokenDir, tokenFile),
	}, resources)
	if ports := declaredPorts(pod); ports != "" {
		agent.Args = append(agent.Args, "--reserved-ports", ports)
	}
	agent.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	agent.Ports = []corev1.ContainerPort{{Name: "breakwater", ContainerPort: agentconfig.AdminPort, Protocol: corev1.ProtocolTCP}}
	agent.Env = []corev1.EnvVar{{Name: agentconfig.OperatorCAVariable, Value: in.OperatorCA}}
	if limit := resources.Limits.Memory(); !limit.IsZero() {
		agent.Env = append(agent.Env, corev1.EnvVar{Name: "GOMEMLIMIT", Value: fmt.Sprint(limit.Value() / 5 * 4)})
	}
	// The probe holds the app back until capture is up, and passes regardless.
	agent.StartupProbe = &corev1.Probe{
		ProbeHandler:     corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{executable, "supervise", "await"}}},
		PeriodSeconds:    1,
		TimeoutSeconds:   5,
		FailureThreshold: 120,
	}
	agent.VolumeMounts = append(agent.VolumeMounts,
		corev1.VolumeMount{Name: configVolume, MountPath: agentconfig.ConfigDir, ReadOnly: true},
		corev1.VolumeMount{Name: stateVolume, MountPath: agentconfig.StateDir})
	if len(in.Settings.Secrets) > 0 {
		agent.VolumeMounts = append(agent.VolumeMounts, corev1.VolumeMount{Name: secretsVolume, MountPath: agentconfig.SecretsDir, ReadOnly: true})
	}

	switch mode {
	case modeInitContainer:
		agent.Args = append(agent.Args, "--capture")
		agent.SecurityContext.RunAsUser = new(agentUID(pod))
	case modeNodeInstaller:
		agent.Args = append(agent.Args, "--capture")
		agent.SecurityContext.RunAsUser = new(restrictedAgentUID(pod, in.Namespace))
		agent.Env = append(agent.Env, nodeInstallerVariable)
		agent.StartupProbe.TimeoutSeconds = 10 // it also waits for the rules
	case modeProxy:
		agent.Args = append(agent.Args, "--proxy-listen", proxyAddress)
		// The agent takes whatever UID the platform assigns, other than root.
		if uid := podUID(pod); uid != nil && *uid == 0 {
			agent.SecurityContext.RunAsUser = new(agentUID(pod))
		}
	}
	return agent
}

func declaredPorts(pod *corev1.Pod) string {
	var ports []string
	for _, container := range allContainers(pod) {
		for _, port := range container.Ports {
			number := strconv.Itoa(int(port.ContainerPort))
			if cmp.Or(port.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP && !slices.Contains(ports, number) {
				ports = append(ports, number)
			}
		}
	}
	return strings.Join(ports, ",")
}

// volumes are all optional, so that nothing missing holds up the pod.
func volumes(settings Settings) []corev1.Volume {
	var policies, secrets []corev1.VolumeProjection
	for _, policy := range settings.Policies {
		// That ConfigMap is somebody else's.
		if stalled := meta.FindStatusCondition(policy.Status.Conditions, v1alpha1.ConditionStalled); stalled != nil && stalled.Reason == v1alpha1.ReasonConfigMapConflict {
			continue
		}
		name := render.ConfigMapName(policy.Name)
		policies = append(policies, corev1.VolumeProjection{ConfigMap: &corev1.ConfigMapProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: name},
			Items:                []corev1.KeyToPath{{Key: render.DocumentKey, Path: name + ".json"}, {Key: render.CAKey, Path: name + ".crt"}},
			Optional:             new(true),
		}})
	}
	for _, file := range settings.Secrets {
		secrets = append(secrets, corev1.VolumeProjection{Secret: &corev1.SecretProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: file.Secret},
			Items:                []corev1.KeyToPath{{Key: file.Key, Path: file.Path()}},
			Optional:             new(true),
		}})
	}
	all := []corev1.Volume{
		projected(configVolume, policies...),
		projected(tokenVolume, corev1.VolumeProjection{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Audience: agentconfig.TokenAudience, Path: tokenFile}}),
		// In memory, since the cluster autoscaler will not move a pod with data on disk.
		{Name: stateVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}}},
	}
	if len(secrets) > 0 {
		all = append(all, projected(secretsVolume, secrets...))
	}
	return all
}

func projected(name string, sources ...corev1.VolumeProjection) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: sources}}}
}
