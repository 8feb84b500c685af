// Package render turns a ResiliencePolicy into the document that agents run.
// Inheritance, tiers, profiles and built-in values are resolved here and
// nowhere else. Rendering is a pure function of its arguments.
package render

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

// DefaultClusterDomain ends the names of Services in most clusters.
const DefaultClusterDomain = "cluster.local"

// maxRenderedBytes leaves room for metadata within a ConfigMap's 1 MiB.
const maxRenderedBytes = 1000 << 10

// Environment is what a policy is rendered against.
type Environment struct {
	// Services holds those of ServiceNames that exist. One that is missing is
	// still matched by name.
	Services map[types.NamespacedName]*corev1.Service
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
	errs        field.ErrorList
	warnings    []Warning
	staticBytes int
}

// Policy renders a policy that the CRD's schema admits. The error names each
// field with a fault that the schema cannot see.
func Policy(policy *v1alpha1.ResiliencePolicy, env Environment) (Result, error) {
	env.ClusterDomain = canonicalName(cmp.Or(env.ClusterDomain, DefaultClusterDomain))
	env.SecretsDir = cmp.Or(env.SecretsDir, agentconfig.SecretsDir)
	r := &renderer{Environment: env, policy: policy}
	spec := field.NewPath("spec")
	r.errs = metav1validation.ValidateLabelSelector(&policy.Spec.Selector, metav1validation.LabelSelectorValidationOptions{}, spec.Child("selector"))

	out := Identity(policy)
	out.Generation = policy.Generation
	out.Observe = policy.Spec.Mode == v1alpha1.ModeObserve
	out.Dependencies = make([]agentconfig.Dependency, 0, len(policy.Spec.Dependencies))
	defaults := builtIn()
	r.applyRules(&defaults, policy.Spec.Defaults, fromDefaults, spec.Child("defaults"))
	for i := range policy.Spec.Dependencies {
		out.Dependencies = append(out.Dependencies, r.dependency(&policy.Spec.Dependencies[i], defaults, spec.Child("dependencies").Index(i)))
	}
	r.checkDistinct(out.Dependencies, spec.Child("dependencies"))
	r.checkStreams(out.Dependencies, spec.Child("dependencies"))
	r.checkTotals(out.Dependencies, spec.Child("dependencies"))
	if len(r.errs) > 0 {
		return Result{}, r.errs.ToAggregate()
	}
	return r.finish(out)
}

// Reissue returns an earlier rendering of a policy with the overrides that the
// policy has now, so that the incident switch works while the spec is invalid.
func Reissue(earlier agentconfig.Policy, policy *v1alpha1.ResiliencePolicy, now time.Time) (Result, error) {
	earlier.Dependencies = slices.Clone(earlier.Dependencies)
	r := &renderer{Environment: Environment{Now: now}, policy: policy}
	return r.finish(earlier)
}

func (r *renderer) finish(out agentconfig.Policy) (Result, error) {
	r.applyOverrides(out.Dependencies)
	if err := seal(&out); err != nil {
		return Result{}, err
	}
	return Result{Policy: out, Warnings: r.warnings}, nil
}

// checkTotals holds the limits that span dependencies. They are not CEL rules,
// since Kubernetes 1.29 cannot estimate the cost of a sum over a mapped list.
func (r *renderer) checkTotals(deps []agentconfig.Dependency, at *field.Path) {
	routes := 0
	for i := range deps {
		routes += len(deps[i].Routes)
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
	selector := policy.Spec.Selector
	return agentconfig.Policy{
		Namespace: policy.Namespace,
		Name:      policy.Name,
		Created:   policy.CreationTimestamp.UTC(),
		CatchAll:  len(selector.MatchLabels)+len(selector.MatchExpressions) == 0,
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
	if err != nil {
		return err
	}
	if len(data) > maxRenderedBytes {
		return fmt.Errorf("spec.dependencies: the policy renders to %d KiB and a ConfigMap holds %d: split it", len(data)>>10, maxRenderedBytes>>10)
	}
	sum := sha256.Sum256(data)
	policy.Revision = hex.EncodeToString(sum[:6])
	return nil
}

// dependency lays a dependency's tier, profile and own values over the
// inherited ones, and each route over the result.
func (r *renderer) dependency(dep *v1alpha1.Dependency, s settings, at *field.Path) agentconfig.Dependency {
	r.applyRules(&s, tiers[dep.Tier], fromPreset, at.Child("tier"))
	r.applyTimeouts(&s.timeouts, profiles[dep.Profile], fromPreset, at.Child("profile"))
	r.applyRules(&s, dep.Rules, fromDependency, at)
	r.applyHedge(&s.hedge, dep.Hedge, at.Child("hedge"))
	r.applyFault(&s.fault, dep.Fault, at.Child("fault"))
	target := r.target(dep.Destination, dep.Port, at)
	r.applyFallback(&s.fallback, dep.Fallback, target, at.Child("fallback"))

	tcp := dep.Protocol == v1alpha1.ProtocolTCP
	out := agentconfig.Dependency{
		Name:               string(dep.Name),
		Target:             target,
		TCP:                tcp,
		LocalPort:          uint16(dep.LocalPort),
		TLS:                r.tls(dep.TLS),
		RateLimit:          r.rateLimit(dep.RateLimit, at.Child("rateLimit")),
		Balanced:           dep.LoadBalancing == v1alpha1.LoadBalancingEndpoints,
		SharedConnections:  dep.Connections == v1alpha1.ConnectionsShared,
		ConnectionTimeouts: s.timeouts.forConnections(tcp),
		Rules:              s.rules(),
		Breaker:            s.breaker.final(),
		Bulkhead:           s.finalBulkhead(tcp),
	}
	for i := range dep.Routes {
		out.Routes = append(out.Routes, r.route(&dep.Routes[i], s, target, at.Child("routes").Index(i)))
	}
	r.applyQueues(&out, dep, at)
	return out
}

func (r *renderer) route(route *v1alpha1.Route, s settings, primary agentconfig.Target, at *field.Path) agentconfig.Route {
	r.applyTimeouts(&s.timeouts, route.Timeouts, fromRoute, at.Child("timeouts"))
	r.applyRetry(&s.retry, route.Retry, at.Child("retry"))
	r.applyHedge(&s.hedge, route.Hedge, at.Child("hedge"))
	r.applyFault(&s.fault, route.Fault, at.Child("fault"))
	r.applyFallback(&s.fallback, route.Fallback, primary, at.Child("fallback"))
	if route.Fallback.Static != nil {
		s.fallback.Static.AnyMethod = true
	}
	if route.Streaming {
		s.timeouts, s.hedge = s.timeouts.streaming(), rule.Hedge{}
	}
	return agentconfig.Route{
		Name:       string(route.Name),
		PathPrefix: route.Match.PathPrefix,
		Methods:    convert(route.Match.Methods, text),
		Idempotent: route.Idempotent,
		Streaming:  route.Streaming,
		Rules:      s.rules(),
		Breaker:    r.routeBreaker(s.breaker, route.CircuitBreaker, at.Child("circuitBreaker")),
	}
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
	r.warnings = append(r.warnings, Warning{Reason: reason, Message: fmt.Sprintf(format, args...)})
}
