package dependency

import (
	"github.com/breakwater-dev/breakwater/internal/agent/balance"
	"github.com/breakwater-dev/breakwater/internal/agent/metrics"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// Subject returns the name under which the operator guides the dependency.
func (d *Dependency) Subject() agentconfig.Subject { return d.Spec().Subject(d.policy) }

// Guide takes as much of the operator's guidance as the policy asks for.
func (d *Dependency) Guide(guidance agentconfig.Guidance) {
	d.mu.Lock()
	defer d.mu.Unlock()
	c := d.config.Load()
	if guidance.Fleet != nil && c.spec.Breaker.FleetQuorumPercent > 0 {
		d.fleet.Follow(*guidance.Fleet)
	}
	if guidance.Endpoints != nil && c.balancer != nil {
		before := c.balancing()
		c.balancer.Update(guidance.Endpoints.Ready, c.spec.Target.Addresses, balance.OwnAddresses())
		if after := c.balancing(); after != before {
			d.log.Info("load balancing changed", "to", string(after))
		}
	}
	d.env.Changed()
}

// Unguide has the breaker decide alone, and calls go where they were sent.
func (d *Dependency) Unguide() {
	d.Guide(agentconfig.Guidance{Fleet: &agentconfig.FleetOrder{}, Endpoints: &agentconfig.Endpoints{}})
}

// configureGuidance keeps what the operator has said, as far as c still wants it.
func (d *Dependency) configureGuidance(c, old *config) {
	if c.spec.Breaker.FleetQuorumPercent == 0 {
		d.fleet.Follow(agentconfig.FleetOrder{})
	}
	switch {
	case !c.spec.Balanced:
	case old.balancer != nil:
		c.balancer = old.balancer
	default:
		c.balancer = balance.New(d.podEjected)
	}
}

func (d *Dependency) podEjected(e balance.Ejection) {
	if d.lifetime.Err() != nil {
		return
	}
	d.env.Metrics.Ejected(d.policy, d.name, string(e.Cause))
	if d.logLimit.Allow() {
		d.log.Info("ejected a pod", "address", e.Pod.String(), "cause", string(e.Cause), "for", e.For.String())
	}
}

// describeGuidance adds to what the agent reports.
func (d *Dependency) describeGuidance(state *agentconfig.DependencyState) {
	c := d.config.Load()
	state.Balancing = c.balancing()
	if c.spec.Breaker.FleetQuorumPercent > 0 {
		state.Fleet = new(d.fleet.Ballot())
	}
}

// guidanceGauges is the same for metrics.
func (d *Dependency) guidanceGauges() (gauges metrics.GuidanceSnapshot) {
	c := d.config.Load()
	if gauges.Balanced = c.balancer != nil; gauges.Balanced {
		gauges.Active, gauges.Ejected = c.balancer.Size()
	}
	if gauges.Fleet = c.spec.Breaker.FleetQuorumPercent > 0; gauges.Fleet {
		gauges.FleetOpen = d.fleet.Ballot().Episode != 0
	}
	return gauges
}

func (c *config) balancing() agentconfig.Balancing {
	if c.balancer == nil {
		return ""
	}
	if active, _ := c.balancer.Size(); active > 0 && !c.observe {
		return agentconfig.BalancingEndpoints
	}
	return agentconfig.BalancingClusterIP
}
