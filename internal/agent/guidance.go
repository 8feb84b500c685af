package agent

import "github.com/breakwater-dev/breakwater/internal/agentconfig"

// Guide passes the operator's guidance to its dependency, if that runs here.
func (a *Agent) Guide(guidance agentconfig.Guidance) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, policy := range a.policies {
		if policy.name == guidance.Policy {
			policy.discovered.remember(guidance)
		}
		for _, d := range policy.dependencies {
			if d.Spec().Name == guidance.Dependency && d.Subject() == guidance.Subject {
				d.Guide(guidance)
			}
		}
	}
}

// Unguide forgets all guidance.
func (a *Agent) Unguide() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, policy := range a.policies {
		clear(policy.discovered.guidance)
		for _, d := range policy.dependencies {
			d.Unguide()
		}
	}
}
