package stream

import (
	"slices"
	"strings"
	"unicode"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// What one agent can make the operator hold, and write into a status.
const (
	maxDependencies = 100 // and as many more as the policy has discovered
	maxNameBytes    = 140 // fits "service.namespace.port"
	maxTextBytes    = 400
	maxWordBytes    = 64
)

var withheldErrors = []string{"bulkhead-full", "circuit-open", "rate-limited", "timeout"}

// bounded returns what is kept of a report: one entry for each of the pod's own
// policies, with short, printable text.
func bounded(state agentconfig.State, policies []*Publication) agentconfig.State {
	out := agentconfig.State{
		Error:   clip(state.Error, maxTextBytes),
		Capture: agentconfig.CaptureState{Status: clip(state.Capture.Status, maxWordBytes), Message: clip(state.Capture.Message, maxTextBytes)},
		Audit:   boundedAudit(state.Audit, policies),
	}
	for _, p := range policies {
		if i := slices.IndexFunc(state.Policies, func(s agentconfig.PolicyState) bool { return s.Name == p.Name }); i >= 0 {
			out.Policies = append(out.Policies, boundedPolicy(state.Policies[i], maxDependencies+p.Discovered))
		}
	}
	return out
}

func boundedPolicy(policy agentconfig.PolicyState, dependencies int) agentconfig.PolicyState {
	out := agentconfig.PolicyState{Name: policy.Name, Revision: clip(policy.Revision, maxWordBytes)}
	for _, dep := range policy.Dependencies[:min(len(policy.Dependencies), dependencies)] {
		kept := agentconfig.DependencyState{
			Name:        clip(dep.Name, maxNameBytes),
			Breaker:     clip(dep.Breaker, maxWordBytes),
			Reason:      clip(dep.Reason, maxTextBytes),
			Enforcement: clip(dep.Enforcement, maxWordBytes),
			Problem:     clip(dep.Problem, maxTextBytes),
			Fleet:       dep.Fleet,
			ByFleet:     dep.ByFleet,
		}
		for _, part := range dep.Breakers[:min(len(dep.Breakers), agentconfig.MaxBreakers)] {
			kept.Breakers = append(kept.Breakers, agentconfig.PartState{
				Operation: clip(part.Operation, maxTextBytes),
				Address:   clip(part.Address, maxTextBytes),
				Breaker:   clip(part.Breaker, maxWordBytes),
				Reason:    clip(part.Reason, maxTextBytes),
			})
		}
		for _, name := range withheldErrors {
			if slices.Contains(dep.WouldHave, name) {
				kept.WouldHave = append(kept.WouldHave, name)
			}
		}
		out.Dependencies = append(out.Dependencies, kept)
	}
	for _, conflict := range policy.Conflicts[:min(len(policy.Conflicts), maxDependencies)] {
		out.Conflicts = append(out.Conflicts, agentconfig.Conflict{
			Dependency: clip(conflict.Dependency, maxNameBytes),
			Over:       clip(conflict.Over, maxTextBytes),
			Winner:     clip(conflict.Winner, maxTextBytes),
		})
	}
	return out
}

// clip returns one printable line that shares no memory with a longer text.
func clip[T ~string](text T, limit int) T {
	if len(text) > limit {
		text = T(strings.ToValidUTF8(string(text[:limit]), "") + "…")
	}
	return T(strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, string(text)))
}
