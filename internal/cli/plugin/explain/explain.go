// Package explain says what a pod's agent would do with one call. The agent's
// own matching chooses the dependency and route, and the renderer's own layers
// give each value's origin.
package explain

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agent/match"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/display"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/related"
	"github.com/breakwater-dev/breakwater/internal/injector"
	"github.com/breakwater-dev/breakwater/internal/render"
)

// Caller is a pod and what decides its rules.
type Caller struct {
	// Pod is nil for one that is only imagined, as from files. Policy then names one that selects it.
	Pod    *corev1.Pod
	Policy string
	// Settings hold the policies that select the pod.
	Settings    injector.Settings
	Environment render.Environment
	// Delivered returns the last valid rendering of a policy that is now invalid.
	Delivered func(*v1alpha1.ResiliencePolicy) (agentconfig.Policy, error)
	// Agent is what the pod's agent reports, or nil if that is not known.
	Agent *agentconfig.State
}

// Explanation is what would become of a call.
type Explanation struct {
	// Either Pod or Policy is set, as in Caller.
	Pod    string `json:"pod,omitempty"`
	Policy string `json:"policy,omitempty"`
	Call   string `json:"call"`
	// Match is nil if no policy names the call's destination.
	Match *Match `json:"match"`
	// Targets lists, if there is no Match, what the pod's policies do name.
	Targets []string `json:"targets,omitempty"`
	// Warnings say why the pod may not do as described.
	Warnings []string `json:"warnings,omitempty"`
}

// Match is the rules that a call gets.
type Match struct {
	Policy     string `json:"policy"`
	Dependency string `json:"dependency"`
	Target     string `json:"target"`
	// Discovered means that allServices stands for the dependency.
	Discovered bool `json:"discovered,omitempty"`
	// Owner names the ServicePolicy of its Service, and OwnersRoute says that Route is from there.
	Owner       string `json:"owner,omitempty"`
	OwnersRoute bool   `json:"ownersRoute,omitempty"`
	// Route is empty if the call matches none.
	Route      string `json:"route,omitempty"`
	RouteMatch string `json:"routeMatch,omitempty"`
	// Connection means that the agent sees a connection and not its requests.
	Connection bool `json:"connection"`
	// Repeatable means that the call may be retried even after it was sent.
	Repeatable bool `json:"repeatable"`
	// Unrepeatable means that the owner forbids that.
	Unrepeatable bool                  `json:"unrepeatable,omitempty"`
	Override     *agentconfig.Override `json:"override,omitempty"`
	// Breaker and Reason are the call's in this pod, if its agent answered.
	Breaker v1alpha1.BreakerState `json:"breaker,omitempty"`
	Reason  string                `json:"reason,omitempty"`
	// OtherBreakers names the dependency's other operations and addresses that are not closed.
	OtherBreakers []string `json:"otherBreakers,omitempty"`
	Values        []Value  `json:"values"`
}

// Explain returns what would become of the call.
func (c *Caller) Explain(call Call) Explanation {
	e := Explanation{Policy: c.Policy, Call: call.String()}
	policies, invalid := c.render(&e)
	if c.Pod != nil {
		e.Pod = c.Pod.Namespace + "/" + c.Pod.Name
		c.checkPod(&e)
	}
	to := call.destination(policies)
	if to == nil {
		e.listTargets(policies, call)
		return e
	}
	policy, spec, kind := to.policy, to.spec, call.kindAt(to.spec)
	e.Match = &Match{Policy: policy.Name, Dependency: spec.Name, Target: display.Target(spec.Target), Connection: kind == connection, Override: spec.Override}
	e.Match.Discovered = slices.ContainsFunc(policy.Discovered, func(d agentconfig.Dependency) bool { return d.Name == spec.Name })
	c.addOwner(&e, spec)
	var route *agentconfig.Route
	if kind != connection {
		route = &agentconfig.Route{Rules: spec.Rules}
		routes, request := match.NewRoutes(spec.Routes), match.Request{Method: call.Method, Target: call.URL.RequestURI(), Host: call.URL.Host, Fields: call.fields}
		if i := routes.Find(request); i >= 0 {
			route = &spec.Routes[i]
			e.Match.Route, e.Match.RouteMatch = route.Name, display.Match(*route)
			e.Match.OwnersRoute = route.Owners
		}
		e.Match.Override = cmp.Or(route.Override, spec.Override)
		e.Match.Repeatable = routes.Idempotent(route, request)
		e.Match.Unrepeatable = routes.Unrepeatable(request)
	}
	if slices.Contains(invalid, policy.Name) {
		e.Match.Values = deliveredValues(policy, *spec, route, kind)
	} else {
		c.addValues(&e, policy, kind)
	}

	if policy.Observe {
		e.warn("policy %s is in Observe mode: the call is counted and not changed", policy.Name)
	}
	c.checkCapture(&e, call, spec)
	if state := c.checkAgent(&e, policy); state != nil {
		e.Match.addBreaker(state, call, spec, route)
	}
	return e
}

