package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

// settings are the layers applied so far. A layer replaces slices and pointers
// and never writes through them, so a copy is independent of its original.
type settings struct {
	timeouts  timeouts
	retry     agentconfig.Retry
	breaker   breakerLayers
	bulkhead  rule.Bulkhead
	rateLimit rule.RateLimit
	fallback  agentconfig.Fallback
	hedge     rule.Hedge
	fault     rule.Fault
}

func (s settings) rules() agentconfig.Rules {
	return agentconfig.Rules{
		Timeouts:     s.timeouts.forRequests(fromBuiltIn),
		GRPCTimeouts: s.timeouts.forRequests(fromPreset),
		Retry:        s.retry,
		Hedge:        s.hedge,
		Fault:        s.fault,
		Fallback:     s.fallback,
	}
}

// finalBulkhead leaves out an adaptive limit that has no effect.
func (s settings) finalBulkhead(tcp bool) rule.Bulkhead {
	if tcp || s.bulkhead.MinConcurrent >= s.bulkhead.MaxConcurrent {
		s.bulkhead.MinConcurrent = 0
	}
	return s.bulkhead
}

func (r *renderer) applyRules(s *settings, layer v1alpha1.Rules, from origin, at *field.Path) {
	r.applyTimeouts(&s.timeouts, layer.Timeouts, from, at.Child("timeouts"))
	r.applyRetry(&s.retry, layer.Retry.RetryRules, at.Child("retry"))
	setOptional(&s.retry.Budget.Percent, layer.Retry.Budget.Percent)
	setOptional(&s.retry.Budget.MinPerSecond, layer.Retry.Budget.MinPerSecond)
	r.applyBreaker(&s.breaker, layer.CircuitBreaker, at.Child("circuitBreaker"))
	r.applyBulkhead(&s.bulkhead, layer.Bulkhead, at.Child("bulkhead"))
}

func (r *renderer) applyRetry(retry *agentconfig.Retry, layer v1alpha1.RetryRules, at *field.Path) {
	setCount(&retry.MaxAttempts, layer.MaxAttempts)
	// Of a pair of bounds, the one that this layer writes moves the inherited one.
	if r.setDuration(&retry.InitialDelay, layer.InitialDelay, at.Child("initialDelay")) {
		retry.MaxDelay = max(retry.MaxDelay, retry.InitialDelay)
	}
	if r.setDuration(&retry.MaxDelay, layer.MaxDelay, at.Child("maxDelay")) {
		retry.InitialDelay = min(retry.InitialDelay, retry.MaxDelay)
		retry.MaxRetryAfter = retry.MaxDelay
	}
	retry.Multiplier = cmp.Or(layer.Multiplier, retry.Multiplier)
	setOptional(&retry.JitterPercent, layer.JitterPercent)
	setList(&retry.StatusCodes, layer.StatusCodes, statusNumber)
	setList(&retry.GRPCCodes, layer.GRPCCodes, grpcNumber)
	setList(&retry.Methods, layer.Methods, text)
	retry.IdempotencyHeader = cmp.Or(string(layer.IdempotencyHeader), retry.IdempotencyHeader)
	r.setSize(&retry.MaxBodyBytes, layer.MaxBodySize, 0, maxBodyBytes, at.Child("maxBodySize"))
}

func (r *renderer) applyBulkhead(bulkhead *rule.Bulkhead, layer v1alpha1.Bulkhead, at *field.Path) {
	setCount(&bulkhead.MaxConcurrent, layer.MaxConcurrent)
	if layer.Adaptive != nil {
		bulkhead.MinConcurrent = cmp.Or(int(layer.Adaptive.MinConcurrent), bulkhead.MinConcurrent, rule.DefaultMinConcurrent)
	}
	if layer.Queue == nil {
		return
	}
	bulkhead.QueueSize = cmp.Or(bulkhead.QueueSize, rule.DefaultQueueSize)
	bulkhead.QueueTimeout = cmp.Or(bulkhead.QueueTimeout, rule.DefaultQueueTimeout)
	setOptional(&bulkhead.QueueSize, layer.Queue.Size)
	r.setDuration(&bulkhead.QueueTimeout, layer.Queue.Timeout, at.Child("queue", "timeout"))
}

// setDuration reports whether the layer wrote the value.
func (r *renderer) setDuration(into *time.Duration, value v1alpha1.Duration, at *field.Path) bool {
	if value == "" {
		return false
	}
	parsed, err := value.Parse()
	if err != nil || parsed <= 0 {
		r.invalid(at, string(value), "must be a positive duration such as 500ms, 2s or 1h30m")
		return false
	}
	*into = parsed
	return true
}

func (r *renderer) setSize(into *int64, value v1alpha1.Quantity, least, most int64, at *field.Path) {
	if value == "" {
		return
	}
	size, err := value.Parse()
	switch {
	case err != nil:
		r.invalid(at, string(value), "must be a size such as 64Ki or 1Mi")
	case value[len(value)-1] == 'm':
		r.invalid(at, string(value), "m means thousandths of a byte: write M or Mi")
	case size.CmpInt64(least) < 0 || size.CmpInt64(most) > 0:
		r.invalid(at, string(value), fmt.Sprintf("must be from %d to %s", least, resource.NewQuantity(most, resource.BinarySI)))
	default:
		*into = size.Value()
	}
}

func setCount(into *int, value int32) { *into = cmp.Or(int(value), *into) }

func setOptional(into *int, value *int32) {
	if value != nil {
		*into = int(*value)
	}
}

// setList tells an empty list, which replaces the inherited one, from none.
func setList[From, To any](into *[]To, values []From, each func(From) To) {
	if values != nil {
		*into = convert(values, each)
	}
}

func convert[From, To any](values []From, each func(From) To) []To {
	if values == nil {
		return nil
	}
	out := make([]To, len(values))
	for i, value := range values {
		out[i] = each(value)
	}
	return out
}

func text[T ~string](value T) string            { return string(value) }
func statusNumber(code v1alpha1.StatusCode) int { return int(code) }

// grpcNumber takes Go's spelling, and gRPC's own.
func grpcNumber(code v1alpha1.GRPCCode) int {
	name := strings.NewReplacer("_", "", "CANCELLED", "Canceled").Replace(string(code))
	return slices.IndexFunc(grpcCodes, func(known v1alpha1.GRPCCode) bool { return strings.EqualFold(string(known), name) })
}
