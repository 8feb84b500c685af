package injector

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// cert-injection-webhook#6
func TestAPodThatAsksForWindowsIsLeftAlone(t *testing.T) {
	const (
		windows = "{key: kubernetes.io/os, operator: In, values: [windows]}"
		linux   = "{key: kubernetes.io/os, operator: In, values: [linux]}"
		either  = "{key: kubernetes.io/os, operator: In, values: [linux, windows]}"
		zone    = "{key: zone, operator: In, values: [windows]}"
	)
	required := func(terms ...string) string {
		return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [" +
			strings.Join(terms, "]}, {matchExpressions: [") + "]}]}}}"
	}
	const preferred = "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{preference: {matchExpressions: [" + windows + "]}}]}}"
	for _, c := range []struct {
		spec    string
		windows bool
	}{
		{"os: {name: windows}", true},
		{"nodeSelector: {beta.kubernetes.io/os: windows}", true},
		{"nodeSelector: {node.kubernetes.io/windows-build: 10.0.20348}", true},
		{required(zone + ", " + windows), true},
		{required(linux, windows), true},
		{required(either), true},
		{required("{key: kubernetes.io/os, operator: NotIn, values: [linux]}"), true},
		{required("{key: node.kubernetes.io/windows-build, operator: Exists}"), true},
		{preferred, true},

		{"affinity: {}", false},
		{required(zone), false},
		{required(linux), false},
		{required(either + ", " + linux), false},
		{required("{key: kubernetes.io/os, operator: NotIn, values: [windows]}"), false},
		{required("{key: node.kubernetes.io/windows-build, operator: DoesNotExist}"), false},
		{"os: {name: linux}, " + required(either), false},
		{"nodeSelector: {kubernetes.io/os: linux}, " + preferred, false},
	} {
		pod := "{metadata: {}, spec: {containers: [{name: app}], " + c.spec + "}}"
		if Injected(injected(pod, surroundings(""))) == c.windows {
			t.Errorf("%s: want left alone to be %t", c.spec, c.windows)
		}
		trimmed := &corev1.Pod{}
		trimmed.Annotations, trimmed.Spec = Essentials(parse[corev1.Pod](pod))
		if onWindows(trimmed) != c.windows {
			t.Errorf("%s: it is judged otherwise once trimmed", c.spec)
		}
	}
}
