// Package matrix lists every dependency and route with the rules that it ends up with.
package matrix

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/display"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/explain"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/related"
	"github.com/breakwater-dev/breakwater/internal/render"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

// Matrix holds each dependency's row, followed by those of its routes.
type Matrix struct {
	Rows []Row `json:"items"`
	// AllLayers makes Add find the layer of every value. That is slow, so it otherwise does
	// only where another object may have written one.
	AllLayers bool `json:"-"`
}

// Row is the effective rules of a dependency or a route.
type Row struct {
	Namespace  string        `json:"namespace"`
	Policy     string        `json:"policy"`
	Mode       v1alpha1.Mode `json:"mode"`
	Dependency string        `json:"dependency"`
	// Discovered means that allServices stands for the dependency.
	Discovered bool `json:"discovered,omitempty"`
	// Route and Match are empty in the dependency's own row.
	Route string `json:"route,omitempty"`
	Match string `json:"match,omitempty"`
	// Owner names the ServicePolicy that writes the route, if one does.
	Owner    string            `json:"owner,omitempty"`
	Target   string            `json:"target"`
	Protocol v1alpha1.Protocol `json:"protocol"`
	Tier     v1alpha1.Tier     `json:"tier"`

	Timeouts rule.Timeouts `json:"timeouts"`
	// GRPCTimeouts replace Timeouts on gRPC calls.
	GRPCTimeouts rule.Timeouts       `json:"grpcTimeouts,omitzero"`
	Retry        agentconfig.Retry   `json:"retry"`
	Idempotent   bool                `json:"idempotent,omitempty"`
	Unrepeatable bool                `json:"unrepeatable,omitempty"`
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

	// Values are those that are not built in, with their layers.
	Values []explain.Value `json:"values,omitempty"`
	// Inherits names the other objects that decide some of the row, nearest first.
	Inherits []string `json:"inherits,omitempty"`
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
func (m *Matrix) Add(policy *v1alpha1.ResiliencePolicy, objects *related.Objects) ([]render.Warning, error) {
	env := objects.Environment(policy.Namespace, time.Now())
	result, err := render.Policy(policy, env)
	if err != nil {
		return nil, err
	}
	hasDefaults := len(render.DefaultsFor(env.Defaults, env.NamespaceLabels)) > 0
	for _, dep := range related.Dependencies(policy, &result.Policy, env) {
		rows := rowsOf(policy, dep)
		if m.AllLayers || hasDefaults || objects.Owner(policy, dep.Written) != nil {
			rows[0].setValues(render.Layers(policy, dep.Written, nil, env))
			for i := range dep.Routes {
				rows[1+i].setValues(render.Layers(policy, dep.Written, &dep.Routes[i].Route, env))
			}
		}
		m.Rows = append(m.Rows, rows...)
	}
	return result.Warnings, nil
}

// rowsOf returns a dependency's row, and then those of its routes.
func rowsOf(policy *v1alpha1.ResiliencePolicy, paired related.Dependency) []Row {
	written, dep := paired.Written, paired.Rendered
	row := Row{
		Namespace: policy.Namespace, Policy: policy.Name, Mode: cmp.Or(policy.Spec.Mode, v1alpha1.ModeEnforce),
		Dependency: dep.Name, Discovered: paired.Discovered(), Target: display.Target(dep.Target),
		Protocol: cmp.Or(written.Protocol, v1alpha1.ProtocolHTTP), Tier: cmp.Or(written.Tier, v1alpha1.TierStandard),
		Breaker: dep.Breaker, Bulkhead: dep.Bulkhead, RateLimit: dep.RateLimit, Balanced: dep.Balanced,
	}
	row.setRules(dep.Rules)
	if dep.TCP {
		row.Timeouts, row.GRPCTimeouts = dep.ConnectionTimeouts, rule.Timeouts{}
	}
	rows := []Row{row}
	for i, route := range dep.Routes {
		row.Route, row.Match, row.Idempotent, row.Streaming = route.Name, display.Match(route), route.Idempotent, route.Streaming
		row.setRules(route.Rules)
		row.Breaker, row.OwnBreaker = *cmp.Or(route.Breaker, &dep.Breaker), route.Breaker != nil
		row.Unrepeatable = route.Unrepeatable
		if owner := paired.Routes[i].Owner; owner != nil {
			row.Owner = display.Owner(owner)
		}
		rows = append(rows, row)
	}
	return rows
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
