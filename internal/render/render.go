// Package render turns a ResiliencePolicy into the document that agents run.
// Inheritance, tiers, profiles and built-in values are resolved here and
// nowhere else. Rendering is a pure function of its arguments.
package render

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// DefaultClusterDomain ends the names of Services in most clusters.
const DefaultClusterDomain = "cluster.local"

// maxRenderedBytes leaves room for metadata within a ConfigMap's 1 MiB.
const maxRenderedBytes = 1000 << 10

var errTooLarge = errors.New("split it")

// Environment is what a policy is rendered against.
type Environment struct {
	// Services holds those of ServiceNames that exist, and all those of
	// AllServicesNamespaces. A named one that is missing is still matched by name.
	Services map[types.NamespacedName]*corev1.Service
	// ServicePolicy, unless nil, returns that of a Service, or nil.
	ServicePolicy func(types.NamespacedName) *v1alpha1.ServicePolicy
	// Defaults are all the cluster's, and NamespaceLabels those of the policy's namespace.
	Defaults        []v1alpha1.ResilienceDefaults
	NamespaceLabels labels.Set
	// OperatorService is left out of allServices.
	OperatorService types.NamespacedName
	// ClusterDomain is DefaultClusterDomain when empty.
	ClusterDomain string
	// SecretsDir is agentconfig.SecretsDir when empty.
	SecretsDir string
	// Now decides which overrides have expired.
	Now time.Time
}

// Result is a rendered policy.
type Result struct {
	Policy agentconfig.Policy
	// Warnings name what will not be enforced as it was written.
	Warnings []Warning
}

