package controller

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
)

// calls holds, for each Service that a policy has as a dependency, its pods' breakers.
type calls map[types.NamespacedName]podBreakers

// podBreakers holds the worst breaker that each pod has for one Service, by the pod's name.
type podBreakers map[string]podBreaker

type podBreaker struct {
	state   v1alpha1.BreakerState
	byFleet bool
}

// worseThan also puts what a pod saw for itself before what the fleet told it.
func (b podBreaker) worseThan(other podBreaker) bool {
	return outranks(stateOrder, b.state, other.state) || b.state == other.state && !b.byFleet
}

// calls returns the edition's Services, with no pods.
func (e *edition) calls() calls {
	all := make(calls, len(e.services))
	for _, service := range e.services {
		all[service] = nil
	}
	return all
}

func (o *observation) calls() calls {
	if o.edition == nil {
		return nil
	}
	all := o.edition.calls()
	for _, pod := range o.pods {
		state := o.stateIn(pod)
		if state == nil {
			continue
		}
		for _, dep := range state.Dependencies {
			service, ok := o.edition.services[dep.Name]
			breaker := podBreaker{state: v1alpha1.BreakerState(dep.Breaker), byFleet: dep.ByFleet}
			if !ok || !breaker.worseThan(all[service][pod.name]) {
				continue
			}
			if all[service] == nil {
				all[service] = podBreakers{}
			}
			all[service][pod.name] = breaker
		}
	}
	return all
}

// callers knows which policies call each Service. It is safe for concurrent use.
type callers struct {
	mu       sync.Mutex
	byPolicy map[types.NamespacedName]calls
	// byService is the same by Service, and then by policy.
	byService map[types.NamespacedName]map[types.NamespacedName]podBreakers
	// changed, unless nil, is told of each Service whose callers have changed. It must not block.
	changed func(service types.NamespacedName)
}

// set replaces what a policy calls, and keeps next.
func (c *callers) set(policy types.NamespacedName, next calls) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byPolicy == nil {
		c.byPolicy = map[types.NamespacedName]calls{}
		c.byService = map[types.NamespacedName]map[types.NamespacedName]podBreakers{}
	}
	last := c.byPolicy[policy]
	for service := range last {
		if _, kept := next[service]; kept {
			continue
		}
		delete(c.byService[service], policy)
		if len(c.byService[service]) == 0 {
			delete(c.byService, service)
		}
		c.notify(service)
	}
	for service, pods := range next {
		if c.byService[service] == nil {
			c.byService[service] = map[types.NamespacedName]podBreakers{}
		}
		c.byService[service][policy] = pods
		if before, had := last[service]; !had || !maps.Equal(before, pods) {
			c.notify(service)
		}
	}
	delete(c.byPolicy, policy)
	if len(next) > 0 {
		c.byPolicy[policy] = next
	}
}

func (c *callers) notify(service types.NamespacedName) {
	if c.changed != nil {
		c.changed(service)
	}
}

// policies returns those that call a Service.
func (c *callers) policies(service types.NamespacedName) []types.NamespacedName {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.byService[service]))
}

// onChange registers the function that is told of each Service whose callers have changed.
func (c *callers) onChange(changed func(service types.NamespacedName)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.changed = changed
}

// count returns the number of policies that call a Service, and their pods by state. A pod
// counts once, however many of the Service's ports it calls, and under however many policies.
func (c *callers) count(service types.NamespacedName) (policies int32, pods v1alpha1.BreakerCounts) {
	c.mu.Lock()
	defer c.mu.Unlock()
	worst := map[types.NamespacedName]podBreaker{}
	for policy, breakers := range c.byService[service] {
		policies++
		for name, breaker := range breakers {
			pod := types.NamespacedName{Namespace: policy.Namespace, Name: name}
			if breaker.worseThan(worst[pod]) {
				worst[pod] = breaker
			}
		}
	}
	for _, breaker := range worst {
		countBreaker(&pods, breaker)
	}
	return policies, pods
}
