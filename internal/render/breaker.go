package render

import (
	"cmp"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

const defaultQuorumPercent = 20

// breakerLayers is what the layers so far have written of a breaker. The rest is zero.
type breakerLayers struct {
	agentconfig.Breaker
	fleet bool
}

func (r *renderer) applyBreaker(b *breakerLayers, layer v1alpha1.CircuitBreaker, at *field.Path) {
	written := rule.Breaker{
		Strategy:            rule.Strategy(layer.Strategy),
		FailureRatePercent:  int(layer.FailureRatePercent),
		MinimumCalls:        int(layer.MinimumCalls),
		ConsecutiveFailures: int(layer.ConsecutiveFailures),
		ConsecutiveAlways:   layer.ConsecutiveFailures != 0,
		SlowCallRatePercent: int(layer.SlowCallRatePercent),
		HalfOpenProbes:      int(layer.HalfOpenProbes),
		SuccessThreshold:    int(layer.SuccessThreshold),
	}
	r.setDuration(&written.Window, layer.Window, at.Child("window"))
	r.setDuration(&written.SlowCallDuration, layer.SlowCallDuration, at.Child("slowCallDuration"))
	r.setDuration(&written.OpenDuration, layer.OpenDuration, at.Child("openDuration"))
	r.setDuration(&written.MaxOpenDuration, layer.MaxOpenDuration, at.Child("maxOpenDuration"))

	// Of two layers that disagree, the nearer wins: each written field has its effect.
	if layer.Scope != "" || written.Strategy == rule.Adaptive {
		b.fleet = layer.Scope == v1alpha1.BreakerScopeFleet
	}
	if written.NeedsClassic() || layer.Scope == v1alpha1.BreakerScopeFleet {
		written.Strategy = rule.Classic
	}
	b.Breaker.Breaker = rule.Overlay(b.Breaker.Breaker, written)
	if written.MaxOpenDuration != 0 {
		b.OpenDuration = min(b.WithDefaults().OpenDuration, b.MaxOpenDuration)
	} else if b.MaxOpenDuration != 0 {
		b.MaxOpenDuration = max(b.MaxOpenDuration, b.OpenDuration)
	}

	if layer.Disabled != nil {
		b.Disabled = *layer.Disabled
	}
	setCount(&b.FleetQuorumPercent, layer.QuorumPercent)
	setList(&b.FailureStatusCodes, layer.FailureStatusCodes, statusNumber)
	setList(&b.FailureGRPCCodes, layer.FailureGRPCCodes, grpcNumber)
}

// final adds the built-in values, and leaves out those that have no effect.
func (b breakerLayers) final() agentconfig.Breaker {
	out := b.Breaker
	out.Breaker = out.WithDefaults()
	if out.Strategy == rule.Classic || out.Disabled {
		out.Strategy = "" // so that agents which know no other strategy lack nothing
	}
	out.FleetQuorumPercent = 0
	if b.fleet && !out.Disabled {
		out.FleetQuorumPercent = cmp.Or(b.FleetQuorumPercent, defaultQuorumPercent)
	}
	return out
}
