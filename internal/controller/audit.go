package controller

import (
	"cmp"
	"fmt"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// directCures gives cause and cure of calls that go around the agent.
var directCures = map[agentconfig.DirectCause]string{
	agentconfig.DirectOpenedEarlier:    "on connections that were opened before it captured their address: run `kubectl rollout restart` on the workload, or have the app reconnect",
	agentconfig.DirectNotCaptured:      "since capture does not work: fix that, or point the app at a localPort",
	agentconfig.DirectIgnoresProxy:     "since their client does not use HTTP_PROXY: point it at a localPort, or set spec.agent.capture to Transparent",
	agentconfig.DirectIgnoresLocalPort: "since tls applies only on the localPort: point the app at that",
}

// directCalls warns of the policy's dependencies that the pod reaches without its agent.
func (o *observation) directCalls(pod podView) (w warnings) {
	if pod.agent == nil || pod.agent.State.Audit == nil {
		return nil
	}
	for _, calls := range pod.agent.State.Audit.Direct {
		if calls.Policy == o.policy.Name {
			w.add(v1alpha1.ReasonCallsGoAround, "calls to %s go around the agent, %s", calls.Dependency, cmp.Or(directCures[calls.Cause], "for a cause that its log gives"))
		}
	}
	return w
}

// auditGap ends the message of a true Enforced condition. It is empty unless some agents could
// not tell if calls went around them. They enforce all the same, so an upgrade fails no check.
func (o *observation) auditGap() string {
	gap := finding{}
	for _, pod := range o.pods {
		if pod.agent == nil {
			continue
		}
		cause := "the agent is too old to audit: restart the pod"
		if audit := pod.agent.State.Audit; audit != nil {
			cause = audit.Problem
		}
		if cause != "" {
			gap.firstPod = cmp.Or(gap.firstPod, pod.name)
			gap.Message = cmp.Or(gap.Message, cause)
			gap.pods++
		}
	}
	if gap.pods == 0 {
		return ""
	}
	return fmt.Sprintf(", but calls that go around the agent would not be noticed in %s", &gap)
}
