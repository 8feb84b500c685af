package injector

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
	"sigs.k8s.io/yaml"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
)

var config = Config{Image: "agent", OperatorAddress: "operator:9444", OperatorNamespace: "breakwater-system"}

const plainPod = `{metadata: {name: p}, spec: {containers: [{name: app}]}}`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parse[T any](text string) *T {
	value := new(T)
	return must(value, yaml.Unmarshal([]byte(text), value))
}

// surroundings has one catch-all policy for each spec, the first the oldest.
func surroundings(specs ...string) Surroundings {
	var policies []v1alpha1.ResiliencePolicy
	for i, spec := range specs {
		policies = append(policies, *parse[v1alpha1.ResiliencePolicy](fmt.Sprintf("{metadata: {name: p%d}, spec: {%s}}", i, spec)))
	}
	return Surroundings{Namespace: parse[corev1.Namespace]("metadata: {name: shop}"), Settings: SettingsFor(policies, map[string]string{"app": "a"})}
}

// inject returns the patched pod as JSON, which keeps what corev1.Pod would not.
func inject(pod string, in Surroundings) (string, Mutation) {
	mutation := must(config.Mutate(parse[corev1.Pod](pod), in))
	data := must(yaml.YAMLToJSON([]byte(pod)))
	if len(mutation.Patch) > 0 {
		data = must(must(jsonpatch.DecodePatch(must(json.Marshal(mutation.Patch)))).Apply(data))
	}
	return string(data), mutation
}

func injected(pod string, in Surroundings) *corev1.Pod {
	text, _ := inject(pod, in)
	return parse[corev1.Pod](text)
}

func agentOf(pod *corev1.Pod) corev1.Container {
	return pod.Spec.InitContainers[indexOf(pod.Spec.InitContainers, AgentContainer)]
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in %s", part, text)
		}
	}
}

func TestFieldsOfANewerKubernetesSurviveAndASecondCallChangesNothing(t *testing.T) {
	const pod = `{metadata: {future: 1, annotations: {a: b}}, spec: {future: 2, volumes: [{name: v, future: 3}],
  initContainers: [{name: init, future: 4}], containers: [{name: app, future: 5, env: [{name: NO_PROXY, value: x, future: 6}]}]}}`
	for _, spec := range []string{"", "agent: {capture: Proxy}"} {
		once, _ := inject(pod, surroundings(spec))
		contains(t, once, `"future":1`, `"future":2`, `"future":3`, `"future":4`, `"future":5`, `"future":6`, `"a":"b"`, AgentContainer)
		if _, again := inject(once, surroundings(spec)); len(again.Patch) > 0 {
			t.Errorf("%q: the second call patches %v", spec, again.Patch)
		}
	}
}

func TestNothingThatTheAgentLacksCanHoldUpThePod(t *testing.T) {
	pod := injected(plainPod, surroundings("dependencies: [{tls: {caSecret: a, clientCertSecret: a}}, {tls: {caSecret: a}}]", ""))
	var paths []string
	for _, volume := range pod.Spec.Volumes {
		if volume.Projected == nil {
			continue
		}
		for _, source := range volume.Projected.Sources {
			if source.ConfigMap != nil && *source.ConfigMap.Optional {
				paths = append(paths, source.ConfigMap.Items[0].Path)
			} else if source.Secret != nil && *source.Secret.Optional {
				paths = append(paths, source.Secret.Items[0].Path)
			}
		}
	}
	if want := []string{"breakwater-p0.json", "breakwater-p1.json", "a/ca.crt", "a/tls.crt", "a/tls.key"}; !slices.Equal(paths, want) {
		t.Errorf("optional files are %v, want %v", paths, want)
	}
	if agent := agentOf(pod); agent.ReadinessProbe != nil || agent.LivenessProbe != nil || *agent.RestartPolicy != corev1.ContainerRestartPolicyAlways {
		t.Errorf("want a native sidecar with only a start-up probe: %+v", agent)
	}
}

func TestTheAgentAvoidsThePodsUIDsAndPorts(t *testing.T) {
	pod := injected(`{metadata: {}, spec: {securityContext: {runAsUser: 61500}, containers: [
  {name: app, securityContext: {runAsUser: 61501}, ports: [{containerPort: 8080}, {containerPort: 53, protocol: UDP}]},
  {name: istio-proxy, securityContext: {runAsUser: 1337}, ports: [{containerPort: 15090}]}]}}`, surroundings(""))
	contains(t, fmt.Sprint(pod.Spec.InitContainers[0].Args, agentOf(pod).Args, *agentOf(pod).SecurityContext.RunAsUser),
		"[install-capture --uid 61502 --exempt-uid 1337]", "--reserved-ports 8080,15090 --capture] 61502")

	root := injected(`{metadata: {}, spec: {securityContext: {runAsUser: 0}, containers: [{name: app}]}}`, surroundings("agent: {capture: Proxy}"))
	if uid := agentOf(root).SecurityContext.RunAsUser; uid == nil || *uid == 0 {
		t.Error("in a pod of root's, runAsNonRoot would keep the agent from starting")
	}
}

