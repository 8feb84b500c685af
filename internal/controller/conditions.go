package controller

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
)

const maxMessageBytes = 4096

// fault keeps an object from being Ready.
type fault struct {
	reason, message string
	// stalled means that no retry will help.
	stalled bool
}

// verdict is a condition without its type and times.
type verdict struct {
	status          metav1.ConditionStatus
	reason, message string
}

// conditions edits those of one generation of an object.
type conditions struct {
	list       *[]metav1.Condition
	generation int64
	now        time.Time
}

func (c conditions) set(kind string, v verdict) {
	meta.SetStatusCondition(c.list, metav1.Condition{
		Type: kind, Status: v.status, Reason: v.reason, Message: truncate(v.message, maxMessageBytes),
		ObservedGeneration: c.generation, LastTransitionTime: metav1.NewTime(c.now),
	})
}

// setReady sets the three conditions of kstatus. With no fault, Ready has the reason and message.
func (c conditions) setReady(unready *fault, reason, message string) {
	ready := verdict{metav1.ConditionTrue, reason, message}
	if unready != nil {
		ready = verdict{metav1.ConditionFalse, unready.reason, unready.message}
	}
	c.set(v1alpha1.ConditionReady, ready)
	// kstatus wants these two present only while they are true.
	for _, kind := range []string{v1alpha1.ConditionReconciling, v1alpha1.ConditionStalled} {
		if unready != nil && unready.stalled == (kind == v1alpha1.ConditionStalled) {
			c.set(kind, verdict{metav1.ConditionTrue, unready.reason, unready.message})
		} else {
			meta.RemoveStatusCondition(c.list, kind)
		}
	}
}

// setValid is setReady for the kinds that policies inherit from. Their Ready waits for no
// policy, or one team's fault would hold up another's rollout.
func (c conditions) setValid(invalid error) {
	var unready *fault
	if invalid != nil {
		unready = &fault{reason: v1alpha1.ReasonInvalidPolicy, message: invalid.Error(), stalled: true}
	}
	c.setReady(unready, v1alpha1.ReasonValid, "every field is valid")
}
