package override

import (
	"maps"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/plugintest"
	"github.com/breakwater-dev/breakwater/internal/render"
)

func TestOverridesEndUpAsAsked(t *testing.T) {
	const (
		open    = "Open until 2030-01-01T00:00:00Z"
		closed  = "Closed until 2031-01-01T00:00:00Z"
		expired = "Open until 2020-01-01T00:00:00Z"
	)
	type overrides = map[string]string
	now := time.Date(2029, 1, 1, 1, 0, 0, 0, time.FixedZone("", 3600))
	set := func(p *v1alpha1.ResiliencePolicy, dependency string) (Annotations, error) {
		return Set(p, dependency, agentconfig.Override{State: agentconfig.OverrideOpen, Until: now.AddDate(1, 0, 0)})
	}
	reset := func(p *v1alpha1.ResiliencePolicy, dependency string) (Annotations, error) {
		return Reset(p, dependency, now)
	}

	for name, test := range map[string]struct {
		do            func(*v1alpha1.ResiliencePolicy, string) (Annotations, error)
		dependency    string
		before, after overrides
	}{
		"one leaves the others":            {set, "a", overrides{"all": closed}, overrides{"all": closed, "a": open}},
		"all replaces those that outrank":  {set, "all", overrides{"a": closed}, overrides{"all": open}},
		"reset of one":                     {reset, "a", overrides{"a": open, "b": open}, overrides{"b": open}},
		"reset of one that all covers":     {reset, "a", overrides{"all": open, "a": closed, "b": closed}, overrides{"b": closed, "c": open}},
		"reset beside an expired all":      {reset, "a", overrides{"all": expired}, overrides{"all": expired}},
		"reset of a removed dependency":    {reset, "gone", overrides{"gone": open}, overrides{}},
		"a route leaves its dependency's":  {set, "a/r", overrides{"a": closed}, overrides{"a": closed, "a.r": open}},
		"one replaces those of its routes": {set, "a", overrides{"a.r": closed, "b.r": closed}, overrides{"a": open, "b.r": closed}},
		"all replaces those of routes":     {set, "all", overrides{"a.r": closed}, overrides{"all": open}},
		"reset of a route":                 {reset, "a/r", overrides{"a": closed, "a.r": open}, overrides{"a": closed}},
		"reset of one ends its routes'":    {reset, "a", overrides{"a.r": open, "b.r": open}, overrides{"b.r": open}},
		"reset of one keeps other routes'": {reset, "a", overrides{"all": open, "b.r": closed}, overrides{"b": open, "b.r": closed, "c": open}},
		"reset of a removed route":         {reset, "a/gone", overrides{"a.gone": open}, overrides{}},
		"reset of all clears the mistyped": {reset, "all", overrides{"a": "opne", "gone": expired}, overrides{}},
	} {
		t.Run(name, func(t *testing.T) {
			annotations := func(o overrides) map[string]string {
				all := map[string]string{"team": "shop"}
				for dependency, value := range o {
					all[v1alpha1.OverridePrefix+dependency] = value
				}
				return all
			}
			policy := plugintest.Policy(t, "p", `dependencies: [{name: a, host: a.test, port: 1, routes: [{name: r}]},
  {name: b, host: b.test, port: 1, routes: [{name: r}]}, {name: c, host: c.test, port: 1}]`)
			policy.Annotations = annotations(test.before)
			change, err := test.do(policy, test.dependency)
			for key, value := range change {
				if delete(policy.Annotations, key); value != nil {
					policy.Annotations[key] = *value
				}
			}
			if want := annotations(test.after); err != nil || !maps.Equal(policy.Annotations, want) {
				t.Errorf("got %v, %v, want %v", policy.Annotations, err, want)
			}
		})
	}
}

func TestARouteThatCannotHaveAnOverrideIsRefusedWithTheCure(t *testing.T) {
	long := strings.Repeat("r", 62)
	policy := plugintest.Policy(t, "p", `dependencies: [{name: a, host: a.test, port: 1, routes: [{name: r}, {name: `+long+`}]}, {name: a.r, host: b.test, port: 1}]`)
	for subject, want := range map[string]string{
		"a/GET /report": "add a route for them",
		"a.r/x":         "(it has none)",
		"b/r":           `no dependency "b"`,
		"a/r":           "is that of dependency a.r",
		"a/" + long:     "shorten the route's name",
	} {
		if _, err := Set(policy, subject, agentconfig.Override{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", subject, err, want)
		}
	}
}

func TestOnlyARoutesOverrideIsLostOnOldAgents(t *testing.T) {
	policy := &v1alpha1.ResiliencePolicy{}
	policy.Annotations = map[string]string{annotation("a"): "Open", annotation("a/r"): "Open"}
	policy.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionEnforced, Message: "the agent is too old for dependencies.routes.override"}}
	for subject, want := range map[string]bool{"a/r": true, "a": false, "a/reset": false} {
		if got := droppedByOldAgents(policy, subject); got != want {
			t.Errorf("%s: got %v", subject, got)
		}
	}
}

func TestANameTooLongForAnAnnotationIsRefusedWithTheCure(t *testing.T) {
	long := strings.Repeat("s", 62)
	policy, objects := plugintest.Objects(t, plugintest.Manifest("p", "allServices: {}"), plugintest.Service(long, "{port: 80}"), plugintest.Service("a", "{port: 80}"))
	policy.Annotations = map[string]string{annotation("all"): "Open until 2100-01-01T00:00:00Z"}
	policy = objects.Expand(policy)
	if _, err := Set(policy, long+".80", agentconfig.Override{}); err == nil || !strings.Contains(err.Error(), "override service/NAME") {
		t.Errorf("set: got %v", err)
	}
	if _, err := Reset(policy, "a.80", time.Now()); err == nil || !strings.Contains(err.Error(), "reset all") {
		t.Errorf("reset: got %v", err)
	}
}

func TestAnOwnersOverrideIsNotInEffectWhereCallsMissIt(t *testing.T) {
	policy := plugintest.Policy(t, "p", "dependencies: [{name: a, service: {name: a}, port: 80}]")
	policy.Status.Pods = &v1alpha1.PodCounts{Selected: 2, Connected: 1}
	policy.Status.Dependencies = []v1alpha1.DependencyStatus{{Name: "a", Enforcement: v1alpha1.EnforcementNone}}
	reach, err := OwnersChange{Route: "all", State: agentconfig.OverrideOpen}.reach([]caller{{policy, []agentconfig.Dependency{{Name: "a"}}}})
	if err == nil || !strings.Contains(err.Error(), "go around") || reach.Reached != 0 || !strings.Contains(reach.Exceptions[0], "only 1 of 2 pods") {
		t.Errorf("got %+v, %v", reach, err)
	}
}

func TestTheClusterDomainIsReadFromWhatWasDelivered(t *testing.T) {
	policy := plugintest.Policy(t, "p", "dependencies: [{name: a, host: a.b.c.test, port: 80}, {name: b, service: {name: b, namespace: svc}, port: 80}]")
	result, err := render.Policy(policy, render.Environment{ClusterDomain: "corp.test"})
	if got := clusterDomainOf(&result.Policy); err != nil || got != "corp.test" {
		t.Errorf("got %q, %v", got, err)
	}
}