// addOwner also warns of invalid objects, whose layers are then not all that they seem.
func (c *Caller) addOwner(e *Explanation, spec *agentconfig.Dependency) {
	for _, defaults := range render.DefaultsFor(c.Environment.Defaults, c.Environment.NamespaceLabels) {
		if err := render.CheckDefaults(defaults); err != nil {
			e.warn("%s %s has invalid values, which are ignored: %v", v1alpha1.DefaultsKind, defaults.Name, err)
		}
	}
	service, ok := render.ServiceOf(spec.Target.Host, c.Environment.ClusterDomain)
	if !ok || c.Environment.ServicePolicy == nil {
		return
	}
	owner := c.Environment.ServicePolicy(service)
	if owner == nil {
		return
	}
	e.Match.Owner = display.Owner(owner)
	warnings, err := render.CheckServicePolicy(owner, c.Environment.Now)
	if err != nil {
		e.warn("%s has invalid values, which are ignored: %v", e.Match.Owner, err)
	}
	for _, warning := range warnings {
		e.warn("%s: %s", e.Match.Owner, warning.Message)
	}
}

// addValues traces the match's values through the layers of its policy.
func (c *Caller) addValues(e *Explanation, rendered *agentconfig.Policy, kind kind) {
	m := e.Match
	policy := c.Settings.Policies[slices.IndexFunc(c.Settings.Policies, func(p *v1alpha1.ResiliencePolicy) bool { return p.Name == m.Policy })]
	matched := find(related.Dependencies(policy, rendered, c.Environment), func(d *related.Dependency) bool { return d.Rendered.Name == m.Dependency })
	dep := matched.Written
	var route *v1alpha1.Route
	if taken := find(matched.Routes, func(r *render.Route) bool { return string(r.Name) == m.Route }); taken != nil {
		route = &taken.Route
	}
	m.Values = values(render.Layers(policy, dep, route, c.Environment), kind)
	if kind == connection && render.NeedsRequests(policy, dep) {
		e.warn("the agent cannot read this call, so routes and request rules do not apply: to use them on HTTPS, give the dependency tls and a localPort")
	}
}

// find returns the first element that matches, or nil.
func find[T any](list []T, matches func(*T) bool) *T {
	for i := range list {
		if matches(&list[i]) {
			return &list[i]
		}
	}
	return nil
}

func (e *Explanation) warn(format string, args ...any) {
	e.Warnings = append(e.Warnings, fmt.Sprintf(format, args...))
}

// render returns the pod's policies as its agent would run them, and the names
// of those that it would run in an earlier generation.
func (c *Caller) render(e *Explanation) (policies []agentconfig.Merged, invalid []string) {
	var rendered []agentconfig.Policy
	for _, policy := range c.Settings.Policies {
		result, fault := render.Policy(policy, c.Environment)
		if fault != nil {
			var err error
			if result.Policy, err = c.Delivered(policy); err != nil {
				e.warn("policy %s is invalid (%v) and left out, since no earlier generation can be read: %v", policy.Name, fault, err)
				continue
			}
			e.warn("policy %s is invalid, so agents run generation %d: %v", policy.Name, result.Policy.Generation, fault)
			invalid = append(invalid, policy.Name)
		}
		for _, warning := range result.Warnings {
			if related.LeavesCallsOut(warning) {
				e.warn("policy %s: %s", policy.Name, warning.Message)
			}
		}
		rendered = append(rendered, result.Policy)
	}
	return agentconfig.Merge(rendered), invalid
}

