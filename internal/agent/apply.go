package agent

import (
	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/agent/routing"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// runningPolicy is a policy's part of the document that runs.
type runningPolicy struct {
	name, revision string
	observe        bool
	conflicts      []agentconfig.Conflict
	// dependencies are the named ones, and then those of discovered that have had traffic.
	dependencies []*dependency.Dependency
	discovered   discovered
}

// identity names a dependency in a pod. It keeps its state through an edit that leaves that
// alone, if its target continues. What was learnt of one target says nothing of another.
type identity struct{ policy, name string }

// Apply runs a valid document in place of the last.
func (a *Agent) Apply(doc agentconfig.Document) {
	merged := agentconfig.Merge(doc.Policies)
	a.mu.Lock()
	defer a.mu.Unlock()
	defer a.notify()
	kept := a.closeDropped(merged)

	var (
		named    []*dependency.Dependency
		wakeable []routing.Discovered
	)
	previous := map[string]string{}
	for _, policy := range a.policies {
		previous[policy.name] = policy.revision
	}
	a.policies = nil
	for _, policy := range merged {
		running := a.configure(policy, kept)
		a.policies = append(a.policies, running)
		named = append(named, running.dependencies[:len(policy.Dependencies)]...)
		wakeable = append(wakeable, a.wakeable(running)...)
		if revision, known := previous[policy.Name]; !known || revision != policy.Revision {
			a.log.Info("running a policy", "policy", policy.Name, "revision", policy.Revision, "observe", policy.Observe)
		}
		delete(previous, policy.Name)
	}
	for name := range previous {
		a.log.Info("dropped a policy", "policy", name)
	}

	// Routes come first, so that nothing arrives that has none.
	a.router.Use(routing.NewTable(named, a.locals.assign(named), wakeable...))
	a.locals.listen()
	a.captureTargets()
	a.auditPolicies(merged)
}

// configure starts the policy's named dependencies, and gives those that are kept their new rules.
func (a *Agent) configure(policy agentconfig.Merged, kept map[identity]*dependency.Dependency) runningPolicy {
	running := runningPolicy{
		name: policy.Name, revision: policy.Revision, observe: policy.Observe, conflicts: policy.Conflicts, discovered: a.putAway(policy),
	}
	for spec := range policy.All() {
		d := kept[identity{policy.Name, spec.Name}]
		switch {
		case d != nil:
			d.Configure(*spec, policy.Observe)
		case len(running.dependencies) < len(policy.Dependencies):
			d = dependency.New(a.env, policy.Name, *spec, policy.Observe)
		default:
			continue // discovered, and with no traffic yet
		}
		running.dependencies = append(running.dependencies, d)
	}
	return running
}

// closeDropped closes the dependencies that next lacks, and returns the others.
func (a *Agent) closeDropped(next []agentconfig.Merged) map[identity]*dependency.Dependency {
	wanted := map[identity]*agentconfig.Target{}
	for _, policy := range next {
		for spec := range policy.All() {
			wanted[identity{policy.Name, spec.Name}] = &spec.Target
		}
	}
	kept := map[identity]*dependency.Dependency{}
	for _, policy := range a.policies {
		for _, d := range policy.dependencies {
			id := identity{policy.name, d.Spec().Name}
			if target := wanted[id]; target != nil && target.Continues(d.Spec().Target) {
				kept[id] = d
			} else {
				d.Close()
			}
		}
	}
	return kept
}

// captureTargets tells capture of the targets, and which of them have had no traffic.
func (a *Agent) captureTargets() {
	if a.capturer == nil {
		return
	}
	var targets, dormant []*agentconfig.Target
	for _, policy := range a.policies {
		running := map[string]bool{}
		for _, d := range policy.dependencies {
			running[d.Spec().Name] = true
			if d.Spec().TLS == nil {
				targets = append(targets, &d.Spec().Target)
			}
		}
		for i := range policy.discovered.outlines {
			if o := &policy.discovered.outlines[i]; !running[o.name] {
				dormant = append(dormant, &o.target)
			}
		}
	}
	a.capturer.SetTargets(targets, dormant)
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
