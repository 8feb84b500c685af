package render

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// BuiltInLayer is the name of the first layer.
const BuiltInLayer = "built-in"

// Layer is one step of inheritance. Later layers override earlier ones field by field, so a
// value comes from the last layer that writes it.
type Layer struct {
	// Name is such as "ResilienceDefaults org", "defaults", "ServicePolicy billing/ledger",
	// "tier Critical", "dependency" or "route quote".
	Name string
	// Written holds the rules and fallbacks that the layer sets.
	Written v1alpha1.Dependency
	// Result is the dependency as it would be if this layer were the last. The layer of a
	// route gives it that route and no other. Only Layers sets it.
	Result agentconfig.Dependency

	origin origin
	// at is where the policy writes the layer. It is nil if another object does.
	at *field.Path
}

// Preset reports whether the layer is a tier or a profile.
func (l *Layer) Preset() bool { return l.origin == fromPreset }

// Inherited reports whether a ServicePolicy or a ResilienceDefaults writes the layer.
func (l *Layer) Inherited() bool { return l.at == nil && l.origin != fromBuiltIn }

// stack lists a dependency's layers from the built-in values up. It alone knows their order.
func (r *renderer) stack(dep *v1alpha1.Dependency, at *field.Path) []Layer {
	layers := []Layer{{Name: BuiltInLayer}}
	add := func(name string, from origin, at *field.Path, written v1alpha1.Dependency) {
		layers = append(layers, Layer{Name: name, Written: written, origin: from, at: at})
	}
	for _, defaults := range slices.Backward(r.defaults) {
		add(v1alpha1.DefaultsKind+" "+defaults.Name, fromCluster, nil, v1alpha1.Dependency{Rules: defaults.Spec.Defaults})
	}
	add("defaults", fromDefaults, field.NewPath("spec", "defaults"), v1alpha1.Dependency{Rules: r.policy.Spec.Defaults})
	if owner := r.owner(dep); owner != nil {
		add(ownerLayer(owner), fromDefaults, nil, v1alpha1.Dependency{Rules: owner.Spec.Rules, RateLimit: owner.Spec.RateLimit})
	}
	if dep.Tier != "" {
		add("tier "+string(dep.Tier), fromPreset, at.Child("tier"), v1alpha1.Dependency{Rules: tiers[dep.Tier]})
	}
	if dep.Profile != "" {
		add("profile "+string(dep.Profile), fromPreset, at.Child("profile"), v1alpha1.Dependency{Rules: v1alpha1.Rules{Timeouts: profiles[dep.Profile]}})
	}
	own := *dep
	own.Routes = nil
	add("dependency", fromDependency, at, own)
	return layers
}

// resolve lays the layers over the built-in values.
func (r *renderer) resolve(layers []Layer, primary agentconfig.Target) settings {
	s := builtIn()
	for i := range layers {
		r.apply(&s, &layers[i], primary)
	}
	return s
}

func (r *renderer) apply(s *settings, layer *Layer, primary agentconfig.Target) {
	written, at := &layer.Written, layer.at
	if at == nil {
		// Another object's faults stall only that object. Its valid values still apply.
		defer func(own field.ErrorList) { r.errs = own }(r.errs)
	}
	r.applyRules(s, written.Rules, layer.origin, at)
	r.applyRateLimit(&s.rateLimit, written.RateLimit, at.Child("rateLimit"))
	r.applyHedge(&s.hedge, written.Hedge, at.Child("hedge"))
	r.applyFault(&s.fault, written.Fault, at.Child("fault"))
	r.applyFallback(&s.fallback, written.Fallback, primary, at.Child("fallback"))
}

// Layers renders a dependency of a valid policy once for each layer that it has, from the
// built-in values up to the route. The route is nil, or one of Routes.
func Layers(policy *v1alpha1.ResiliencePolicy, dep *v1alpha1.Dependency, route *v1alpha1.Route, env Environment) []Layer {
	r, at := newRenderer(policy, env), field.NewPath("spec")
	layers := r.stack(dep, at)
	for i := range layers {
		shown := dep
		if i < len(layers)-1 {
			shown = &v1alpha1.Dependency{Name: dep.Name, Destination: dep.Destination, Port: dep.Port, Ports: dep.Ports, Protocol: dep.Protocol}
		}
		layers[i].Result = r.assemble(shown, layers[:i+1], nil, at)
	}
	for _, candidate := range r.routes(dep, at) {
		if route != nil && candidate.Name == route.Name {
			layer := candidate.layer()
			layer.Result = r.assemble(dep, layers, []Route{candidate}, at)
			return append(layers, layer)
		}
	}
	return layers
}

// GRPCCode returns the name of a status that a rendered policy holds as a number.
func GRPCCode(number int) v1alpha1.GRPCCode {
	if number < 0 || number >= len(grpcCodes) {
		return v1alpha1.GRPCCode(fmt.Sprint(number))
	}
	return grpcCodes[number]
}

// HasFallback reports whether a dependency or any of its routes has a fallback.
func HasFallback(dep *v1alpha1.Dependency) bool {
	return slices.ContainsFunc(dep.Fallbacks(), func(f v1alpha1.Fallback) bool { return f != v1alpha1.Fallback{} })
}
