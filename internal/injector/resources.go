package injector

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/render"
)

// Amounts here are in thousandths of a core or of a byte.
const (
	core     = 1000
	mebibyte = 1000 << 20

	defaultCPURequest    = 10
	defaultMemoryRequest = 32 * mebibyte
	defaultMemoryLimit   = 128 * mebibyte
	// forcedCPULimit is for namespaces that demand a limit.
	forcedCPULimit = core / 2
	// leastForcedCPULimit keeps a namespace's default from starving the agent.
	leastForcedCPULimit = core / 10
	// Below these limits the agent cannot start, and its pod would not.
	leastCPULimit    = 10
	leastMemoryLimit = 32 * mebibyte
	// largestAmount keeps the arithmetic within int64.
	largestAmount = 1 << 40
)

// allotment is the request and limit of one resource. A zero limit is none.
type allotment struct{ request, limit int64 }

// resourcesFor returns resources that fit the namespace's rules and the pod's own spec.resources.
func resourcesFor(pod *corev1.Pod, in Surroundings) (corev1.ResourceRequirements, []render.Warning) {
	written := in.Settings.Resources
	ranges := containerRanges(in.LimitRanges)
	cpu := allotment{request: defaultCPURequest, limit: demandedCPULimit(ranges, in.Quotas)}
	memory := allotment{request: defaultMemoryRequest, limit: defaultMemoryLimit}
	for _, policy := range in.Settings.Policies {
		memory.limit += 2 * 1000 * render.CacheBytes(policy)
	}

	out := corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	var warnings []render.Warning
	settle := func(name corev1.ResourceName, a allotment, request, limit v1alpha1.Quantity, leastLimit int64) {
		asked, err := parseAllotment(request, limit, leastLimit)
		if err != nil {
			warnings = append(warnings, skipped("agent.resources for %s are skipped: %v", name, err))
		}
		a = a.with(asked).within(name, ranges)
		bounds := "the namespace's LimitRange"
		if own, named := podAllotmentOf(pod, name); named {
			a = a.inside(own).within(name, ranges)
			bounds = "the pod's own spec.resources and any LimitRange"
		}
		if asked.request != 0 && asked.request != a.request || asked.limit != 0 && asked.limit != a.limit {
			warnings = append(warnings, skipped("agent.resources for %s were changed to fit %s", name, bounds))
		}
		out.Requests[name] = quantity(name, a.request)
		if a.limit != 0 {
			out.Limits[name] = quantity(name, a.limit)
		}
	}
	settle(corev1.ResourceCPU, cpu, written.Requests.CPU, written.Limits.CPU, leastCPULimit)
	settle(corev1.ResourceMemory, memory, written.Requests.Memory, written.Limits.Memory, leastMemoryLimit)
	return out, warnings
}

func quantity(name corev1.ResourceName, amount int64) resource.Quantity {
	if name == corev1.ResourceMemory {
		return *resource.NewMilliQuantity(amount, resource.BinarySI)
	}
	return *resource.NewMilliQuantity(amount, resource.DecimalSI)
}

func containerRanges(ranges []corev1.LimitRange) (items []corev1.LimitRangeItem) {
	for _, limitRange := range ranges {
		for _, item := range limitRange.Spec.Limits {
			if item.Type == corev1.LimitTypeContainer {
				items = append(items, item)
			}
		}
	}
	return items
}

// demandedCPULimit is zero unless a container cannot go without one here.
func demandedCPULimit(ranges []corev1.LimitRangeItem, quotas []corev1.ResourceQuota) (limit int64) {
	for _, quota := range quotas {
		if _, ok := quota.Spec.Hard[corev1.ResourceLimitsCPU]; ok {
			limit = forcedCPULimit
		}
	}
	for _, item := range ranges {
		// The API server would add this one. It stores a max as the default too.
		if fallback, ok := item.Default[corev1.ResourceCPU]; ok {
			return max(fallback.MilliValue(), leastForcedCPULimit)
		}
		if _, ok := item.MaxLimitRequestRatio[corev1.ResourceCPU]; ok {
			limit = forcedCPULimit
		}
	}
	return limit
}

func skipped(format string, args ...any) render.Warning {
	return render.Warning{Reason: v1alpha1.ReasonResourcesSkipped, Message: fmt.Sprintf(format, args...)}
}

// parseAllotment returns zero for what is not written, and for both on error.
func parseAllotment(request, limit v1alpha1.Quantity, leastLimit int64) (a allotment, err error) {
	if a.request, err = parseAmount(request); err != nil {
		return allotment{}, err
	}
	if a.limit, err = parseAmount(limit); err != nil {
		return allotment{}, err
	}
	switch {
	case limit != "" && a.limit < leastLimit:
		return allotment{}, fmt.Errorf("the agent cannot run within a limit of %s", limit)
	case limit != "" && a.request > a.limit:
		return allotment{}, fmt.Errorf("the request %s exceeds the limit %s", request, limit)
	}
	return a, nil
}

func parseAmount(text v1alpha1.Quantity) (int64, error) {
	if text == "" {
		return 0, nil
	}
	amount, err := text.Parse()
	if err != nil || amount.Sign() <= 0 || amount.CmpInt64(largestAmount) > 0 {
		return 0, fmt.Errorf("%s is not a positive amount that a node could have", text)
	}
	return amount.MilliValue(), nil
}

// with lays written amounts over defaults, which give way to them.
func (a allotment) with(asked allotment) allotment {
	if asked.request != 0 {
		a.request = asked.request
		if a.limit != 0 {
			a.limit = max(a.limit, a.request)
		}
	}
	if asked.limit != 0 {
		a = allotment{request: min(a.request, asked.limit), limit: asked.limit}
	}
	return a
}

// within moves the allotment as little as the ranges' rules for containers demand.
func (a allotment) within(name corev1.ResourceName, items []corev1.LimitRangeItem) allotment {
	for _, item := range items {
		if least, ok := item.Min[name]; ok {
			a.request = max(a.request, least.MilliValue())
		}
	}
	if a.limit == 0 {
		return a
	}
	a.limit = max(a.limit, a.request)
	for _, item := range items {
		if most, ok := item.Max[name]; ok {
			a = allotment{request: min(a.request, most.MilliValue()), limit: min(a.limit, most.MilliValue())}
		}
	}
	unit := int64(1)
	if name == corev1.ResourceMemory {
		unit = mebibyte
	}
	for _, item := range items {
		if ratio, ok := item.MaxLimitRequestRatio[name]; ok && ratio.MilliValue() > 0 {
			step := ratio.MilliValue() * unit
			a.request = min(max(a.request, (a.limit*1000+step-1)/step*unit), a.limit)
		}
	}
	return a
}