func (c *Caller) checkPod(e *Explanation) {
	switch lack := c.Settings.Lacks(c.Pod); {
	case len(c.Settings.Policies) == 0:
		e.warn("no policy selects the pod: compare its labels with each policy's spec.selector")
	case !injector.Injected(c.Pod) && injector.OptedOut(c.Pod):
		e.warn("the pod opts out with %s, so no rule is enforced in it", v1alpha1.InjectKey)
	case lack != "":
		e.warn("the pod was created without %s: `kubectl breakwater status` gives the cure", lack)
	}
}

func (c *Caller) checkCapture(e *Explanation, call Call, spec *agentconfig.Dependency) {
	if call.local() && call.port == spec.LocalPort {
		return
	}
	addr, _ := netip.ParseAddr(call.URL.Hostname())
	exempt := slices.ContainsFunc(agentconfig.NeverCaptured(), func(p netip.Prefix) bool { return p.Contains(addr.Unmap()) })
	switch {
	case exempt || call.local():
		e.warn("calls to %s are never captured: give the dependency a localPort and call that", call.URL.Hostname())
	case c.Settings.Capture == v1alpha1.CaptureProxy && (spec.TCP || call.URL.Scheme == "tcp" || call.URL.Scheme == "grpc"):
		e.warn("with Proxy capture, TCP and gRPC clients must call the dependency's localPort")
	case c.Agent != nil && c.Agent.Capture.Message != "":
		e.warn("capture does not work in this pod: %s", c.Agent.Capture.Message)
	}
}

// checkAgent returns what the agent reports of the match's dependency, or nil.
func (c *Caller) checkAgent(e *Explanation, policy *agentconfig.Policy) *agentconfig.DependencyState {
	if c.Agent == nil {
		return nil
	}
	running := find(c.Agent.Policies, func(p *agentconfig.PolicyState) bool { return p.Name == policy.Name })
	if running == nil {
		e.warn("the agent does not run policy %s: `kubectl breakwater status` gives the cause", policy.Name)
		return nil
	}
	if running.Revision != policy.Revision {
		e.warn("the agent runs revision %s and this describes %s: it lags behind, or Services or --cluster-domain are not as the operator sees them", running.Revision, policy.Revision)
	}
	state := find(running.Dependencies, func(d *agentconfig.DependencyState) bool { return d.Name == e.Match.Dependency })
	if state != nil && state.Problem != "" {
		e.warn("%s", state.Problem)
	}
	return state
}

// listTargets also warns of the dependencies that the call only just misses.
func (e *Explanation) listTargets(policies []agentconfig.Merged, call Call) {
	addr, _ := netip.ParseAddr(call.URL.Hostname())
	for _, policy := range policies {
		for dep := range policy.All() {
			e.Targets = append(e.Targets, display.Target(dep.Target))
			switch host := call.URL.Hostname(); {
			case host != dep.Target.Host && !slices.Contains(dep.Target.Aliases, host) && !dep.Target.Range.Contains(addr):
			case dep.TLS != nil:
				e.warn("dependency %s has tls, so it is served only at http://127.0.0.1:%d", dep.Name, dep.LocalPort)
			default:
				e.warn("dependency %s has this host with port %s, and the call goes to port %d", dep.Name, ports(dep.Target), call.port)
			}
		}
	}
	if addr.IsValid() && !call.local() && len(e.Targets) > 0 {
		e.warn("the agent also captures the addresses that a dependency's name resolves to in the pod: ask again by name")
	}
}

func ports(target agentconfig.Target) string {
	var numbers []string
	for _, port := range target.Ports() {
		numbers = append(numbers, fmt.Sprint(port))
	}
	return strings.Join(numbers, " or ")
}
