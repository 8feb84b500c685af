package injector

import (
	"encoding/json"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// amounts prints the request and limit of CPU, then those of memory.
func amounts(r corev1.ResourceRequirements) string {
	return fmt.Sprintf("%s/%s %s/%s", r.Requests.Cpu(), r.Limits.Cpu(), r.Requests.Memory(), r.Limits.Memory())
}

func TestTheAgentFitsWithinThePodsOwnResources(t *testing.T) {
	const full = "requests: {cpu: 1, memory: 1Gi}, limits: {cpu: 1, memory: 1Gi}"
	for _, c := range []struct{ name, pod, app, limitRange, spec, wantAgent, wantPod, warning string }{
		{name: "empty", wantAgent: "10m/0 32Mi/128Mi", wantPod: "0/0 0/0"},
		{name: "room", pod: full, wantAgent: "10m/0 32Mi/128Mi", wantPod: "1/1 1Gi/1Gi"},
		{name: "no room", pod: full, app: full, wantAgent: "0/0 0/128Mi", wantPod: "1/1 1Gi/1Gi"},
		{name: "only memory", pod: "requests: {memory: 16Mi}, limits: {memory: 64Mi}", wantAgent: "10m/0 16Mi/64Mi", wantPod: "0/0 16Mi/64Mi"},
		{name: "a request that defaults to the limit", pod: "limits: {cpu: 2}", wantAgent: "10m/0 32Mi/128Mi", wantPod: "2/2 0/0"},
		{name: "a request that defaults to the app's", pod: "limits: {cpu: 2}", app: "requests: {cpu: 1}", wantAgent: "0/0 32Mi/128Mi", wantPod: "1/2 0/0"},
		{name: "a default above the pod's limit", pod: full, limitRange: "default: {cpu: 4}", wantAgent: "10m/1 32Mi/128Mi", wantPod: "1/1 1Gi/1Gi"},
		{name: "a minimum and no room", pod: full, app: full, limitRange: "min: {memory: 64Mi}", wantAgent: "0/0 64Mi/128Mi", wantPod: "1/1 1088Mi/1088Mi"},
		{name: "invalid without the agent", pod: full, app: "requests: {cpu: 2}", wantAgent: "0/0 32Mi/128Mi", wantPod: "1/1 1Gi/1Gi"},
		{name: "written", pod: full, spec: "agent: {resources: {requests: {cpu: 200m}}}", wantAgent: "200m/0 32Mi/128Mi", wantPod: "1/1 1Gi/1Gi"},
		{name: "too much written", pod: full, spec: "agent: {resources: {requests: {cpu: 2}}}", wantAgent: "1/0 32Mi/128Mi", wantPod: "1/1 1Gi/1Gi", warning: "spec.resources"},
	} {
		in := surroundings(c.spec)
		in.LimitRanges = []corev1.LimitRange{*parse[corev1.LimitRange]("spec: {limits: [{type: Container, " + c.limitRange + "}]}")}
		text, mutation := inject("{metadata: {}, spec: {resources: {"+c.pod+"}, containers: [{name: app, resources: {"+c.app+"}}]}}", in)
		pod := parse[corev1.Pod](text)
		agent := agentOf(pod).Resources
		if amounts(agent) != c.wantAgent || len(agent.Requests) != 2 || amounts(*pod.Spec.Resources) != c.wantPod || (len(mutation.Warnings) == 0) != (c.warning == "") {
			t.Errorf("%s: the agent has %s and the pod %s, with %v", c.name, amounts(agent), amounts(*pod.Spec.Resources), mutation.Warnings)
		}
		contains(t, fmt.Sprint(mutation.Warnings), c.warning)
		if _, again := inject(text, in); len(again.Patch) > 0 {
			t.Errorf("%s: the second call patches %v", c.name, again.Patch)
		}
	}
}

func TestALaterWebhooksSidecarGetsTheRoomThatTheAgentTook(t *testing.T) {
	pod := injected("{metadata: {}, spec: {resources: {requests: {cpu: 100m}}, containers: [{name: app}]}}", surroundings(""))
	pod.Spec.Containers = append(pod.Spec.Containers, *parse[corev1.Container]("{name: mesh, resources: {requests: {cpu: 100m}}}"))
	pod = injected(string(must(json.Marshal(pod))), surroundings(""))
	contains(t, amounts(*pod.Spec.Resources), "110m/0 ")
}
