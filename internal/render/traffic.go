package render

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

// applyHedge replaces the inherited hedge as a whole.
func (r *renderer) applyHedge(hedge *rule.Hedge, layer *v1alpha1.Hedge, at *field.Path) {
	if layer != nil {
		*hedge = rule.Hedge{Percentile: layer.Percentile}
		r.setDuration(&hedge.Delay, layer.Delay, at.Child("delay"))
	}
}

// applyFault replaces the inherited fault as a whole. One that has ended is
// rendered too: the agent ends it by its own clock.
func (r *renderer) applyFault(fault *rule.Fault, layer *v1alpha1.Fault, at *field.Path) {
	if layer == nil {
		return
	}
	until, err := layer.Until.Parse()
	if err != nil {
		r.invalid(at.Child("until"), string(layer.Until), "must be an RFC 3339 time such as 2030-01-02T15:04:05Z")
	}
	*fault = rule.Fault{Percent: layer.Percent, Status: int(layer.Status), Until: until.UTC()}
	r.setDuration(&fault.Delay, layer.Delay, at.Child("delay"))
	if layer.Percent == 0 {
		*fault = rule.Fault{}
	}
}

// applyRateLimit replaces the inherited limit as a whole.
func (r *renderer) applyRateLimit(limit *rule.RateLimit, layer *v1alpha1.RateLimit, at *field.Path) {
	if layer != nil {
		*limit = rule.DefaultRateLimit(layer.PerSecond)
		setCount(&limit.Burst, layer.Burst)
		r.setDuration(&limit.MaxWait, layer.MaxWait, at.Child("maxWait"))
	}
}
