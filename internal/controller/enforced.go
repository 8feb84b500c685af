package controller

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/render"
)

const maxFindings = 8

// reasonOrder ranks what keeps a policy from being enforced, gravest first.
// The condition has the first reason that applies, and a message for each.
var reasonOrder = []string{
	v1alpha1.ReasonInvalidPolicy,
	v1alpha1.ReasonNoDependencies,
	v1alpha1.ReasonInvalidOverride,
	v1alpha1.ReasonOverridden,
	v1alpha1.ReasonCaptureRefused,
	v1alpha1.ReasonPodsNeedRestart,
	v1alpha1.ReasonPodsExcluded,
	v1alpha1.ReasonCaptureFailed,
	v1alpha1.ReasonCaptureBypassed,
	v1alpha1.ReasonAgentUnreachable,
	v1alpha1.ReasonAgentRefused,
	v1alpha1.ReasonTooManyServices,
	v1alpha1.ReasonServiceMissing,
	v1alpha1.ReasonConflict,
	v1alpha1.ReasonAgentOutdated,
	v1alpha1.ReasonDependencyProblem,
	v1alpha1.ReasonCallsGoAround,
	v1alpha1.ReasonRulesInactive,
	v1alpha1.ReasonBalancingInactive,
	v1alpha1.ReasonResourcesSkipped,
	v1alpha1.ReasonNoPods,
	v1alpha1.ReasonObserving,
}

// finding is a warning and the pods that it is true of: none if it is true of
// the policy itself.
type finding struct {
	render.Warning
	firstPod string
	pods     int
}

func (f *finding) String() string {
	switch f.pods {
	case 0:
		return f.Message
	case 1:
		return fmt.Sprintf("pod %s: %s", f.firstPod, f.Message)
	}
	return fmt.Sprintf("pod %s and %d more: %s", f.firstPod, f.pods-1, f.Message)
}

func (o *observation) enforced() verdict {
	if findings := o.findings(); len(findings) > 0 {
		return falseFor(findings)
	}
	enforcing := func(pod podView) bool {
		return o.stateIn(pod) != nil && pod.agent.State.Capture.Status != agentconfig.CaptureStarting
	}
	if !slices.ContainsFunc(o.pods, enforcing) {
		return verdict{metav1.ConditionUnknown, v1alpha1.ReasonAgentsStarting, "no agent has reported yet"}
	}
	return verdict{metav1.ConditionTrue, v1alpha1.ReasonEnforced, "every selected pod enforces the policy" + o.auditGap()}
}

func (o *observation) findings() []*finding {
	var findings []*finding
	for _, warning := range o.policyWarnings() {
		findings = append(findings, &finding{Warning: warning})
	}
	shared := map[render.Warning]*finding{}
	for _, pod := range o.pods {
		for _, warning := range slices.Concat(pod.warnings, o.agentWarnings(pod), o.directCalls(pod)) {
			if shared[warning] == nil {
				shared[warning] = &finding{Warning: warning, firstPod: pod.name}
				findings = append(findings, shared[warning])
			}
			shared[warning].pods++
		}
	}
	return findings
}

// falseFor returns a false condition with the gravest of some findings, which it sorts.
func falseFor(findings []*finding) verdict {
	slices.SortStableFunc(findings, func(a, b *finding) int {
		return cmp.Compare(slices.Index(reasonOrder, a.Reason), slices.Index(reasonOrder, b.Reason))
	})
	var messages []string
	for _, f := range findings[:min(len(findings), maxFindings)] {
		messages = append(messages, f.String())
	}
	if more := len(findings) - maxFindings; more > 0 {
		messages = append(messages, fmt.Sprintf("and %d more", more))
	}
	return verdict{metav1.ConditionFalse, findings[0].Reason, strings.Join(messages, "; ")}
}

// warnings collects render.Warnings.
type warnings []render.Warning

func (w *warnings) add(reason, format string, args ...any) {
	*w = append(*w, render.Warning{Reason: reason, Message: fmt.Sprintf(format, args...)})
}

func (o *observation) policyWarnings() warnings {
	w := warnings(slices.Clone(o.warnings))
	if o.edition == nil {
		w.add(v1alpha1.ReasonInvalidPolicy, "the policy has never been valid: see the Ready condition")
		return w
	}
	if o.fault != nil && o.fault.reason == v1alpha1.ReasonInvalidPolicy {
		w.add(v1alpha1.ReasonInvalidPolicy, "agents run generation %d, the last valid one: see the Ready condition", o.edition.policy.Generation)
	}
	if len(o.pods) == 0 {
		w.add(v1alpha1.ReasonNoPods, "spec.selector matches no running pod")
	}
	if o.edition.policy.Observe {
		w.add(v1alpha1.ReasonObserving, "calls are counted and not changed: set spec.mode to Enforce")
	}
	return w
}

func (o *observation) agentWarnings(pod podView) (w warnings) {
	if pod.agent == nil {
		if pod.injected && !o.now.Before(pod.graceEnds) {
			w.add(v1alpha1.ReasonAgentUnreachable, "the agent is not connected, so edits do not reach it: check its log, and that NetworkPolicy lets it reach the operator")
		}
		return w
	}
	switch capture := pod.agent.State.Capture; capture.Status {
	case agentconfig.CaptureFailed:
		w.add(v1alpha1.ReasonCaptureFailed, "%s", capture.Message)
	case agentconfig.CaptureBypassed:
		w.add(v1alpha1.ReasonCaptureBypassed, "%s", capture.Message)
	}
	if refusal := pod.agent.State.Error; refusal != "" && !o.current(pod) {
		w.add(v1alpha1.ReasonAgentRefused, "%s", refusal)
	}
	if lacking := pod.agent.Lacking[o.policy.Name]; len(lacking) > 0 {
		w.add(v1alpha1.ReasonAgentOutdated, "the agent is too old for %s: restart the pod", strings.ReplaceAll(strings.Join(lacking, ", "), "policies.", ""))
	}
	state := o.stateIn(pod)
	if state == nil {
		return w
	}
	for _, conflict := range state.Conflicts {
		w.add(v1alpha1.ReasonConflict, "%s loses %s to policy %q: name it in one policy only", conflict.Dependency, conflict.Over, conflict.Winner)
	}
	for _, dep := range state.Dependencies {
		if dep.Problem != "" {
			w.add(v1alpha1.ReasonDependencyProblem, "%s: %s", dep.Name, dep.Problem)
		}
		if dep.Enforcement == agentconfig.EnforcementConnections && o.needsRequests(dep.Name) {
			w.add(v1alpha1.ReasonRulesInactive, "%s carries TLS or another protocol, so its request rules are inactive: let the agent originate TLS with tls and localPort, or set protocol to TCP", dep.Name)
		}
	}
	return w
}

func (o *observation) needsRequests(name string) bool {
	deps := o.policy.Spec.Dependencies
	i := slices.IndexFunc(deps, func(dep v1alpha1.Dependency) bool { return string(dep.Name) == name })
	return i >= 0 && render.NeedsRequests(o.policy, &deps[i])
}