// Warning gives the cause and cure of something that will not be enforced.
type Warning struct {
	// Reason is one of the Enforced condition's.
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// renderer gathers every fault of a policy, so that its author sees them at once.
type renderer struct {
	Environment
	policy      *v1alpha1.ResiliencePolicy
	defaults    []*v1alpha1.ResilienceDefaults // that select its namespace
	errs        field.ErrorList
	warnings    []Warning
	staticBytes int
}

func newRenderer(policy *v1alpha1.ResiliencePolicy, env Environment) *renderer {
	env.ClusterDomain = canonicalName(cmp.Or(env.ClusterDomain, DefaultClusterDomain))
	env.SecretsDir = cmp.Or(env.SecretsDir, agentconfig.SecretsDir)
	if env.ServicePolicy == nil {
		env.ServicePolicy = func(types.NamespacedName) *v1alpha1.ServicePolicy { return nil }
	}
	return &renderer{Environment: env, policy: policy, defaults: DefaultsFor(env.Defaults, env.NamespaceLabels)}
}

// Policy renders a policy that the CRD's schema admits. The error names each
// field with a fault that the schema cannot see.
func Policy(policy *v1alpha1.ResiliencePolicy, env Environment) (Result, error) {
	r, spec := newRenderer(policy, env), field.NewPath("spec")
	r.checkSelector(&policy.Spec.Selector, spec.Child("selector"))
	// The defaults are checked even if no dependency inherits them.
	r.resolve(r.stack(&v1alpha1.Dependency{}, spec), agentconfig.Target{})

	out := Identity(policy)
	out.Generation = policy.Generation
	out.Observe = policy.Spec.Mode == v1alpha1.ModeObserve
	out.Dependencies = make([]agentconfig.Dependency, 0, len(policy.Spec.Dependencies))
	for i := range policy.Spec.Dependencies {
		dep := r.dependency(&policy.Spec.Dependencies[i], spec.Child("dependencies").Index(i))
		if dep.Target.Port != 0 { // or else all its ports have names that its Service lacks
			out.Dependencies = append(out.Dependencies, dep)
		}
	}
	r.checkDistinct(out.Dependencies, spec.Child("dependencies"))
	r.checkStreams(out.Dependencies, spec.Child("dependencies"))
	r.checkTotals(spec.Child("dependencies"))
	if all := policy.Spec.AllServices; all != nil {
		r.checkSelector(all.Selector, spec.Child("allServices", "selector"))
		for _, dep := range r.discover(out.Dependencies) {
			out.Discovered = append(out.Discovered, r.dependency(&dep, spec.Child("allServices")))
		}
	}
	if len(r.errs) > 0 {
		return Result{}, r.errs.ToAggregate() // which leaves out repeats
	}
	if len(policy.Spec.Dependencies) == 0 && policy.Spec.AllServices == nil {
		r.warn(v1alpha1.ReasonNoDependencies, "the policy protects no call, since defaults apply only to its own dependencies: add dependencies, or allServices: {}")
	}
	return r.finish(out)
}

// Reissue returns an earlier rendering of a policy with the overrides that hold now, so
// that the incident switch works while the spec is invalid.
func Reissue(earlier agentconfig.Policy, policy *v1alpha1.ResiliencePolicy, env Environment) (Result, error) {
	earlier.Dependencies, earlier.Discovered = slices.Clone(earlier.Dependencies), slices.Clone(earlier.Discovered)
	return newRenderer(policy, env).finish(earlier)
}

// finish leaves out discovered dependencies until the rest fit, since others' Services and
// rules must not stall the policy.
func (r *renderer) finish(out agentconfig.Policy) (Result, error) {
	r.applyOverrides(out.Dependencies, out.Discovered)
	all := len(out.Discovered)
	err := seal(&out)
	for errors.Is(err, errTooLarge) && len(out.Discovered) > 0 {
		out.Discovered = out.Discovered[:len(out.Discovered)*3/4]
		err = seal(&out)
	}
	if err != nil {
		return Result{}, err
	}
	if len(out.Discovered) < all {
		r.warn(v1alpha1.ReasonTooManyServices, "spec.allServices: the rules of only %d of %d ports fit a ConfigMap: narrow the selector, or split the policy", len(out.Discovered), all)
	}
	return Result{Policy: out, Warnings: r.warnings}, nil
}

// checkTotals holds the limits that span dependencies. They are not CEL rules,
// since Kubernetes 1.29 cannot estimate the cost of a sum over a mapped list.
func (r *renderer) checkTotals(at *field.Path) {
	routes := 0
	for i := range r.policy.Spec.Dependencies {
		routes += len(r.policy.Spec.Dependencies[i].Routes)
	}
	if routes > maxRoutes {
		r.errs = append(r.errs, field.Forbidden(at, fmt.Sprintf("a policy holds at most %d routes, not %d", maxRoutes, routes)))
	}
	if r.staticBytes > maxStaticBytes {
		r.errs = append(r.errs, field.Forbidden(at,
			fmt.Sprintf("a policy holds at most %d KiB of fallback.static bodies, not %d bytes", maxStaticBytes>>10, r.staticBytes)))
	}
}

// Identity returns a policy with only what agentconfig.Compare looks at.
func Identity(policy *v1alpha1.ResiliencePolicy) agentconfig.Policy {
	return agentconfig.Policy{
		Namespace: policy.Namespace,
		Name:      policy.Name,
		Created:   policy.CreationTimestamp.UTC(),
		CatchAll:  selectsAll(&policy.Spec.Selector),
	}
}

// seal checks that agents will accept the policy, and sets its revision.
func seal(policy *agentconfig.Policy) error {
	policy.Revision = ""
	doc := agentconfig.NewDocument(*policy)
	if err := doc.Validate(); err != nil {
		return err
	}
	data, err := doc.Encode()
	if errors.Is(err, agentconfig.ErrTooManyDiscovered) {
		return errTooLarge
	}
	if err != nil {
		return err
	}
	if len(data) > maxRenderedBytes {
		return fmt.Errorf("spec.dependencies: the policy renders to %d KiB and a ConfigMap holds %d: %w", len(data)>>10, maxRenderedBytes>>10, errTooLarge)
	}
	sum := sha256.Sum256(data)
	policy.Revision = hex.EncodeToString(sum[:6])
	return nil
}

func (r *renderer) dependency(dep *v1alpha1.Dependency, at *field.Path) agentconfig.Dependency {
	return r.assemble(dep, r.stack(dep, at), r.routes(dep, at), at)
}

// assemble renders a dependency with those layers and routes.
func (r *renderer) assemble(dep *v1alpha1.Dependency, layers []Layer, routes []Route, at *field.Path) agentconfig.Dependency {
	target, tcp := r.dependencyTarget(dep, at), dep.Protocol == v1alpha1.ProtocolTCP
	s := r.resolve(layers, target)
	out := agentconfig.Dependency{
		Name:               string(dep.Name),
		Target:             target,
		TCP:                tcp,
		LocalPort:          uint16(dep.LocalPort),
		TLS:                r.tls(dep.TLS),
		RateLimit:          s.rateLimit,
		Balanced:           dep.LoadBalancing == v1alpha1.LoadBalancingEndpoints,
		SharedConnections:  dep.Connections == v1alpha1.ConnectionsShared,
		ConnectionTimeouts: s.timeouts.forConnections(tcp),
		Rules:              s.rules(),
		Breaker:            s.breaker.final(),
		Bulkhead:           s.finalBulkhead(tcp),
	}
	for i := range routes {
		out.Routes = append(out.Routes, r.route(&routes[i], s, &out))
	}
	return out
}

func (r *renderer) tls(tls *v1alpha1.TLS) *agentconfig.TLS {
	if tls == nil {
		return nil
	}
	ca, cert, key := tlsFiles(tls)
	return &agentconfig.TLS{
		ServerName:   tls.ServerName,
		CAFile:       ca.pathIn(r.SecretsDir),
		CertFile:     cert.pathIn(r.SecretsDir),
		KeyFile:      key.pathIn(r.SecretsDir),
		PreserveHost: tls.PreserveHost,
	}
}

func (r *renderer) invalid(at *field.Path, value, detail string) {
	r.errs = append(r.errs, field.Invalid(at, value, detail))
}

func (r *renderer) warn(reason, format string, args ...any) {
	if warning := (Warning{Reason: reason, Message: fmt.Sprintf(format, args...)}); !slices.Contains(r.warnings, warning) {
		r.warnings = append(r.warnings, warning)
	}
}
