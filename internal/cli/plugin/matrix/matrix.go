// Package matrix lists every dependency and route with the rules that it ends up with.
package matrix

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/display"
	"github.com/breakwater-dev/breakwater/internal/render"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

// Matrix holds each dependency's row, followed by those of its routes.
type Matrix struct {
	Rows []Row `json:"items"`
}

// Row is the effective rules of a dependency or a route.
type Row struct {
	Namespace  string        `json:"namespace"`
	Policy     string        `json:"policy"`
	Mode       v1alpha1.Mode `json:"mode"`
	Dependency string        `json:"dependency"`
	// Route and Match are empty in the dependency's own row.
	Route    string            `json:"route,omitempty"`
	Match    string            `json:"match,omitempty"`
	Target   string            `json:"target"`
	Protocol v1alpha1.Protocol `json:"protocol"`
	Tier     v1alpha1.Tier     `json:"tier"`

	Timeouts rule.Timeouts `json:"timeouts"`
	// GRPCTimeouts replace Timeouts on gRPC calls.
	GRPCTimeouts rule.Timeouts       `json:"grpcTimeouts,omitzero"`
	Retry        agentconfig.Retry   `json:"retry"`
	Idempotent   bool                `json:"idempotent,omitempty"`
	Streaming    bool                `json:"streaming,omitempty"`
	Breaker      agentconfig.Breaker `json:"circuitBreaker"`
	// OwnBreaker says that a route does not share its dependency's.
	OwnBreaker bool                 `json:"ownCircuitBreaker,omitempty"`
	Bulkhead   rule.Bulkhead        `json:"bulkhead"`
	Hedge      rule.Hedge           `json:"hedge,omitzero"`
	Fault      rule.Fault           `json:"fault,omitzero"`
	RateLimit  rule.RateLimit       `json:"rateLimit,omitzero"`
	Balanced   bool                 `json:"balanced,omitempty"`
	Fallback   agentconfig.Fallback `json:"fallback,omitzero"`
}

// MarshalJSON writes the rules as an agent's document does.
func (m *Matrix) MarshalJSON() ([]byte, error) {
	type plain Matrix
	return agentconfig.Marshal((*plain)(m))
}

// Services holds Services by name.
type Services = map[types.NamespacedName]*corev1.Service

// New returns an empty matrix.
func New() *Matrix { return &Matrix{Rows: []Row{}} }

// Add adds a policy's rows, unless it is invalid.
func (m *Matrix) Add(policy *v1alpha1.ResiliencePolicy) error {
	result, err := render.Policy(policy, render.Environment{})
	for i, dep := range result.Policy.Dependencies {
		m.add(policy, &policy.Spec.Dependencies[i], dep)
	}
	return err
}

func (m *Matrix) add(policy *v1alpha1.ResiliencePolicy, written *v1alpha1.Dependency, dep agentconfig.Dependency) {
	row := Row{
		Namespace: policy.Namespace, Policy: policy.Name, Mode: cmp.Or(policy.Spec.Mode, v1alpha1.ModeEnforce),
		Dependency: dep.Name, Target: display.Target(dep.Target),
		Protocol: cmp.Or(written.Protocol, v1alpha1.ProtocolHTTP), Tier: cmp.Or(written.Tier, v1alpha1.TierStandard),
		Breaker: dep.Breaker, Bulkhead: dep.Bulkhead, RateLimit: dep.RateLimit, Balanced: dep.Balanced,
	}
	row.setRules(dep.Rules)
	if dep.TCP {
		row.Timeouts, row.GRPCTimeouts = dep.ConnectionTimeouts, rule.Timeouts{}
	}
	m.Rows = append(m.Rows, row)
	for _, route := range dep.Routes {
		row.Route, row.Match, row.Idempotent, row.Streaming = route.Name, display.Match(route), route.Idempotent, route.Streaming
		row.setRules(route.Rules)
		row.Breaker, row.OwnBreaker = *cmp.Or(route.Breaker, &dep.Breaker), route.Breaker != nil
		m.Rows = append(m.Rows, row)
	}
}

func (r *Row) setRules(rules agentconfig.Rules) {
	r.Timeouts, r.GRPCTimeouts, r.Retry, r.Fallback = rules.Timeouts, rules.GRPCTimeouts, rules.Retry, rules.Fallback
	r.Hedge, r.Fault = rules.Hedge, rules.Fault
}

func (r *Row) policy() string { return r.Namespace + "/" + r.Policy }

// byPolicy returns the rows of each policy.
func (m *Matrix) byPolicy() (groups [][]Row) {
	for i, row := range m.Rows {
		if i == 0 || row.policy() != m.Rows[i-1].policy() {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], row)
	}
	return groups
}