func TestASidecarThatALaterWebhookAddsIsExempted(t *testing.T) {
	pod := injected(plainPod, surroundings(""))
	pod.Spec.InitContainers[1].Image = "mirror/agent"
	pod.Spec.Containers = append(pod.Spec.Containers, *parse[corev1.Container]("{name: linkerd-proxy, securityContext: {runAsUser: 61500}}"))
	pod = injected(string(must(json.Marshal(pod))), surroundings(""))
	contains(t, fmt.Sprint(len(pod.Spec.InitContainers), pod.Spec.InitContainers[0].Args, *agentOf(pod).SecurityContext.RunAsUser, agentOf(pod).Image),
		"2 [install-capture --uid 61501 --exempt-uid 61500] 61501mirror/agent")
}

func TestPodsThatAreLeftAloneLookTheSameOnceTrimmed(t *testing.T) {
	for _, c := range []struct{ pod, namespace, why string }{
		{`metadata: {annotations: {breakwater.dev/inject: "false"}}`, "name: shop", ""},
		{`metadata: {labels: {breakwater.dev/inject: "false"}}`, "name: shop", ""},
		{plainPod, "name: kube-system", "kube-system"},
		{plainPod, "name: breakwater-system", "breakwater-system"},
		{`spec: {hostNetwork: true}`, "name: shop", "node's network"},
		{`metadata: {annotations: {kubernetes.io/config.mirror: x}}`, "name: shop", "static pod"},
		{`spec: {nodeSelector: {kubernetes.io/os: windows}}`, "name: shop", "Windows"},
		{`spec: {containers: [{name: breakwater-agent}]}`, "name: shop", "names or ports"},
		{`spec: {initContainers: [{name: a, ports: [{containerPort: 14302}]}]}`, "name: shop", "names or ports"},
		{`spec: {volumes: [{name: breakwater-state}]}`, "name: shop", "a volume"},
	} {
		in := surroundings("")
		in.Namespace = parse[corev1.Namespace]("metadata: {" + c.namespace + "}")
		pod := parse[corev1.Pod](c.pod)
		mutation := must(config.Mutate(pod, in))
		if len(mutation.Patch) > 0 || (len(mutation.Warnings) == 0) != (c.why == "") {
			t.Errorf("%s: got %+v", c.pod, mutation)
		}
		contains(t, fmt.Sprint(mutation.Warnings), c.why)
		pod.Annotations, pod.Spec = Essentials(pod)
		if trimmed := must(config.Mutate(pod, in)); !reflect.DeepEqual(trimmed, mutation) {
			t.Errorf("%s: trimmed, it gets %+v", c.pod, trimmed)
		}
	}
}

func TestProxyVariablesRespectTheAppsOwn(t *testing.T) {
	for _, c := range []struct {
		env          string
		want, absent []string
	}{
		{"", []string{"HTTP_PROXY=http://127.0.0.1:14301\n", "http_proxy=http", "NO_PROXY=localhost,", ",169.254.0.0/16", "NODE_USE_ENV_PROXY=1", "_JAVA_OPTIONS=-Dhttp.proxyHost=127.0.0.1", "|[::1]|"}, []string{"::/"}},
		{"{name: no_proxy, value: corp}", []string{"\nno_proxy=corp,localhost", "\nNO_PROXY=corp,localhost"}, []string{"no_proxy=corp\n"}},
		{"{name: NO_PROXY, valueFrom: {}}", []string{"NO_PROXY=$(NO_PROXY),localhost", "no_proxy=$(NO_PROXY),localhost"}, nil},
		{`{name: NO_PROXY, value: "*"}`, []string{"NO_PROXY=*\n", "no_proxy=*\n"}, nil},
		{"{name: _JAVA_OPTIONS, value: -Xmx1g}", []string{"_JAVA_OPTIONS=-Xmx1g -Dhttp.proxyHost"}, nil},
		{"{name: _JAVA_OPTIONS, valueFrom: {}}", nil, []string{"proxyHost"}},
		{"{name: JAVA_OPTS, value: -Dhttp.proxyHost=corp}", nil, []string{"_JAVA_OPTIONS"}},
		{"", []string{"\ngrpc_proxy=\n"}, nil},
		{"{name: grpc_proxy, value: corp}", nil, []string{"grpc_proxy=\n"}},
		{"{name: https_proxy, value: corp}", []string{"http_proxy=http"}, []string{"grpc_proxy", "NODE_USE_ENV_PROXY"}},
		{"{name: HTTPS_PROXY, value: corp}", []string{"\ngrpc_proxy=\n"}, []string{"NODE_USE_ENV_PROXY"}},
		{"{name: http_proxy, value: corp}", []string{"sets its own HTTP_PROXY"}, []string{"14301", "NO_PROXY="}},
	} {
		pod := injected(`{metadata: {}, spec: {containers: [{name: app, env: [`+c.env+`]}]}}`, surroundings("agent: {capture: Proxy}"))
		record, _ := RecordOf(pod)
		lines := []string{fmt.Sprint(record.Skipped)}
		for _, variable := range pod.Spec.Containers[0].Env {
			lines = append(lines, variable.Name+"="+variable.Value)
		}
		text := strings.Join(lines, "\n") + "\n"
		contains(t, text, c.want...)
		if slices.ContainsFunc(c.absent, func(part string) bool { return strings.Contains(text, part) }) {
			t.Errorf("%s: want none of %q in %s", c.env, c.absent, text)
		}
	}
}

