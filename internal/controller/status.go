package controller

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/render"
)

// observation is all that a status follows from.
type observation struct {
	policy *v1alpha1.ResiliencePolicy
	now    time.Time
	// edition is what agents are given, or nil if the policy was never valid.
	edition  *edition
	warnings []render.Warning
	// overrideEndsIn is how soon an override of the policy or of an owner ends, or zero.
	overrideEndsIn time.Duration
	// fault is nil if this generation was delivered.
	fault *fault
	pods  []podView
	// unprotected is what the pods use with no rule.
	unprotected []v1alpha1.UnprotectedTarget
}

// status is a pure function of the observation, which includes the last status.
func (o *observation) status() v1alpha1.ResiliencePolicyStatus {
	counts := o.countPods()
	status := v1alpha1.ResiliencePolicyStatus{
		ObservedGeneration: o.policy.Generation,
		Conditions:         slices.Clone(o.policy.Status.Conditions),
		Agents:             fmt.Sprintf("%d/%d", counts.Connected, counts.Selected),
		Pods:               &counts,
		Dependencies:       o.dependencies(),
		Unprotected:        o.unprotected,
	}
	if o.edition != nil {
		status.Revision = o.edition.policy.Revision
	}
	status.Open = openList(status.Dependencies)

	conditions := conditions{list: &status.Conditions, generation: o.policy.Generation, now: o.now}
	conditions.setReady(o.unready(counts), v1alpha1.ReasonDelivered, "every connected agent runs revision "+status.Revision)
	conditions.set(v1alpha1.ConditionEnforced, o.enforced())
	conditions.set(v1alpha1.ConditionDegraded, degraded(status.Dependencies, counts))
	return status
}

func (o *observation) countPods() (counts v1alpha1.PodCounts) {
	for _, pod := range o.pods {
		counts.Selected++
		if pod.injected {
			counts.Injected++
		}
		if pod.agent != nil {
			counts.Connected++
		}
		if o.current(pod) {
			counts.Current++
		}
	}
	return counts
}

// stateIn returns what the pod's agent says of this policy, or nil.
func (o *observation) stateIn(pod podView) *agentconfig.PolicyState {
	if pod.agent == nil {
		return nil
	}
	policies := pod.agent.State.Policies
	if i := slices.IndexFunc(policies, func(p agentconfig.PolicyState) bool { return p.Name == o.policy.Name }); i >= 0 {
		return &policies[i]
	}
	return nil
}

func (o *observation) current(pod podView) bool {
	state := o.stateIn(pod)
	return state != nil && state.Revision == o.edition.policy.Revision
}

// unready returns nil if the policy is Ready.
func (o *observation) unready(counts v1alpha1.PodCounts) *fault {
	if o.fault != nil {
		return o.fault
	}
	for _, pod := range o.pods {
		if pod.agent != nil && pod.agent.State.Error != "" && !o.current(pod) {
			return &fault{v1alpha1.ReasonAgentRefused, fmt.Sprintf("the agent of pod %s keeps its last good policies: %s", pod.name, pod.agent.State.Error), true}
		}
	}
	if counts.Current < counts.Connected {
		return &fault{v1alpha1.ReasonRollingOut, fmt.Sprintf("%d of %d connected agents run revision %s", counts.Current, counts.Connected, o.edition.policy.Revision), false}
	}
	return nil
}

// nextChange returns how soon time alone could change the status, or zero.
func (o *observation) nextChange() (wait time.Duration) {
	if o.fault != nil && o.fault.reason == v1alpha1.ReasonConfigMapConflict {
		wait = recheckInterval
	}
	for _, pod := range o.pods {
		if pod.injected && pod.agent == nil {
			wait = soonest(wait, pod.graceEnds.Sub(o.now))
		}
	}
	return soonest(wait, o.overrideEndsIn)
}

func truncate(text string, limit int) string {
	const ellipsis = "…"
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}
