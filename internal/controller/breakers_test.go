package controller

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// report sets what a pod says of "pay". Each part is written as "Open GET /report".
func (o *observation) report(pod int, whole agentconfig.BreakerState, parts ...string) {
	dep := o.pay(pod)
	dep.Breaker, dep.Breakers = whole, nil
	for _, part := range parts {
		state, name, _ := strings.Cut(part, " ")
		dep.Breakers = append(dep.Breakers, agentconfig.PartState{Operation: name, Breaker: agentconfig.BreakerState(state), Reason: fmt.Sprint("pod", pod)})
	}
}

func TestStatusNamesWhatFailsInPart(t *testing.T) {
	for name, c := range map[string]struct {
		edit           func(*observation)
		open, degraded string
	}{
		"the worst pod gives state and reason": {func(o *observation) {
			o.report(0, agentconfig.BreakerHalfOpen, "HalfOpen GET /report")
			o.report(1, agentconfig.BreakerHalfOpen, "Open GET /report")
		}, "pay[GET /report]", "BreakerOpen: GET /report of pay is Open in 2 of 3 pods (pod1)"},
		"nothing is rejected": {func(o *observation) {
			o.report(2, agentconfig.BreakerHalfOpen, "HalfOpen quote")
		}, "pay[quote]", "BreakerHalfOpen: quote of pay is HalfOpen in 1 of 3 pods (pod2)"},
		"an address": {func(o *observation) {
			o.report(0, agentconfig.BreakerHalfOpen)
			o.pay(0).Breakers = []agentconfig.PartState{{Address: "10.0.0.7", Breaker: agentconfig.BreakerOpen, Reason: "refused"}}
		}, "pay[10.0.0.7]", "BreakerOpen: 10.0.0.7 of pay is Open in 1 of 3 pods (refused)"},
		"the worst three are named": {func(o *observation) {
			o.report(0, agentconfig.BreakerHalfOpen, "Open d", "HalfOpen a", "HalfOpen c")
			o.report(1, agentconfig.BreakerHalfOpen, "HalfOpen b")
		}, "pay[d + a + b + more]", "BreakerOpen: d of pay is Open in 1 of 3 pods (pod0) + a of pay is HalfOpen in 1 of 3 pods (pod0) + b of pay is HalfOpen in 1 of 3 pods (pod1) + more"},
		"all of it fails": {func(o *observation) {
			o.report(0, agentconfig.BreakerOpen, "Open a", "Open b")
		}, "pay", "BreakerOpen: pay is Open in 1 of 3 pods"},
		"all of it fails in one pod, and a part in another": {func(o *observation) {
			o.report(0, agentconfig.BreakerOpen)
			o.report(1, agentconfig.BreakerHalfOpen, "HalfOpen a")
		}, "pay[a]", "BreakerOpen: pay is Open in 1 of 3 pods; a of pay is HalfOpen in 1 of 3 pods (pod1)"},
	} {
		o := healthy(3)
		c.edit(o)
		status := o.status()
		degraded := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionDegraded)
		if got := degraded.Reason + ": " + degraded.Message; status.Open != c.open || got != c.degraded {
			t.Errorf("%s\n got %q and %q\nwant %q and %q", name, status.Open, got, c.open, c.degraded)
		}
	}
}

func TestSteadyPartialFailureInManyPodsLeavesStatusSmallAndStill(t *testing.T) {
	o := healthy(1000)
	for i := range o.pods {
		o.report(i, agentconfig.BreakerHalfOpen, "Open GET /report", fmt.Sprint("HalfOpen route-", i))
	}
	first := o.status()
	breakers := first.Dependencies[0].Breakers
	want := v1alpha1.BreakerStatus{Operation: "GET /report", State: v1alpha1.BreakerOpen, Pods: 1000, Reason: "pod0"}
	if len(breakers) != agentconfig.MaxBreakers || breakers[0] != want {
		t.Errorf("got %+v", breakers)
	}
	o.policy.Status, o.now = first, epoch.Add(time.Hour)
	if second := o.status(); !reflect.DeepEqual(second, first) || len(transitions(&first, &second)) > 0 {
		t.Errorf("time alone changed the status to %+v", second)
	}
}

func TestEventsFollowEachOperation(t *testing.T) {
	o := healthy(2)
	for i, step := range []struct {
		pod   int
		whole agentconfig.BreakerState
		parts []string
		want  []string
	}{
		{0, agentconfig.BreakerHalfOpen, []string{"Open a"}, []string{"Warning BreakerOpen Call pay a"}},
		{1, agentconfig.BreakerHalfOpen, []string{"Open a"}, nil},
		{1, agentconfig.BreakerOpen, []string{"Open a"}, []string{"Warning BreakerOpen Call pay"}},
		{1, agentconfig.BreakerClosed, nil, nil},
		{0, agentconfig.BreakerHalfOpen, []string{"Open a", "Open b", "Open c", "Open d", "Open e"}, []string{"Warning BreakerOpen Call pay b", "Warning BreakerOpen Call pay c", "Warning BreakerOpen Call pay d"}},
		{0, agentconfig.BreakerHalfOpen, []string{"Open a", "Open b", "Open c", "HalfOpen e"}, []string{"Normal BreakerHalfOpen Call pay e", "Normal BreakerClosed Call pay d"}},
		{0, agentconfig.BreakerOpen, []string{"Open a"}, []string{"Warning BreakerOpen Call pay"}},
		{0, agentconfig.BreakerHalfOpen, []string{"Open a"}, []string{"Warning BreakerOpen Call pay a"}},
		{0, agentconfig.BreakerClosed, nil, []string{"Normal BreakerClosed Call pay"}},
	} {
		o.report(step.pod, step.whole, step.parts...)
		next := o.status()
		var got []string
		for _, event := range transitions(&o.policy.Status, &next) {
			got = append(got, event.kind+" "+event.reason+" "+event.action)
		}
		if !slices.Equal(got, step.want) {
			t.Errorf("step %d: got %q, want %q", i, got, step.want)
		}
		o.policy.Status = next
	}
}
