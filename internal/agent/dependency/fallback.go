package dependency

import (
	"encoding/binary"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/header"
	"github.com/breakwater-dev/breakwater/internal/outcome"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

// configureFailovers makes each failover target a dependency of its own, with
// its own breaker and the rules of the routes that lead to it.
func (d *Dependency) configureFailovers(c, old *config) map[string]*Dependency {
	specs := map[string]*agentconfig.Dependency{}
	for i, r := range withBase(&c.spec) {
		target := r.Rules.Fallback.Failover
		if target == nil {
			continue
		}
		spec := specs[target.String()]
		if spec == nil {
			spec = failoverSpec(c.spec, *target)
			specs[target.String()] = spec
		}
		r.Rules.Fallback, r.Rules.Fault, r.Override = agentconfig.Fallback{}, rule.Fault{}, nil
		if i > 0 {
			spec.Routes = append(spec.Routes, r)
		}
	}
	failovers, earlier := map[string]*Dependency{}, maps.Clone(old.failovers)
	for target, spec := range specs {
		failovers[target] = takeContinued(earlier, spec.Target)
	}
	// Closing comes first, since it removes metrics by a name that a new one may take.
	for _, dropped := range earlier {
		dropped.Close()
	}
	for target, spec := range specs {
		if failovers[target] == nil {
			failovers[target] = New(d.env, d.policy, *spec, false)
		} else {
			failovers[target].Configure(*spec, false)
		}
	}
	return failovers
}

// takeContinued removes and returns the failover that target continues, or nil.
func takeContinued(failovers map[string]*Dependency, target agentconfig.Target) *Dependency {
	for key, failover := range failovers {
		if target.Continues(failover.Spec().Target) {
			delete(failovers, key)
			return failover
		}
	}
	return nil
}

func failoverSpec(spec agentconfig.Dependency, target agentconfig.Target) *agentconfig.Dependency {
	spec.SharedConnections = spec.SharedConnections || spec.Balanced
	spec.Name += "/" + target.At(target.Port)
	spec.Target, spec.Override, spec.Routes, spec.Rules.Fallback = target, nil, nil, agentconfig.Fallback{}
	// A fault must be able to test the failover, and the operator knows nothing of it.
	spec.Rules.Fault, spec.Balanced, spec.Breaker.FleetQuorumPercent = rule.Fault{}, false, 0
	if spec.TLS != nil {
		secure := *spec.TLS
		secure.ServerName = "" // the failover is verified under its own name
		spec.TLS = &secure
	}
	return &spec
}

// failOver sends the call to the failover target, and returns that leg and what
// its run did. The leg is nil if the call cannot be sent again.
func (c *Call) failOver() (*leg, *outcome.Error) {
	expired := !c.Request.Deadline.IsZero() && time.Now().After(c.Request.Deadline)
	if c.informed.Load() || expired || !c.primary.Replayable() {
		return nil, nil
	}
	c.answer.setAside()
	failover := c.primary.route.failover
	to := Destination{Dependency: failover, Endpoint: failover.Target()}
	if port := c.primary.to.Endpoint.Port; failover.Spec().Target.HasPort(port) {
		to.Endpoint.Port = port
	}
	if to.Endpoint.TLS == nil {
		to.Endpoint.Authority = authority(to.Endpoint.Host, to.Endpoint.Port, 80)
	}
	l := new(leg)
	l.prepare(c, to, failover.config.Load())
	// The failover has only some of the routes, and so may lack the owner's.
	l.Idempotent = l.Idempotent && !c.primary.to.config.Load().matcher.Unrepeatable(c.Request.matched())
	return l, l.run()
}

// answerFrom tries a fallback other than the failover, and reports whether the call is over.
func (c *Call) answerFrom(fallback executor.Fallback, config *config, sentToFailover bool) bool {
	if fallback == executor.Queue {
		return c.enqueue(config.outbox, sentToFailover)
	}
	rules := &c.primary.route.Rules.Fallback
	var answer *Answer
	if fallback == executor.Cache {
		if stale, ok := c.cached.Stale(rules.Cache.MaxStale); ok {
			answer = &Answer{Status: stale.Status, Fields: stale.Fields, Body: stale.Body}
		}
	} else if c.Request.Kind != Connection {
		answer = staticAnswer(rules.Static, &c.Request)
	}
	if answer == nil {
		return false
	}
	answer.Fields = append(answer.Fields, c.primary.marks(fallback)...)
	c.primary.route.observer.FellBack(c.ctx, fallback)
	c.exchange.Answer(answer)
	return true
}

func staticAnswer(static *agentconfig.Static, request *Request) *Answer {
	answer := &Answer{Status: static.Status, Body: static.Body}
	for _, name := range slices.Sorted(maps.Keys(static.Headers)) {
		if !header.HopByHop(name) && !header.Is(name, "content-length") {
			answer.Fields = answer.Fields.With(name, static.Headers[name])
		}
	}
	if request.Kind == GRPC && static.Status == http.StatusOK {
		answer = request.grpcAnswer(slices.DeleteFunc(answer.Fields, func(f header.Field) bool { return header.Is(f.Name, "content-type") }))
		// One message: not compressed, its length, its bytes.
		answer.Body = append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(static.Body))), static.Body...)
		answer.Trailers = answer.Trailers.With("grpc-status", "0")
	}
	return answer
}
