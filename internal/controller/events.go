package controller

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// These are the API server's limits.
const maxNoteBytes, maxActionBytes = 1024, 128

// notice is an Event to be recorded. The recorder folds together those that
// differ only in their note, so action names the dependency.
type notice struct{ kind, reason, action, note string }

// transitions returns the Events that a change of status calls for.
func transitions(previous, next *v1alpha1.ResiliencePolicyStatus) []notice {
	var notices []notice
	for _, dep := range next.Dependencies {
		notices = append(notices, breakerNotices(findDependency(previous, dep.Name), dep)...)
	}
	notices = append(notices, stallNotices(previous.Conditions, next.Conditions)...)
	quiet := map[string]bool{v1alpha1.ReasonNoPods: true, v1alpha1.ReasonObserving: true, v1alpha1.ReasonInvalidPolicy: true}
	if c := began(previous.Conditions, next.Conditions, v1alpha1.ConditionEnforced, metav1.ConditionFalse); c != nil && !quiet[c.Reason] {
		notices = append(notices, notice{corev1.EventTypeWarning, c.Reason, "Enforce", c.Message})
	}
	return notices
}

func stallNotices(previous, next []metav1.Condition) []notice {
	if c := began(previous, next, v1alpha1.ConditionStalled, metav1.ConditionTrue); c != nil {
		return []notice{{corev1.EventTypeWarning, c.Reason, "Deliver", c.Message}}
	}
	return nil
}

// breakerNotices returns an Event if the dependency's state is new and, while only some
// of it fails, one for each operation or address whose state is.
func breakerNotices(before, dep v1alpha1.DependencyStatus) (notices []notice) {
	add := func(state v1alpha1.BreakerState, action, note string) {
		kind := corev1.EventTypeNormal
		if state == v1alpha1.BreakerOpen {
			kind = corev1.EventTypeWarning
		}
		notices = append(notices, notice{kind, breakerReasons[state], truncate(action, maxActionBytes), note})
	}
	// A closed breaker is news only after one that was not.
	quiet := dep.State == v1alpha1.BreakerUnknown || dep.State == v1alpha1.BreakerClosed && !outranks(stateOrder, before.State, dep.State)
	if dep.State != before.State && !quiet && describedWhole(dep) {
		add(dep.State, "Call "+dep.Name, describeBreaker(dep))
	}
	if !failsInPart(dep) {
		return notices
	}
	changed := changedParts(before, dep)
	for _, part := range changed[:min(len(changed), maxNamed)] {
		add(part.State, "Call "+dep.Name+" "+part.Name(), describePart(dep, part))
	}
	return notices
}

// changedParts returns the operations and addresses whose state is new, worst first.
func changedParts(before, dep v1alpha1.DependencyStatus) (changed []v1alpha1.BreakerStatus) {
	for _, part := range dep.Breakers {
		// While all of the dependency failed, no Event named its parts.
		if i := indexOfPart(before.Breakers, part); i < 0 || before.Breakers[i].State != part.State || !failsInPart(before) {
			changed = append(changed, part)
		}
	}
	// What a full list lacks may only have been crowded out.
	if len(dep.Breakers) == agentconfig.MaxBreakers {
		return changed
	}
	for _, part := range before.Breakers {
		if indexOfPart(dep.Breakers, part) < 0 {
			changed = append(changed, v1alpha1.BreakerStatus{Operation: part.Operation, Address: part.Address, State: v1alpha1.BreakerClosed})
		}
	}
	return changed
}

// began returns the condition if it has that status for a new reason.
func began(previous, next []metav1.Condition, kind string, status metav1.ConditionStatus) *metav1.Condition {
	before, now := meta.FindStatusCondition(previous, kind), meta.FindStatusCondition(next, kind)
	if now == nil || now.Status != status || before != nil && before.Reason == now.Reason {
		return nil
	}
	return now
}
