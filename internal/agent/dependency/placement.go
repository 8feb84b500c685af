package dependency

import (
	"github.com/breakwater-dev/breakwater/internal/agent/balance"
	"github.com/breakwater-dev/breakwater/internal/agent/upstream"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

// placement is a leg's use of a balanced dependency's pods.
type placement struct {
	// pool is nil if the leg goes to the address that was dialled.
	pool *balance.Pool
	// tried points to own, or in a hedge to that of the leg that it races.
	tried *balance.Tried
	own   balance.Tried
	visit balance.Visit
	// onPod says that the last attempt went to a pod of the pool.
	onPod bool
}

// begin leaves alone a call that is bound to a connection.
func (p *placement) begin(c *config, request *Request, dialled upstream.Endpoint) {
	if c.balancer != nil && !request.Private && !request.Connected {
		p.pool, p.tried = c.balancer.Pool(dialled.Host), &p.own
	}
}

// pick returns where an attempt goes. TLS and Host stay those of the Service.
func (p *placement) pick(call *executor.Call, to upstream.Endpoint) upstream.Endpoint {
	if p.pool == nil || !call.Enforced() {
		return to
	}
	p.visit.Leave()
	p.visit = p.pool.Pick(p.tried)
	if p.onPod = p.visit.Active(); p.onPod {
		to.Host, to.Port = p.visit.Address()
	}
	return to
}

// attempted takes an attempt's result. A success may yet fail in its body or its
// trailers, so its verdict waits for ended.
func (p *placement) attempted(result outcome.Result) {
	if result.Outcome == outcome.Success {
		p.visit.Answered()
		return
	}
	p.visit.Judge(result)
	p.visit.Leave()
}

// ended takes a call's result. A connection stays a part of its pod's load for
// as long as it lasts; an established stream, as in the bulkhead, does not.
func (p *placement) ended(result outcome.Result, kind Kind) {
	p.visit.Judge(result)
	if kind != Connection {
		p.visit.Leave()
	}
}

// forHedge returns the placement of a leg that races this one.
func (p *placement) forHedge() placement { return placement{pool: p.pool, tried: p.tried} }

// settle ends a hedge's placement. If it has won, its visit goes on as first's.
func (p *placement) settle(first *placement, won bool) {
	if won {
		first.visit, p.visit = p.visit, first.visit
	}
	p.visit.Leave()
}
