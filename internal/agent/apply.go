package agent

import (
	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/agent/routing"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// runningPolicy is a policy's part of the document that runs.
type runningPolicy struct {
	name, revision string
	conflicts      []agentconfig.Conflict
	dependencies   []*dependency.Dependency
}

// identity is what an edit must leave alone for a dependency to keep its state.
// What was learnt of one target says nothing of another.
type identity struct{ policy, name, target string }

// Apply runs a valid document in place of the last.
func (a *Agent) Apply(doc agentconfig.Document) {
	a.mu.Lock()
	defer a.mu.Unlock()
	defer a.notify()
	merged := agentconfig.Merge(doc.Policies)
	kept := a.closeDropped(merged)

	var (
		all     []*dependency.Dependency
		targets []agentconfig.Target
	)
	previous := map[string]string{}
	for _, policy := range a.policies {
		previous[policy.name] = policy.revision
	}
	a.policies = nil
	for _, policy := range merged {
		running := runningPolicy{name: policy.Name, revision: policy.Revision, conflicts: policy.Conflicts}
		for _, spec := range policy.Dependencies {
			d := kept[identity{policy.Name, spec.Name, spec.Target.String()}]
			if d == nil {
				d = dependency.New(a.env, policy.Name, spec, policy.Observe)
			} else {
				d.Configure(spec, policy.Observe)
			}
			running.dependencies = append(running.dependencies, d)
			if spec.TLS == nil {
				targets = append(targets, spec.Target)
			}
		}
		a.policies, all = append(a.policies, running), append(all, running.dependencies...)
		if revision, known := previous[policy.Name]; !known || revision != policy.Revision {
			a.log.Info("running a policy", "policy", policy.Name, "revision", policy.Revision, "observe", policy.Observe)
		}
		delete(previous, policy.Name)
	}
	for name := range previous {
		a.log.Info("dropped a policy", "policy", name)
	}

	// Routes come first, so that nothing arrives that has none.
	a.router.Use(routing.NewTable(all, a.locals.assign(all)))
	a.locals.listen()
	a.auditPolicies(merged)
	if a.capturer != nil {
		a.capturer.SetTargets(targets)
	}
}

// closeDropped closes the dependencies that next lacks, and returns the others.
func (a *Agent) closeDropped(next []agentconfig.Merged) map[identity]*dependency.Dependency {
	kept := map[identity]*dependency.Dependency{}
	for _, policy := range next {
		for _, spec := range policy.Dependencies {
			kept[identity{policy.Name, spec.Name, spec.Target.String()}] = nil
		}
	}
	for _, policy := range a.policies {
		for _, d := range policy.dependencies {
			id := identity{policy.name, d.Spec().Name, d.Spec().Target.String()}
			if _, wanted := kept[id]; wanted {
				kept[id] = d
			} else {
				d.Close()
			}
		}
	}
	return kept
}

// Refuse records why the newest document does not run. Nil clears that.
func (a *Agent) Refuse(err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err != nil && (a.refused == nil || a.refused.Error() != err.Error()) {
		a.log.Error("refused a document; the last good one runs", "error", err)
	}
	a.refused = err
	a.notify()
}
