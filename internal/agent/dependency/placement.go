package dependency

import (
	"github.com/breakwater-dev/breakwater/internal/agent/balance"
	"github.com/breakwater-dev/breakwater/internal/agent/upstream"
)

// placement is a leg's use of a balanced dependency's pods.
type placement struct {
	// pool is nil if the leg goes to the address that was dialled.
	pool  *balance.Pool
	tried balance.Tried
}

// begin leaves alone a call that is bound to a connection.
func (p *placement) begin(c *config, request *Request, dialled upstream.Endpoint) {
	if c.balancer != nil && !request.Private && !request.Connected {
		p.pool = c.balancer.Pool(dialled.Host)
	}
}

// pick sends the attempt to a pod. TLS and Host stay those of the Service.
func (p *placement) pick(a *Attempt) {
	if p.pool == nil || !a.leg.Enforced() {
		return
	}
	a.visit = p.pool.Pick(&p.tried)
	a.onPod = a.visit.Active()
	if a.onPod {
		a.To.Host, a.To.Port = a.visit.Address()
	}
}

// onPod reports whether the last attempt went to a pod that the balancer chose.
func (l *leg) onPod() bool { return l.last != nil && l.last.onPod }
