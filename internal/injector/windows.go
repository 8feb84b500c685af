package injector

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// osLabels give a node's operating system. The kubelet still sets the older one.
var osLabels = []string{corev1.LabelOSStable, "beta.kubernetes.io/os"}

// onWindows reports whether the pod asks for a Windows node, also as one choice
// of several: there the agent's image would keep it from starting. By now the API
// server has copied a RuntimeClass's nodeSelector into the pod.
func onWindows(pod *corev1.Pod) bool {
	if pod.Spec.OS != nil {
		return pod.Spec.OS.Name == corev1.Windows
	}
	var selector []corev1.NodeSelectorRequirement
	for key, value := range pod.Spec.NodeSelector {
		selector = append(selector, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}})
	}
	affinity := &corev1.NodeAffinity{}
	if pod.Spec.Affinity != nil && pod.Spec.Affinity.NodeAffinity != nil {
		affinity = pod.Spec.Affinity.NodeAffinity
	}
	prefers := slices.ContainsFunc(affinity.PreferredDuringSchedulingIgnoredDuringExecution, func(term corev1.PreferredSchedulingTerm) bool {
		return slices.ContainsFunc(term.Preference.MatchExpressions, asksForWindows)
	})
	// A node must meet the selector, and all of any one term.
	terms := []corev1.NodeSelectorTerm{{}}
	if required := affinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		terms = required.NodeSelectorTerms
	}
	return slices.ContainsFunc(terms, func(term corev1.NodeSelectorTerm) bool {
		all := slices.Concat(selector, term.MatchExpressions)
		return (prefers || slices.ContainsFunc(all, asksForWindows)) && !slices.ContainsFunc(all, excludesWindows)
	})
}

func asksForWindows(r corev1.NodeSelectorRequirement) bool {
	if r.Key == corev1.LabelWindowsBuild {
		return r.Operator == corev1.NodeSelectorOpIn || r.Operator == corev1.NodeSelectorOpExists
	}
	return slices.Contains(osLabels, r.Key) && (r.Operator == corev1.NodeSelectorOpIn && slices.Contains(r.Values, string(corev1.Windows)) ||
		r.Operator == corev1.NodeSelectorOpNotIn && slices.Contains(r.Values, string(corev1.Linux)))
}

func excludesWindows(r corev1.NodeSelectorRequirement) bool {
	named := slices.Contains(r.Values, string(corev1.Windows))
	return slices.Contains(osLabels, r.Key) && (r.Operator == corev1.NodeSelectorOpIn && !named || r.Operator == corev1.NodeSelectorOpNotIn && named)
}
