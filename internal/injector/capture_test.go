package injector

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
)

const restrictedLevel = "pod-security.kubernetes.io/enforce: restricted"

func inNamespace(labels, spec string) Surroundings {
	in := surroundings(spec)
	in.Namespace = parse[corev1.Namespace]("metadata: {name: shop, labels: {" + labels + "}}")
	return in
}

func TestTheNamespaceDecidesWhoLoadsTheRules(t *testing.T) {
	for _, c := range []struct {
		labels, spec        string
		initContainer, node bool
	}{
		{"", "", true, false},
		{"pod-security.kubernetes.io/enforce: privileged", "", true, false},
		{"pod-security.kubernetes.io/enforce: baseline", "", false, true},
		{restrictedLevel, "", false, true},
		{"breakwater.dev/installer: node", "", false, true},
		{restrictedLevel, "agent: {capture: Proxy}", false, false},
	} {
		in := inNamespace(c.labels, c.spec)
		pod := injected(plainPod, in)
		_, node := ForNodeInstaller(pod)
		initContainer := indexOf(pod.Spec.InitContainers, CaptureContainer) >= 0
		if initContainer != c.initContainer || node != c.node || in.Settings.Lacks(pod) != "" {
			t.Errorf("%+v: init container %t, node installer %t, lacks %q", c, initContainer, node, in.Settings.Lacks(pod))
		}
	}
}

func TestAnUnknownModeIsNotTakenForAnother(t *testing.T) {
	_, mutation := inject(plainPod, surroundings("agent: {capture: Future}"))
	if len(mutation.Patch) > 0 {
		t.Errorf("the pod gets %v", mutation.Patch)
	}
	contains(t, fmt.Sprint(mutation.Warnings), v1alpha1.ReasonCaptureRefused, "Future")
}

func TestTheNodeInstallerLearnsOfASidecarThatALaterWebhookAdds(t *testing.T) {
	in := inNamespace(restrictedLevel, "")
	pod := injected(plainPod, in)
	pod.Spec.Containers = append(pod.Spec.Containers, *parse[corev1.Container]("{name: linkerd-proxy, securityContext: {runAsUser: 61500}}"))
	uids, _ := ForNodeInstaller(injected(string(must(json.Marshal(pod))), in))
	if uids.Agent != 61501 || !slices.Equal(uids.Exempt, []uint32{61500}) {
		t.Errorf("got %+v", uids)
	}
}

func TestTheNodeInstallerRefusesWhatTheWebhookWouldNotWrite(t *testing.T) {
	uid := func(uid int64) func(*corev1.Pod) {
		return func(p *corev1.Pod) { p.Spec.InitContainers[0].SecurityContext.RunAsUser = &uid }
	}
	for name, change := range map[string]func(*corev1.Pod){
		"no record":           func(p *corev1.Pod) { p.Annotations = nil },
		"a damaged record":    func(p *corev1.Pod) { p.Annotations[recordAnnotation] = "{" },
		"a record alone":      func(p *corev1.Pod) { p.Spec.InitContainers = nil },
		"the node's network":  func(p *corev1.Pod) { p.Spec.HostNetwork = true },
		"no security context": func(p *corev1.Pod) { p.Spec.InitContainers[0].SecurityContext = nil },
		"root":                uid(0),
		"a UID that wraps":    uid(1 << 32),
		"a negative UID":      uid(-1),
		"a record added to a pod of another mode": func(p *corev1.Pod) { p.Spec = injected(plainPod, surroundings("")).Spec },
	} {
		pod := injected(plainPod, inNamespace(restrictedLevel, ""))
		change(pod)
		if uids, wanted := ForNodeInstaller(pod); wanted {
			t.Errorf("%s: got %+v", name, uids)
		}
	}
}

func TestDefaultsSupplyWhatNoPolicyWrites(t *testing.T) {
	defaults := []*v1alpha1.ResilienceDefaults{parse[v1alpha1.ResilienceDefaults](
		"spec: {agent: {capture: Proxy, restartWorkloads: true, resources: {limits: {cpu: 2}}}}")}
	s := surroundings("agent: {resources: {limits: {cpu: 1}}}").Settings.WithDefaults(defaults)
	if s.Capture != v1alpha1.CaptureProxy || !s.RestartWorkloads || s.Resources.Limits.CPU != "1" {
		t.Errorf("got %+v", s)
	}
}

func TestTheAgentsUIDIsInTheRangeThatOpenShiftAdmits(t *testing.T) {
	for uids, want := range map[string]uint32{
		"1000680000/10000":      1000680001,
		"1000680000-1000689999": 1000680001,
		"999/10":                1001, // the app has 1000
		"":                      61500,
		"-5/10":                 61500,
		"99999999999/10":        61500,
	} {
		in := inNamespace(restrictedLevel, "")
		in.Namespace.Annotations = map[string]string{UIDRangeAnnotation: uids}
		first := injected("{metadata: {name: a}, spec: {securityContext: {runAsUser: 1000}, containers: [{name: app}]}}", in)
		for _, pod := range []*corev1.Pod{first, injected(string(must(json.Marshal(first))), in)} {
			if got, _ := ForNodeInstaller(pod); got.Agent != want {
				t.Errorf("%q: got %d, want %d", uids, got.Agent, want)
			}
		}
	}
}
