package status

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/display"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/plugintest"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/related"
)

func TestWhatNeedsAttentionComesFirst(t *testing.T) {
	now := time.Now()
	policy := func(name string, dep v1alpha1.DependencyStatus, enforced, degraded metav1.ConditionStatus) v1alpha1.ResiliencePolicy {
		p := plugintest.Policy(t, name, "dependencies: [{name: pay, service: {name: pay}, port: 80}]")
		dep.Enforcement, dep.LastTransitionTime = v1alpha1.EnforcementRequests, &metav1.Time{Time: now.Add(-90 * time.Second)}
		p.Status = v1alpha1.ResiliencePolicyStatus{Agents: "3/3", Dependencies: []v1alpha1.DependencyStatus{dep}, Conditions: []metav1.Condition{
			{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue},
			{Type: v1alpha1.ConditionEnforced, Status: enforced, Reason: v1alpha1.ReasonObserving, Message: "one cause: its cure; another\x1b[2J"},
			{Type: v1alpha1.ConditionDegraded, Status: degraded},
		}}
		return *p
	}
	closed := v1alpha1.DependencyStatus{Name: "pay", State: v1alpha1.BreakerClosed, Pods: v1alpha1.BreakerCounts{Closed: 3}, Reason: "3 probes succeeded"}
	observed := closed
	observed.WouldHave = []string{"timeout"}
	removed := v1alpha1.DependencyStatus{Name: "old", State: v1alpha1.BreakerOpen, Pods: v1alpha1.BreakerCounts{Closed: 1, HalfOpen: 1, Open: 1}, Reason: "why", OpenPods: []string{"c-1"}}

	const want = `shop/c  ready, enforced, degraded, 3/3 agents
  DEPENDENCY  TARGET       TIER      BREAKER  PODS  FOR  ENFORCEMENT  NOTE
  pay         pay.shop:80  Standard  Unknown             None
  old                                Open     1/3   90s  Requests     why; open in c-1

shop/b  ready, not enforced, 3/3 agents
  DEPENDENCY  TARGET       TIER      BREAKER  PODS  FOR  ENFORCEMENT  NOTE
  pay         pay.shop:80  Standard  Closed   3/3   90s  Requests     would have answered timeout
  Not enforced (Observing):
    one cause: its cure
    another\x1b[2J

shop/a  ready, enforced, 3/3 agents
  DEPENDENCY  TARGET       TIER      BREAKER  PODS  FOR  ENFORCEMENT
  pay         pay.shop:80  Standard  Closed   3/3   90s  Requests

1 of 3 policies are healthy.
`
	var screen display.Screen
	Of([]v1alpha1.ResiliencePolicy{
		policy("a", closed, metav1.ConditionTrue, metav1.ConditionFalse),
		policy("b", observed, metav1.ConditionFalse, metav1.ConditionFalse),
		policy("c", removed, metav1.ConditionTrue, metav1.ConditionTrue),
	}, related.New(""), now).Show(&screen)
	if screen.String() != want {
		t.Errorf("got\n%swant\n%s", &screen, want)
	}
}

func TestOperationsAndRouteOverridesHaveRowsOfTheirOwn(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	policy := plugintest.Policy(t, "a", `dependencies: [{name: pay, service: {name: pay}, port: 80, routes: [{name: quote}, {name: rare}]},
  {name: stock, service: {name: stock}, port: 80, routes: [{name: list}]}]`)
	policy.Annotations = map[string]string{
		v1alpha1.OverridePrefix + "pay.quote": "Open until 2030-01-01T00:30:00Z",
		v1alpha1.OverridePrefix + "pay.rare":  "Bypass until 2030-01-01T01:00:00Z",
	}
	policy.Status.Dependencies = []v1alpha1.DependencyStatus{{
		Name: "pay", State: v1alpha1.BreakerHalfOpen, Pods: v1alpha1.BreakerCounts{HalfOpen: 3}, Reason: "GET /report: it hangs", Enforcement: v1alpha1.EnforcementRequests,
		Breakers: []v1alpha1.BreakerStatus{
			{Operation: "GET /report", State: v1alpha1.BreakerOpen, Pods: 2, Reason: "it hangs"},
			{Operation: "quote", State: v1alpha1.BreakerOpen, Pods: 3, Reason: "held open by an override"},
		},
	}, {
		Name: "stock", State: v1alpha1.BreakerOpen, Pods: v1alpha1.BreakerCounts{Open: 3}, Reason: "its own reason", Enforcement: v1alpha1.EnforcementRequests,
		Breakers: []v1alpha1.BreakerStatus{{Operation: "list", State: v1alpha1.BreakerHalfOpen, Pods: 1, Reason: "a probe succeeded"}},
	}}

	const want = `shop/a  not ready, not enforced
  DEPENDENCY     TARGET         TIER      BREAKER   PODS  ENFORCEMENT  NOTE
  pay            pay.shop:80    Standard  HalfOpen  3/3   Requests
  └ GET /report                           Open      2/3                it hangs
  └ quote                                 Open      3/3                held open, 30m left
  └ rare                                                               bypassed, 1h left
  stock          stock.shop:80  Standard  Open      3/3   Requests     its own reason
  └ list                                  HalfOpen  1/3                a probe succeeded
`
	var screen display.Screen
	Of([]v1alpha1.ResiliencePolicy{*policy}, related.New(""), now).Show(&screen)
	if screen.String() != want {
		t.Errorf("got\n%swant\n%s", &screen, want)
	}
}
