package render

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// DefaultsFor returns those of all that select a namespace with these labels, in order of
// precedence. One whose selector is invalid selects none.
func DefaultsFor(all []v1alpha1.ResilienceDefaults, namespace labels.Set) []*v1alpha1.ResilienceDefaults {
	var selecting []*v1alpha1.ResilienceDefaults
	for i := range all {
		if selects(all[i].Spec.NamespaceSelector, namespace) {
			selecting = append(selecting, &all[i])
		}
	}
	identity := func(d *v1alpha1.ResilienceDefaults) agentconfig.Policy {
		return agentconfig.Policy{Name: d.Name, Created: d.CreationTimestamp.UTC(), CatchAll: selectsAll(d.Spec.NamespaceSelector)}
	}
	slices.SortFunc(selecting, func(a, b *v1alpha1.ResilienceDefaults) int { return agentconfig.Compare(identity(a), identity(b)) })
	return selecting
}

func selectsAll(selector *metav1.LabelSelector) bool {
	return selector == nil || len(selector.MatchLabels)+len(selector.MatchExpressions) == 0
}

func selects(selector *metav1.LabelSelector, set labels.Set) bool {
	if selectsAll(selector) {
		return true
	}
	compiled, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && compiled.Matches(set)
}

// CheckDefaults names each field with a fault that the schema cannot see. Policies inherit
// the other fields.
func CheckDefaults(defaults *v1alpha1.ResilienceDefaults) error {
	r, at := newRenderer(&v1alpha1.ResiliencePolicy{}, Environment{}), field.NewPath("spec")
	r.checkSelector(defaults.Spec.NamespaceSelector, at.Child("namespaceSelector"))
	r.resolve([]Layer{{Written: v1alpha1.Dependency{Rules: defaults.Spec.Defaults}, origin: fromCluster, at: at.Child("defaults")}}, agentconfig.Target{})
	return r.errs.ToAggregate()
}

func (r *renderer) checkSelector(selector *metav1.LabelSelector, at *field.Path) {
	r.errs = append(r.errs, metav1validation.ValidateLabelSelector(selector, metav1validation.LabelSelectorValidationOptions{}, at)...)
}

// AgentSettings takes each setting from the first that writes it: of a pod's policies, of its
// namespace's defaults, and of the built-in values. Both lists are in order of precedence.
func AgentSettings(policies []*v1alpha1.ResiliencePolicy, defaults []*v1alpha1.ResilienceDefaults) (settings v1alpha1.Agent) {
	inherit := func(layer v1alpha1.Agent) {
		settings.Capture = cmp.Or(settings.Capture, layer.Capture)
		settings.Resources = cmp.Or(settings.Resources, layer.Resources)
		settings.RestartWorkloads = cmp.Or(settings.RestartWorkloads, layer.RestartWorkloads)
	}
	for _, policy := range policies {
		inherit(policy.Spec.Agent)
	}
	for _, d := range defaults {
		inherit(d.Spec.Agent)
	}
	inherit(v1alpha1.Agent{Capture: v1alpha1.CaptureTransparent, RestartWorkloads: new(false)})
	return settings
}
