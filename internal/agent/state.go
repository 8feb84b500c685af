package agent

import (
	"cmp"

	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/agent/metrics"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// Changed fires, coalesced, when State may differ. It has one reader.
func (a *Agent) Changed() <-chan struct{} { return a.changed }

func (a *Agent) notify() {
	select {
	case a.changed <- struct{}{}:
	default:
	}
}

// State returns what the agent reports, in order of the policies' precedence.
func (a *Agent) State() agentconfig.State {
	a.mu.Lock()
	defer a.mu.Unlock()
	state := agentconfig.State{Capture: a.captureState(), Policies: []agentconfig.PolicyState{}}
	if a.refused != nil {
		state.Error = a.refused.Error()
	}
	for _, policy := range a.policies {
		dependencies := make([]agentconfig.DependencyState, len(policy.dependencies))
		for i, d := range policy.dependencies {
			dependencies[i] = a.dependencyState(d)
		}
		state.Policies = append(state.Policies, agentconfig.PolicyState{
			Name: policy.name, Revision: policy.revision, Dependencies: dependencies, Conflicts: policy.conflicts,
		})
	}
	a.addAudit(&state)
	return state
}

func (a *Agent) dependencyState(d *dependency.Dependency) agentconfig.DependencyState {
	state, spec := d.State(), d.Spec()
	portProblem := a.locals.problem(spec.LocalPort)
	onPort := spec.LocalPort != 0 && portProblem == ""
	var captureProblem string
	// An app that has a localPort may well use nothing else.
	if a.capturer != nil && spec.TLS == nil && !onPort {
		captureProblem = a.capturer.Problem(spec.Target)
	}
	state.Problem = cmp.Or(state.Problem, portProblem, captureProblem)

	byCapture := a.captureState().Status == agentconfig.CaptureActive && captureProblem == ""
	byName := spec.TLS == nil && (byCapture || a.proxy != nil)
	if !onPort && !byName && state.Enforcement == agentconfig.EnforcementNoTraffic && a.Ready() == nil {
		state.Enforcement = agentconfig.EnforcementNone
	}
	return state
}

func (a *Agent) captureState() agentconfig.CaptureState {
	switch {
	case a.capturer != nil:
		return a.capturer.State()
	case a.captureErr != nil:
		return agentconfig.CaptureState{Status: agentconfig.CaptureFailed, Message: a.captureErr.Error()}
	}
	return agentconfig.CaptureState{}
}

func (a *Agent) gauges() metrics.Snapshot {
	a.mu.Lock()
	defer a.mu.Unlock()
	snapshot := metrics.Snapshot{Revisions: map[string]string{}, ConfigRefused: a.refused != nil}
	if a.capturer != nil {
		snapshot.LeaseLapses = a.capturer.Lapses()
	}
	for _, policy := range a.policies {
		snapshot.Revisions[policy.name] = policy.revision
		for _, d := range policy.dependencies {
			snapshot.Dependencies = append(snapshot.Dependencies, d.Gauges()...)
		}
	}
	return snapshot
}
