package agentconfig

import (
	"cmp"
	"fmt"
	"slices"
)

// Conflict records that a dependency lost something to another policy.
type Conflict struct {
	Dependency string `json:"dependency"`
	// Over is what both claim: "target pay.shop.svc.cluster.local:80" or
	// "localPort 9001".
	Over   string `json:"over"`
	Winner string `json:"winner"`
}

// Merged is a policy without what it lost to others.
type Merged struct {
	Policy
	Conflicts []Conflict
}

// Compare orders policies by precedence, winner first: a specific selector
// beats an empty one, then the older policy wins, then the first by name.
func Compare(a, b Policy) int {
	if a.CatchAll != b.CatchAll {
		if a.CatchAll {
			return 1
		}
		return -1
	}
	return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespace, b.Namespace))
}

// Merge settles what the policies of one pod both claim, and returns them in
// order of precedence. A dependency that loses its target is dropped; one that
// loses only its localPort keeps the rest. A discovered one loses with no Conflict.
// The argument is not changed.
func Merge(policies []Policy) []Merged {
	merged := make([]Merged, 0, len(policies))
	owners := map[string]string{}
	for _, policy := range slices.SortedFunc(slices.Values(policies), Compare) {
		m := Merged{Policy: policy}
		m.Dependencies = make([]Dependency, 0, len(policy.Dependencies))
		claim := func(dependency string, things ...string) bool {
			for _, thing := range things {
				if winner, taken := owners[thing]; taken {
					m.Conflicts = append(m.Conflicts, Conflict{Dependency: dependency, Over: thing, Winner: winner})
					return false
				}
			}
			for _, thing := range things {
				owners[thing] = policy.Name
			}
			return true
		}
		for _, dep := range policy.Dependencies {
			if !claim(dep.Name, dep.Target.Claims()...) {
				continue
			}
			if dep.LocalPort != 0 && !claim(dep.Name, fmt.Sprint("localPort ", dep.LocalPort)) {
				dep.LocalPort = 0
			}
			m.Dependencies = append(m.Dependencies, dep)
		}
		merged = append(merged, m)
	}
	dropShadowed(merged, owners)
	return merged
}

// dropShadowed takes from each policy the discovered dependencies that give way: to any that
// is named, wildcards and ranges too, and to those of an earlier policy. owners has the claims of the named.
func dropShadowed(merged []Merged, owners map[string]string) {
	var broad []Target
	for _, policy := range merged {
		for i := range policy.Dependencies {
			if target := policy.Dependencies[i].Target; !target.Dialable() {
				broad = append(broad, target)
			}
		}
	}
	discovered := map[string]bool{}
	for i := range merged {
		shadowed := func(dep Dependency) bool {
			return discovered[dep.Target.String()] ||
				slices.ContainsFunc(broad, func(t Target) bool { return t.covers(dep.Target) }) ||
				len(owners) > 0 && slices.ContainsFunc(dep.Target.Claims(), func(claim string) bool { return owners[claim] != "" })
		}
		policy := &merged[i]
		if slices.ContainsFunc(policy.Discovered, shadowed) {
			policy.Discovered = slices.DeleteFunc(slices.Clone(policy.Discovered), shadowed)
		}
		for j := range policy.Discovered {
			discovered[policy.Discovered[j].Target.String()] = true
		}
	}
}
