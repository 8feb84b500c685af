package agent

import (
	"slices"

	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/agent/routing"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// discovered are a policy's dependencies from allServices. A pod calls few of them, so each is
// only an outline until its first call wakes it. The archive has the rest, at the same index.
type discovered struct {
	outlines []outline
	archive  agentconfig.Archive
}

// outline is what it takes to capture and recognise a dependency's calls.
type outline struct {
	name   string
	target agentconfig.Target
}

func (a *Agent) putAway(policy agentconfig.Merged) discovered {
	if len(policy.Discovered) == 0 {
		return discovered{}
	}
	archive, err := agentconfig.NewArchive(policy.Discovered)
	if err != nil {
		a.log.Error("cannot keep the rules of allServices", "policy", policy.Name, "error", err)
		return discovered{}
	}
	outlines := make([]outline, len(policy.Discovered))
	for i := range outlines {
		outlines[i] = outline{policy.Discovered[i].Name, policy.Discovered[i].Target}
	}
	return discovered{outlines, archive}
}

// wakeable returns the policy's discovered dependencies, for a routing table.
func (a *Agent) wakeable(policy runningPolicy) []routing.Discovered {
	name, all := policy.name, make([]routing.Discovered, len(policy.discovered.outlines))
	for i := range all {
		o := &policy.discovered.outlines[i]
		all[i] = routing.Discovered{Target: &o.target, Wake: func() *dependency.Dependency { return a.wake(name, o) }}
	}
	return all
}

// wake starts a discovered dependency, unless it runs. The outline may be from an earlier
// document: the result is nil if the one that runs now has dropped it.
func (a *Agent) wake(policyName string, asked *outline) *dependency.Dependency {
	a.mu.Lock()
	defer a.mu.Unlock()
	p := slices.IndexFunc(a.policies, func(p runningPolicy) bool { return p.name == policyName })
	if p < 0 {
		return nil
	}
	policy := &a.policies[p]
	i := slices.IndexFunc(policy.discovered.outlines, func(o outline) bool { return o.name == asked.name && o.target.Continues(asked.target) })
	if i < 0 {
		return nil
	}
	for _, d := range policy.dependencies {
		if d.Spec().Name == asked.name {
			return d
		}
	}
	spec, err := policy.discovered.archive.At(i)
	if err != nil {
		a.log.Error("cannot read the rules of a dependency", "policy", policyName, "dependency", asked.name, "error", err)
		return nil
	}
	d := dependency.New(a.env, policy.name, spec, policy.observe)
	policy.dependencies = append(policy.dependencies, d)
	if spec.Target.Resolve != "" {
		a.captureTargets() // which now follows its name closely
	}
	return d
}