func TestResources(t *testing.T) {
	for _, c := range []struct{ spec, limitRange, want, warning string }{
		{"", "", "10m/0 32Mi/128Mi", ""},
		{"dependencies: [{fallback: {cache: {}}}]", "", "10m/0 32Mi/144Mi", ""},
		{"agent: {resources: {requests: {cpu: 1, memory: 1Gi}, limits: {cpu: 2}}}", "", "1/2 1Gi/1Gi", ""},
		{"agent: {resources: {requests: {cpu: 2}, limits: {cpu: 1, memory: 64Mi}}}", "", "10m/0 32Mi/64Mi", "request 2 exceeds"},
		{"agent: {resources: {limits: {memory: 128m}}}", "", "10m/0 32Mi/128Mi", "cannot run within"},
		{"agent: {resources: {requests: {memory: 999999999999Gi}}}", "", "10m/0 32Mi/128Mi", "a node could have"},
		{"", "default: {cpu: 5m}", "10m/100m 32Mi/128Mi", ""},
		{"", "min: {cpu: 50m, memory: 256Mi}", "50m/0 256Mi/256Mi", ""},
		{"", "default: {cpu: 200m}, maxLimitRequestRatio: {cpu: 3, memory: 3}", "67m/200m 43Mi/128Mi", ""},
		{"agent: {resources: {limits: {memory: 1Gi}}}", "max: {memory: 100Mi}", "10m/0 32Mi/100Mi", "LimitRange"},
	} {
		in := surroundings(c.spec)
		in.LimitRanges = []corev1.LimitRange{*parse[corev1.LimitRange]("spec: {limits: [{type: Container, " + c.limitRange + "}]}")}
		pod := injected(plainPod, in)
		r := agentOf(pod).Resources
		record, _ := RecordOf(pod)
		if got := fmt.Sprintf("%s/%s %s/%s", r.Requests.Cpu(), r.Limits.Cpu(), r.Requests.Memory(), r.Limits.Memory()); got != c.want || (len(record.Skipped) == 0) != (c.warning == "") {
			t.Errorf("%s %s: got %s and %v, want %s", c.spec, c.limitRange, got, record.Skipped, c.want)
		}
		contains(t, fmt.Sprint(record.Skipped), c.warning)
	}
}

func TestEachSettingComesFromTheFirstPolicyThatWritesIt(t *testing.T) {
	s := surroundings(
		"agent: {capture: Transparent, restartWorkloads: true, resources: {limits: {cpu: 1}}}",
		"selector: {matchLabels: {app: a}}, agent: {capture: Proxy, restartWorkloads: false}",
		"selector: {matchLabels: {app: other}}, agent: {resources: {limits: {cpu: 2}}}",
		"selector: {matchExpressions: [{key: app, operator: Nonsense}]}",
	).Settings
	if len(s.Policies) != 2 || s.Capture != v1alpha1.CaptureProxy || s.RestartWorkloads || s.Resources.Limits.CPU != "1" {
		t.Fatalf("got %+v", s)
	}
	if winner, loser := s.Overruled(s.Policies[0]), s.Overruled(s.Policies[1]); len(winner) != 0 || len(loser) != 2 {
		t.Errorf("the winner loses %q and the loser %q", winner, loser)
	}
}

// brokenCache fails in the given way.
type brokenCache struct {
	client.Reader
	fail func() error
}

func (c brokenCache) List(context.Context, client.ObjectList, ...client.ListOption) error {
	return c.fail()
}

func TestTheWebhookAllowsThePodWhateverGoesWrong(t *testing.T) {
	for _, c := range []struct {
		pod, want string
		fail      func() error
	}{
		{`{"spec":1}`, "decode the pod", nil},
		{`{}`, "not started", func() error { return errors.New("not started") }},
		{`{}`, "panic: bug", func() error { panic("bug") }},
	} {
		response := (&Webhook{Cache: brokenCache{fail: c.fail}}).Handle(t.Context(), admission.Request{AdmissionRequest: admissionv1.AdmissionRequest{
			Operation: admissionv1.Create, Kind: metav1.GroupVersionKind{Kind: "Pod"}, Object: runtime.RawExtension{Raw: []byte(c.pod)},
		}})
		if !response.Allowed || len(response.Patches) > 0 {
			t.Errorf("%s: got %+v", c.want, response)
		}
		contains(t, fmt.Sprint(response.Warnings), c.want)
	}
}
