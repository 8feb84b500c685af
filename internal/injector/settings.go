// Package injector adds the agent to pods. The mutation is a pure function; the
// webhook gathers its inputs, and refuses only a pod that requires the agent and lacks it.
package injector

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/render"
)

// Settings are what the policies of one pod together ask of its agent.
type Settings struct {
	// Policies are in order of precedence.
	Policies         []*v1alpha1.ResiliencePolicy
	Capture          v1alpha1.Capture
	Resources        v1alpha1.Resources
	RestartWorkloads bool
	// Secrets are sorted and distinct.
	Secrets []render.SecretFile
}

// SettingsFor combines those of a namespace's policies that select a pod.
func SettingsFor(policies []v1alpha1.ResiliencePolicy, podLabels labels.Set) Settings {
	var selecting []*v1alpha1.ResiliencePolicy
	for i := range policies {
		if selects(&policies[i].Spec.Selector, podLabels) {
			selecting = append(selecting, &policies[i])
		}
	}
	return Combine(selecting)
}

func selects(selector *metav1.LabelSelector, podLabels labels.Set) bool {
	// Compiling validates, which is dear: rule most selectors out first.
	for key, value := range selector.MatchLabels {
		if podLabels[key] != value {
			return false
		}
	}
	compiled, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && compiled.Matches(podLabels)
}

// Combine takes each setting from the first policy, by precedence, that writes it.
func Combine(policies []*v1alpha1.ResiliencePolicy) Settings {
	s := Settings{Policies: slices.SortedFunc(slices.Values(policies), func(a, b *v1alpha1.ResiliencePolicy) int {
		return agentconfig.Compare(render.Identity(a), render.Identity(b))
	})}
	for _, policy := range s.Policies {
		s.Secrets = append(s.Secrets, render.SecretFiles(policy)...)
	}
	slices.SortFunc(s.Secrets, func(a, b render.SecretFile) int { return cmp.Compare(a.Path(), b.Path()) })
	s.Secrets = slices.Compact(s.Secrets)
	return s.WithDefaults(nil)
}

// WithDefaults returns the settings in a namespace that has these defaults, in
// order of precedence. They supply what no policy writes.
func (s Settings) WithDefaults(defaults []*v1alpha1.ResilienceDefaults) Settings {
	agent := render.AgentSettings(s.Policies, defaults)
	s.Capture = agent.Capture
	s.Resources = agent.Resources
	s.RestartWorkloads = *agent.RestartWorkloads
	return s
}

// DefaultsIn returns the ResilienceDefaults that select the namespace, for
// WithDefaults. They belong to the cache, so callers must not change them.
func DefaultsIn(ctx context.Context, cache client.Reader, namespace *corev1.Namespace) ([]*v1alpha1.ResilienceDefaults, error) {
	var all v1alpha1.ResilienceDefaultsList
	if err := cache.List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list ResilienceDefaults: %w", err)
	}
	return render.DefaultsFor(all.Items, namespace.Labels), nil
}

// Overruled describes each setting that the policy writes and loses.
func (s Settings) Overruled(policy *v1alpha1.ResiliencePolicy) []string {
	return slices.Concat(
		overruled(s, policy, "capture", func(a v1alpha1.Agent) v1alpha1.Capture { return a.Capture }),
		overruled(s, policy, "resources", func(a v1alpha1.Agent) v1alpha1.Resources { return a.Resources }),
		overruled(s, policy, "restartWorkloads", func(a v1alpha1.Agent) string {
			if a.RestartWorkloads == nil {
				return ""
			}
			return fmt.Sprint(*a.RestartWorkloads)
		}),
	)
}

func overruled[T comparable](s Settings, policy *v1alpha1.ResiliencePolicy, name string, get func(v1alpha1.Agent) T) []string {
	var unset T
	own := get(policy.Spec.Agent)
	first := slices.IndexFunc(s.Policies, func(p *v1alpha1.ResiliencePolicy) bool { return get(p.Spec.Agent) != unset })
	if own == unset || first < 0 || get(s.Policies[first].Spec.Agent) == own {
		return nil
	}
	return []string{fmt.Sprintf("agent.%s is overruled by policy %q: make them agree, or narrow a selector", name, s.Policies[first].Name)}
}
